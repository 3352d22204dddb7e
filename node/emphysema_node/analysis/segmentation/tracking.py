"""Following small bronchi beyond the wave's reach.

In one cross-section their walls are lost in noise. Averaged along a few millimetres of the right direction, they are
still a closed ring round a dark middle. A track is one voxel wide and cannot spread, so it cannot leak.
"""

from collections import deque

import numpy as np

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.sampling import across, sample
from emphysema_node.analysis.segmentation.branches import Node
from emphysema_node.analysis.volume import Floats, Grid, Hu, Indices, Mask

THICKEST_STEP_MM = 1.6
STEP_MM = 4.0
# Where, from a step's end, its direction is judged; and where its wall is looked for.
ALONG_MM = (-2.0, -1.0, 0.0, 1.0, 2.0)
WALL_RADII_MM = (1.1, 1.7, 2.4)
SECTORS = 8
# The two faintest sectors of the wall must stand this far above the lumen, and above the lung around.
CONTRAST_HU = 40.0
ABOVE_LUNG_HU = 30
BRIGHTEST_LUMEN_HU = -620
# On the way to a step's end, nothing may be this much brighter than both ends: that would be a wall.
BARRIER_HU = 90
LEAST_COSINE = 0.4
WIDEST_SOURCE_MM = 3.0
CLEARANCE_MM = 1.6
LUMEN_RADIUS_MM = 0.75
# One step alone can be chance.
FEWEST_STEPS = 2
MOST_STEPS = 6000
PROBES = 300
PROBE_MM = 10
OVER_CHANCE = 1.5

# Evenly spread over the sphere, about 10° apart.
_HEIGHTS, _TURNS = np.linspace(-1, 1, 402)[1:-1], np.arange(400) * np.pi * (3 - np.sqrt(5))
_DIRECTIONS = np.column_stack([_HEIGHTS, *(np.sqrt(1 - _HEIGHTS**2) * part(_TURNS) for part in (np.cos, np.sin))])
_SPOKES = across(_DIRECTIONS, SECTORS)


def track(hu: Hu, grid: Grid, roots: list[Node], lung_hu: float) -> Indices:
    """Add nodes to the trees under `roots`, and return the (n, 3) voxels of their lumen."""
    spacing = np.array(grid.spacing_mm)
    if spacing[0] > THICKEST_STEP_MM:
        return np.empty((0, 3), np.intp)
    taken, links = np.zeros(hu.shape, bool), [(root, child) for root in roots for child in root.children]
    for _, node in links:
        links += [(node, child) for child in node.children]
        _take(taken, grid.index_of(node.centre_mm), spacing, node.radius_mm + CLEARANCE_MM)
    parents = {id(child): parent for parent, child in links}
    # Tips go first, so that a bronchus is continued before anything is taken for its side branch.
    sources = sorted((node for _, node in links if node.radius_mm < WIDEST_SOURCE_MM), key=lambda n: len(n.children))
    queue = deque(
        (node, node.centre_mm - parents.get(id(parents[id(node)]), parents[id(node)]).centre_mm) for node in sources
    )
    floor_hu = lung_hu + ABOVE_LUNG_HU
    least_hu = _least_contrast_hu(hu, taken, grid, [node for node, _ in queue], floor_hu)
    steps: list[tuple[Node, Node]] = []
    while queue and len(steps) < MOST_STEPS:
        node, heading = queue.popleft()
        length_mm, start = max(STEP_MM, node.radius_mm + CLEARANCE_MM + 1), grid.index_of(node.centre_mm)
        outward = node.centre_mm - min(
            (root.centre_mm for root in roots), key=lambda at: abs(at[2] - node.centre_mm[2])
        )
        allowed = (_DIRECTIONS @ heading > LEAST_COSINE * np.linalg.norm(heading)) & (_DIRECTIONS @ outward > 0)
        contrasts = _contrasts(hu, taken, start, allowed, spacing, length_mm, floor_hu)
        for way in _clearest(contrasts, least_hu, taken, start, spacing, length_mm):
            child = Node(node.centre_mm + length_mm * _DIRECTIONS[way], LUMEN_RADIUS_MM)
            node.children.append(child)
            steps.append((node, child))
            queue.appendleft((child, _DIRECTIONS[way]))
    return _lumen(_pruned(steps), grid, hu.shape)


def _least_contrast_hu(hu: Hu, taken: Mask, grid: Grid, near: list[Node], floor_hu: float) -> float:
    """Noise, and the septa of emphysema, make rings too. Ask for more than places beside the tree give."""
    spacing, found = np.array(grid.spacing_mm), [0.0]
    for number in range(PROBES if near else 0):
        way = _DIRECTIONS[number * 153 % len(_DIRECTIONS)]
        start = grid.index_of(near[number * len(near) // PROBES].centre_mm + PROBE_MM * way)
        if sample(hu, *start) < floor_hu:
            found.append(
                _contrasts(hu, taken, start, _DIRECTIONS @ way > LEAST_COSINE, spacing, STEP_MM, floor_hu).max()
            )
    return max(CONTRAST_HU, OVER_CHANCE * float(np.percentile(found, 90)))


def _pruned(steps: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    """Without the side steps that lead nowhere."""
    depth: dict[int, int] = {}
    for _, node in reversed(steps):
        depth[id(node)] = 1 + max((depth[id(child)] for child in node.children), default=0)
    kept = []
    for parent, node in reversed(steps):
        if depth[id(node)] < FEWEST_STEPS and len(parent.children) > 1:
            parent.children.remove(node)
        else:
            kept.append((parent, node))
    return kept


def _lumen(steps: list[tuple[Node, Node]], grid: Grid, shape: tuple[int, ...]) -> Indices:
    if not steps:
        return np.empty((0, 3), np.intp)
    starts, ends = np.array([(parent.centre_mm, node.centre_mm) for parent, node in steps]).transpose(1, 0, 2)
    points = (starts + np.linspace(0, 1, 24)[:, None, None] * (ends - starts)).reshape(-1, 3)
    voxels = np.clip(np.rint(grid.index_of(points)).astype(np.intp), 0, np.subtract(shape, 1))
    return np.column_stack(np.unravel_index(np.unique(np.ravel_multi_index(tuple(voxels.T), shape)), shape))


@kernel
def _take(taken: Mask, centre: Floats, spacing: Floats, radius_mm: float) -> None:
    low, high = np.maximum(centre - radius_mm / spacing + 1, 0), centre + radius_mm / spacing + 1
    for z in range(int(low[0]), min(int(high[0]), taken.shape[0])):
        for y in range(int(low[1]), min(int(high[1]), taken.shape[1])):
            for x in range(int(low[2]), min(int(high[2]), taken.shape[2])):
                dz, dy, dx = (z - centre[0]) * spacing[0], (y - centre[1]) * spacing[1], (x - centre[2]) * spacing[2]
                taken[z, y, x] |= dz * dz + dy * dy + dx * dx <= radius_mm**2


@kernel
def _is_taken(taken: Mask, z: float, y: float, x: float) -> bool:
    k, j, i = round(z), round(y), round(x)
    return not (0 <= k < taken.shape[0] and 0 <= j < taken.shape[1] and 0 <= i < taken.shape[2]) or taken[k, j, i]


@kernel
def _mean_along(hu: Hu, z: float, y: float, x: float, way: Floats) -> float:
    total = 0.0
    for along in ALONG_MM:
        total += sample(hu, z + along * way[0], y + along * way[1], x + along * way[2])
    return total / len(ALONG_MM)


@kernel
def _contrasts(
    hu: Hu, taken: Mask, start: Floats, allowed: Mask, spacing: Floats, length_mm: float, floor_hu: float
) -> Floats:
    """For each direction from an index, how far the faintest part of a wall stands above its lumen, or 0."""
    contrasts, ways, start_hu = (
        np.zeros(len(_DIRECTIONS)),
        _DIRECTIONS / spacing,
        sample(hu, start[0], start[1], start[2]),
    )
    for n in np.flatnonzero(allowed):
        way = ways[n]
        z, y, x = start[0] + length_mm * way[0], start[1] + length_mm * way[1], start[2] + length_mm * way[2]
        if _is_taken(taken, z, y, x):
            continue
        lumen_hu, barrier_hu = _mean_along(hu, z, y, x, way), -1e9
        for along in np.arange(0.7, length_mm + 1, 0.7):
            here = sample(hu, start[0] + along * way[0], start[1] + along * way[1], start[2] + along * way[2])
            barrier_hu = max(barrier_hu, here)
        if lumen_hu > BRIGHTEST_LUMEN_HU or barrier_hu > max(lumen_hu, start_hu) + BARRIER_HU:
            continue
        faintest = next_faintest = 1e9
        for spoke in _SPOKES[n]:
            wall_hu = -1e9
            for radius in WALL_RADII_MM:
                k, j, i = radius * spoke[0] / spacing[0], radius * spoke[1] / spacing[1], radius * spoke[2] / spacing[2]
                wall_hu = max(wall_hu, _mean_along(hu, z + k, y + j, x + i, way))
            faintest, next_faintest = min(faintest, wall_hu), min(next_faintest, max(faintest, wall_hu))
            if faintest < lumen_hu:
                break
        faint_hu = (faintest + next_faintest) / 2
        if faintest >= lumen_hu and faint_hu > floor_hu:
            contrasts[n] = faint_hu - lumen_hu
    return contrasts


@kernel
def _clearest(
    contrasts: Floats, least_hu: float, taken: Mask, start: Floats, spacing: Floats, length_mm: float
) -> list[int]:
    """Up to three distinct directions. Their ends are marked as taken."""
    chosen = [0][:0]
    while len(chosen) < 3 and contrasts.max() > least_hu:
        best = int(contrasts.argmax())
        contrasts[best], end = 0, start + length_mm * _DIRECTIONS[best] / spacing
        if not _is_taken(taken, end[0], end[1], end[2]):
            chosen.append(best)
            _take(taken, end, spacing, LUMEN_RADIUS_MM + CLEARANCE_MM)
            _take(taken, (start + end) / 2, spacing, LUMEN_RADIUS_MM + CLEARANCE_MM)
    return chosen
