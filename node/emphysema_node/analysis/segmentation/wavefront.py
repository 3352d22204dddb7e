"""One step of a wave that runs down an airway: into voxels that are dark and have a wall all round."""

from itertools import product

import numpy as np

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.volume import LOWEST_HU, Floats, Hu, Indices, Labels

FREE, TAKEN, _REJECTED, _FRESH = 0, 1, 2, 3
# A voxel up to this much above the brightest lumen is a narrowing, if solid tissue closely surrounds it.
NARROWING_HU = 140
SOLID_HU = -250
NARROWING_REACH_MM = 5.0
# Wider bronchi have brighter walls. A faint or distant obstacle is a vessel in the parenchyma.
WALL_GAIN_HU_PER_MM = 70
# Even the membranous back wall of a main bronchus stands this far above its lumen.
FULL_CONTRAST_HU = 330
# A front this large is a leak, whatever led to it.
MOST_VOXELS = 60_000

_AROUND = np.array([offset for offset in product((-1, 0, 1), repeat=3) if any(offset)])
# The nine planes through a voxel that hold eight of its neighbours, the axial one first.
_NORMALS = sorted((n for n in _AROUND.tolist() if n > [0, 0, 0] and 0 in n), key=lambda n: (n != [1, 0, 0], n))
_PLANES = np.array([_AROUND[_AROUND @ normal == 0] for normal in _NORMALS])


@kernel
def _is_lumen(
    hu: Hu, z: int, y: int, x: int, lengths_mm: Floats, reach_mm: float, level: tuple[float, float, float]
) -> bool:
    """Whether, in some plane, all eight rays from the voxel meet a wall. Parenchyma always has a way out."""
    value = hu[z, y, x]
    brightest_hu, wall_hu, contrast_hu = level
    if value > brightest_hu + NARROWING_HU or value < LOWEST_HU:
        return False
    needed = max(wall_hu, value + contrast_hu)
    if value > brightest_hu:
        needed, reach_mm = SOLID_HU, min(reach_mm, NARROWING_REACH_MM)
    for plane in range(len(_PLANES)):
        walled = True
        for ray in range(8):
            dz, dy, dx = _PLANES[plane, ray]
            walled = False
            length_mm = lengths_mm[plane, ray]
            for step in range(1, max(int(reach_mm / length_mm + 0.5), 1) + 1):
                k, j, i = z + step * dz, y + step * dy, x + step * dx
                if not (0 <= k < hu.shape[0] and 0 <= j < hu.shape[1] and 0 <= i < hu.shape[2]):
                    break
                brighter = WALL_GAIN_HU_PER_MM * max(step * length_mm - 2, 0)
                if hu[k, j, i] >= max(needed, min(needed + brighter, value + FULL_CONTRAST_HU)):
                    walled = True
                    break
            if not walled:
                break
        if walled:
            return True
    return False


@kernel
def advance(
    hu: Hu,
    state: Labels,
    front: Indices,
    spacing_mm: Floats,
    step_mm: float,
    reach_mm: float,
    level: tuple[float, float, float],
) -> tuple[Indices, Indices]:
    """Take the lumen voxels within `step_mm` of the front, and mark them in `state`.

    Returns them as (n, 3), ordered by connected piece, and the index at which each piece ends.
    A wall counts within `reach_mm`. `level` is the brightest lumen, the darkest wall and the least contrast, in HU.
    """
    lengths_mm = np.empty((len(_PLANES), 8))
    for plane in range(len(_PLANES)):
        for ray in range(8):
            lengths_mm[plane, ray] = np.sqrt(np.sum((_PLANES[plane, ray] * spacing_mm) ** 2))

    # Each queued voxel carries the voxel of the front that it came from.
    queue = [(front[n, 0], front[n, 1], front[n, 2], n) for n in range(len(front))]
    rejected = queue[:0]
    head = 0
    while head < len(queue) < MOST_VOXELS:
        z, y, x, origin = queue[head]
        head += 1
        for way in range(len(_AROUND)):
            dz, dy, dx = _AROUND[way]
            k, j, i = z + dz, y + dy, x + dx
            inside = 0 <= k < hu.shape[0] and 0 <= j < hu.shape[1] and 0 <= i < hu.shape[2]
            if not inside or abs(dz) + abs(dy) + abs(dx) == 3 or state[k, j, i] != FREE:
                continue
            # A diagonal move must not slip between two voxels of wall.
            beside = min(hu[k, y, x] if dz else 0, hu[z, j, x] if dy else 0, hu[z, y, i] if dx else 0)
            if beside > max(hu[z, y, x], hu[k, j, i]) + 60:
                continue
            away = (
                ((k - front[origin, 0]) * spacing_mm[0]) ** 2
                + ((j - front[origin, 1]) * spacing_mm[1]) ** 2
                + ((i - front[origin, 2]) * spacing_mm[2]) ** 2
            )
            if away > step_mm**2 and head > len(front):
                continue
            if _is_lumen(hu, k, j, i, lengths_mm, reach_mm, level):
                state[k, j, i] = _FRESH
                queue.append((k, j, i, origin))
            else:
                state[k, j, i] = _REJECTED
                rejected.append((k, j, i, origin))
    for z, y, x, _ in rejected:
        state[z, y, x] = FREE
    return _pieces(state, queue[len(front) :])


@kernel
def _pieces(state: Labels, fresh: list[tuple[int, int, int, int]]) -> tuple[Indices, Indices]:
    voxels = np.empty((len(fresh), 3), np.intp)
    ends = np.empty(len(fresh), np.intp)
    count = pieces = 0
    for z, y, x, _ in fresh:
        if state[z, y, x] != _FRESH:
            continue
        head = count
        state[z, y, x] = TAKEN
        voxels[count, 0], voxels[count, 1], voxels[count, 2] = z, y, x
        count += 1
        while head < count:
            for way in range(len(_AROUND)):
                dz, dy, dx = _AROUND[way]
                k, j, i = voxels[head, 0] + dz, voxels[head, 1] + dy, voxels[head, 2] + dx
                inside = 0 <= k < state.shape[0] and 0 <= j < state.shape[1] and 0 <= i < state.shape[2]
                if inside and state[k, j, i] == _FRESH:
                    state[k, j, i] = TAKEN
                    voxels[count, 0], voxels[count, 1], voxels[count, 2] = k, j, i
                    count += 1
            head += 1
        ends[pieces] = count
        pieces += 1
    return voxels, ends[:pieces]
