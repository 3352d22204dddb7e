"""The airway tree, grown from the trachea as a wave whose every branch answers for its own leaks."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from emphysema_node.analysis.segmentation.branches import Node
from emphysema_node.analysis.segmentation.chest import Chest
from emphysema_node.analysis.segmentation.morphology import FACES
from emphysema_node.analysis.segmentation.rings import ringed
from emphysema_node.analysis.segmentation.trachea import LUMEN_HU, trachea_seeds
from emphysema_node.analysis.segmentation.wavefront import FREE, TAKEN, advance
from emphysema_node.analysis.volume import AIR_HU, LEFT, RIGHT, Grid, Hu, Indices, Mask, Spacing

STEP_MM = 2.0
THICK_STEP_MM = 4.0
# The brightest lumen, and how far a wall must stand above it. A front that leaks tries again at the next level.
LEVELS_HU = ((-760, 90), (-820, 160), (-870, 260), (-910, 380))
# A bifurcation widens the front to about twice its parent; a leak goes on widening.
MOST_WIDENING = 2.6
# The calibre is the widest front over this distance, so that a stenosis does not make all beyond it a leak.
CALIBRE_MM = 14
# The first bifurcation whose two limbs are both this long is the carina.
MAIN_BRONCHUS_MM = 25
# On thick slices, rings are looked for this far round what the wave has reached.
RINGS_REACH_MM = 45
NO_VOXELS: Indices = np.empty((0, 3), np.intp)


@dataclass
class _Front:
    voxels: Indices
    parent: _Front | None
    area_mm2: float
    calibre_mm2: float
    strictness: int = 0
    children: list[_Front] = field(default_factory=list)

    def subtree(self) -> list[_Front]:
        """Parents come before their children."""
        found = [self]
        for front in found:
            found += front.children
        return found


@dataclass(frozen=True)
class Airways:
    """(n, 3) voxels: the whole lumen, the trachea, and each side's tree where a carina was found.

    `trunk` is the trachea's centreline from the top down, and `limbs` are those of the main bronchi.
    """

    lumen: Indices
    trachea: Indices
    sides: dict[int, Indices]
    trunk: list[Node] = field(default_factory=list)
    limbs: list[Node] = field(default_factory=list)


def grow_airways(chest: Chest, smooth: Hu) -> Airways:
    """The tree from the first candidate that divides like a trachea, or else the largest."""
    trees = []
    spacing_mm = chest.volume.grid.spacing_mm
    for section in trachea_seeds(chest):
        seed = section[smooth[tuple(section.T)] < LUMEN_HU]
        if len(seed):
            root = _grow(smooth, seed, spacing_mm, chest.lung_hu)
            if _is_thick(spacing_mm):
                root = _grow(_redrawn(chest, smooth, root), seed, spacing_mm, chest.lung_hu)
            trees.append(_named(root, chest))
            if trees[-1].sides:
                return trees[-1]
    return max(trees, key=lambda tree: len(tree.lumen), default=Airways(NO_VOXELS, NO_VOXELS, {}))


def lumen_mask(airways: Airways, smooth: Hu, spacing_mm: Spacing) -> Mask:
    """The wave keeps to the dark middle of a lumen; this adds the rim, out to half the wall's height."""
    mask = np.zeros(smooth.shape, bool)
    mask[tuple(airways.lumen.T)] = True
    inner = airways.lumen[((airways.lumen >= 2) & (airways.lumen < np.subtract(smooth.shape, 2))).all(axis=1)]
    # A thick slice above or below is mostly something else.
    for way in FACES[FACES[:, 0] == 0] if _is_thick(spacing_mm) else FACES:
        rim = inner + way
        mask[tuple(rim[smooth[tuple(rim.T)] < (AIR_HU + np.minimum(smooth[tuple((rim + way).T)], 0)) / 2].T)] = True
    return mask


def _step_mm(spacing_mm: Spacing) -> float:
    return max(STEP_MM, 1.05 * spacing_mm[0])


def _is_thick(spacing_mm: Spacing) -> bool:
    return _step_mm(spacing_mm) > THICK_STEP_MM


def _redrawn(chest: Chest, smooth: Hu, root: _Front) -> Hu:
    """Solid tissue, with air where the wave has been and inside the rings near it, for a second wave to join up."""
    reached, pixel_mm = _voxels(root.subtree()), chest.volume.grid.pixel_mm
    margin = (RINGS_REACH_MM / np.array(chest.volume.grid.spacing_mm)).astype(int)
    near = tuple(map(slice, np.maximum(reached.min(axis=0) - margin, 0), reached.max(axis=0) + margin, strict=True))
    hu = np.zeros_like(smooth)
    hu[near][ringed(smooth[near], pixel_mm, chest.lung_hu)] = AIR_HU
    hu[tuple(reached.T)] = AIR_HU
    return hu


def _grow(hu: Hu, seed: Indices, spacing_mm: Spacing, lung_hu: float) -> _Front:
    spacing, step_mm = np.array(spacing_mm), _step_mm(spacing_mm)
    section_mm2 = float(spacing.prod()) / step_mm
    memory = max(round(CALIBRE_MM / step_mm), 4)
    # A slanting bronchus enters the next thick slice by a sliver, which says nothing of its width.
    sliver_mm2 = 2 * step_mm**2 if _is_thick(spacing_mm) else 0
    state = np.zeros(hu.shape, np.uint8)
    state[tuple(seed.T)] = TAKEN
    # The floor allows for a seed inside a tracheal tube.
    area_mm2 = max(len(seed) * spacing_mm[1] * spacing_mm[2], 200)
    root = _Front(np.ascontiguousarray(seed), None, area_mm2, area_mm2)
    queue = deque([root])
    while queue:
        front = queue.popleft()
        radius_mm = np.sqrt(min(front.calibre_mm2, max(1.5 * front.area_mm2, sliver_mm2)) / np.pi)
        wall_hu = min(lung_hu + 70, -700)
        for strictness in range(max(front.strictness - 1, 0), len(LEVELS_HU)):
            brightest_hu, contrast_hu = map(float, LEVELS_HU[strictness])
            level = (brightest_hu, wall_hu + contrast_hu - LEVELS_HU[0][1], contrast_hu)
            voxels, ends = advance(hu, state, front.voxels, spacing, step_mm, 2.6 * radius_mm + 2, level)
            if len(voxels) * section_mm2 <= MOST_WIDENING * front.calibre_mm2 + 8:
                break
            state[tuple(voxels.T)] = FREE
        else:
            continue
        for piece in np.split(voxels, ends[:-1]) if len(voxels) else ():
            child = _Front(piece, front, len(piece) * section_mm2, front.calibre_mm2, strictness)
            child.calibre_mm2 = min(front.calibre_mm2, _widest_mm2(child, memory))
            front.children.append(child)
            queue.append(child)
    return root


def _widest_mm2(front: _Front, count: int) -> float:
    """The widest of this front and those just before it."""
    if count == 1 or front.parent is None:
        return front.area_mm2
    return max(front.area_mm2, _widest_mm2(front.parent, count - 1))


def _voxels(fronts: list[_Front]) -> Indices:
    return np.concatenate([front.voxels for front in fronts])


def _nodes(fronts: list[_Front], grid: Grid) -> dict[int, Node]:
    nodes: dict[int, Node] = {}
    for front in reversed(fronts):
        z, y, x = front.voxels.mean(axis=0)
        centre_mm = np.array(
            [np.interp(z, np.arange(len(grid.z_mm)), grid.z_mm), y * grid.pixel_mm[0], x * grid.pixel_mm[1]]
        )
        children = [nodes[id(child)] for child in front.children]
        nodes[id(front)] = Node(centre_mm, float(np.sqrt(front.area_mm2 / np.pi)), children)
    return nodes


def _longest_path(starts: list[_Front], length_mm: dict[int, float]) -> list[_Front]:
    path = []
    while starts:
        path.append(max(starts, key=lambda front: length_mm[id(front)]))
        starts = path[-1].children
    return path


def _named(root: _Front, chest: Chest) -> Airways:
    grid, fronts = chest.volume.grid, root.subtree()
    length_mm: dict[int, float] = {}
    for front in reversed(fronts):
        length_mm[id(front)] = _step_mm(grid.spacing_mm) + max((length_mm[id(c)] for c in front.children), default=0)
    trunk, limbs = _down_to_carina(root, length_mm)
    lumen, nodes = _voxels(fronts), _nodes(fronts, grid)
    # The last 10 mm above the carina already flare into the bronchi.
    trachea = lumen[lumen[:, 0] > trunk[-1].voxels[:, 0].mean() + 10 / grid.spacing_mm[0]]
    near = np.abs((trachea - root.voxels.mean(axis=0))[:, 1:] * grid.pixel_mm).max(axis=1, initial=0) < 25
    # The wave parts into its upward and its downward limb within a few steps of the seed.
    level, known = root.voxels[0, 0], {id(front) for front in trunk}
    rising = [c for front in trunk for c in front.children if id(c) not in known and c.voxels[:, 0].mean() > level]
    path = _longest_path(rising, length_mm)[::-1] + trunk
    return Airways(
        lumen,
        trachea[near],
        {side: _voxels(limb.subtree()) for side, limb in zip((RIGHT, LEFT), limbs, strict=False)},
        [nodes[id(front)] for front in sorted(path[:-1], key=lambda front: -front.voxels[:, 0].mean())]
        + [nodes[id(trunk[-1])]],
        [nodes[id(limb)] for limb in limbs],
    )


def _down_to_carina(root: _Front, length_mm: dict[int, float]) -> tuple[list[_Front], list[_Front]]:
    """The trachea below the seed; and the right and the left main bronchus, if it divides."""
    trunk = [root]
    while True:
        limbs = [child for child in trunk[-1].children if length_mm[id(child)] >= MAIN_BRONCHUS_MM]
        if len(limbs) > 1:
            trees = {id(limb): _voxels(limb.subtree()) for limb in limbs}
            # The wave also runs up from the seed; that limb is trachea.
            limbs = [limb for limb in limbs if trees[id(limb)][:, 0].mean() < root.voxels[0, 0]]
            limbs = sorted(limbs, key=lambda limb: len(trees[id(limb)]))[-2:]
            limbs.sort(key=lambda limb: trees[id(limb)][:, 2].mean())
        if len(limbs) != 1:
            return trunk, limbs
        trunk.append(limbs[0])
