"""One fissure, as a height over its frame: through the plates that belong to it, and smooth where none is seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, ndimage, sparse
from scipy.sparse import csgraph

from emphysema_node.analysis.segmentation.plates import CELL_MM, RISE_MM, SLOPES, Frame, Plates
from emphysema_node.analysis.volume import Floats, Indices, Mask

# In deviations above plain lung: a plate that may be fissure, and one beyond which it is no surer.
FAINT = 2.2
CLEAR = 5.0
# Neighbouring plates are one patch if they meet within this height, and their slopes agree.
MEETING_MM = 1.2
SAME_SLOPE = 0.3
# Vessels that happen to lie in one plane make patches of up to about this many cells.
CHANCE_CELLS = 25
FEWEST_CELLS = 3
# A patch joins if it lies within this of the surface so far, and this share of its distance from what is known.
NEAR_MM = 2.0
DRIFT = 0.25
ROUNDS = 10
# Against a weight of 1 for a seen cell: resistance to bending and to sloping, and the pull of a gap between vessels.
STIFFNESS = 0.6
TENSION = 0.002
GAP_WEIGHT = 0.004
GAP_REACH_MM = 7.0
# From a bronchus, its own lobe reaches out in a cone of at most this slope.
CONE = 1.2


@dataclass(frozen=True)
class Fissure:
    frame: Frame
    heights_mm: Floats
    seen: Mask
    # The cells in which the surface runs through the lung.
    crossing: Mask

    def above_mm(self, points_mm: Floats) -> Floats:
        places = self.frame.place(points_mm)
        heights_mm = ndimage.map_coordinates(
            self.heights_mm, np.moveaxis(places[..., :2], -1, 0), order=1, mode="nearest"
        )
        return np.asarray(places[..., 2] - heights_mm)

    @property
    def seen_percent(self) -> float:
        area = np.sqrt(1 + np.sum(np.square(np.gradient(self.heights_mm, CELL_MM)), axis=0)) * self.crossing
        return float(100 * area[self.seen].sum() / max(area.sum(), 1))


@dataclass(frozen=True)
class _Peaks:
    cells: tuple[Indices, Indices]
    heights_mm: Floats
    slopes: Floats
    scores: Floats
    patches: Indices


def find_fissure(plates: Plates, allowed: Mask, above_mm: Floats, below_mm: Floats) -> Fissure | None:
    """The (n, 3) points are those of the bronchi on either side. None if no plate is larger than chance."""
    ceiling, floor = _limit(plates.frame, above_mm, 1), _limit(plates.frame, below_mm, -1)
    peaks = _peaks(plates, allowed)
    sizes = np.bincount(peaks.patches, minlength=1)

    def mean_of(values: Floats | Mask) -> Floats:
        return np.asarray(np.bincount(peaks.patches, values, len(sizes)) / sizes.clip(1))

    between = (peaks.heights_mm < ceiling[peaks.cells] + 2) & (peaks.heights_mm > floor[peaks.cells] - 2)
    possible = (mean_of(between) > 0.9) & (sizes >= FEWEST_CELLS)
    weights = possible * sizes * mean_of(np.minimum(peaks.scores, CLEAR) / (1 + (peaks.slopes**2).sum(axis=1)))
    if not possible.any() or sizes[weights.argmax()] < CHANCE_CELLS:
        return None
    taken, surface = np.arange(len(sizes)) == weights.argmax(), _Surface(ceiling.shape)
    for _ in range(ROUNDS):
        wanted_mm, seen = _heights(peaks, taken, weights, ceiling.shape)
        heights_mm = surface.through(wanted_mm, seen.astype(float))
        distance_mm = CELL_MM * ndimage.distance_transform_edt(~seen)[peaks.cells]
        tilt = np.abs(np.dstack(tuple(np.gradient(heights_mm, CELL_MM)))[peaks.cells] - peaks.slopes).max(axis=1)
        near = abs(heights_mm[peaks.cells] - peaks.heights_mm) < NEAR_MM + DRIFT * distance_mm
        fits = possible & (mean_of(near & (tilt < 0.4 + distance_mm / 150)) > 0.6) & ~taken
        # The further out a patch lies, the larger it must be.
        fits &= sizes >= np.minimum(FEWEST_CELLS + 0.8 * (mean_of(distance_mm) - 2 * CELL_MM), 1.5 * CHANCE_CELLS)
        if not fits.any():
            break
        taken |= fits
    for _ in range(3):
        gaps_mm = np.clip(_gaps_mm(plates, heights_mm), floor + 1, ceiling - 1)
        pull = np.where((heights_mm < floor) | (heights_mm > ceiling), 25, _inside(allowed, heights_mm)) * GAP_WEIGHT
        seen &= abs(heights_mm - wanted_mm) < NEAR_MM
        heights_mm = surface.through(np.where(seen, wanted_mm, gaps_mm), np.where(seen, 1, pull))
    return Fissure(plates.frame, heights_mm, seen, _inside(allowed, heights_mm))


def _limit(frame: Frame, points_mm: Floats, sign: int) -> Floats:
    """The furthest that the surface can go toward these points without passing one."""
    places, (u, v) = frame.place(points_mm), np.indices(frame.shape[:2])[..., None]
    reach_mm = CONE * CELL_MM * np.hypot(u - places[:, 0], v - places[:, 1])
    return np.asarray(sign * (sign * places[:, 2] + reach_mm).min(axis=-1, initial=1e4))


def _peaks(plates: Plates, allowed: Mask) -> _Peaks:
    score = plates.score
    found = np.zeros(score.shape, bool)
    found[..., 1:-1] = (score[..., 1:-1] > np.maximum(score[..., :-2], FAINT)) & (score[..., 1:-1] >= score[..., 2:])
    u, v, w = np.nonzero(found & allowed)
    under, top, over = (score[u, v, w + n].astype(float) for n in (-1, 0, 1))
    heights_mm = RISE_MM * (w + (under - over) / (2 * (under - 2 * top + over)))
    slopes = SLOPES[np.column_stack(np.divmod(plates.slopes[u, v, w], len(SLOPES)))]
    numbers = np.full(np.add(score.shape, (1, 1, 24)), -1, np.int32)
    numbers[u, v, w] = own = np.arange(len(u))
    links = []
    for axis, (du, dv) in enumerate(((1, 0), (0, 1))):
        for rise in range(-2, 3):
            other = numbers[u + du, v + dv, w + np.rint(slopes[:, axis] * CELL_MM / RISE_MM).astype(int) + rise]
            miss_mm = heights_mm[other] - heights_mm - CELL_MM * (slopes[:, axis] + slopes[other, axis]) / 2
            meet = (other >= 0) & (abs(miss_mm) < MEETING_MM) & (abs(slopes - slopes[other]) < SAME_SLOPE).all(axis=1)
            links.append((own[meet], other[meet]))
    ends = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(u), len(u)))
    return _Peaks((u, v), heights_mm, slopes, top, csgraph.connected_components(graph, directed=False)[1])


def _heights(peaks: _Peaks, taken: Mask, weights: Floats, shape: tuple[int, ...]) -> tuple[Floats, Mask]:
    """Where taken patches overlap, the weightiest counts."""
    chosen = np.flatnonzero(taken[peaks.patches])
    chosen = chosen[np.lexsort((peaks.scores[chosen], weights[peaks.patches[chosen]]))]
    heights_mm, seen = np.zeros(shape), np.zeros(shape, bool)
    cells = peaks.cells[0][chosen], peaks.cells[1][chosen]
    heights_mm[cells], seen[cells] = peaks.heights_mm[chosen], True
    return heights_mm, seen


def _inside(allowed: Mask, heights_mm: Floats) -> Mask:
    levels = np.rint(heights_mm / RISE_MM).astype(int)
    within = (levels >= 0) & (levels < allowed.shape[2])
    return np.asarray(within & np.take_along_axis(allowed, (levels * within)[..., None], axis=2)[..., 0])


def _gaps_mm(plates: Plates, heights_mm: Floats) -> Floats:
    """Near the surface, the height with the fewest vessels: those of two lobes do not cross."""
    offsets_mm = np.arange(-2 * GAP_REACH_MM, 2 * GAP_REACH_MM + 0.1, RISE_MM)
    levels = np.clip(np.rint((heights_mm[..., None] + offsets_mm) / RISE_MM).astype(int), 0, plates.frame.shape[2] - 1)
    density = ndimage.gaussian_filter(np.take_along_axis(plates.vessels, levels, axis=2), (2, 2, 2.5 / RISE_MM))
    cost = density / (density.mean(axis=2, keepdims=True) + 0.01) + 0.5 * (offsets_mm / GAP_REACH_MM) ** 2
    return np.asarray(heights_mm + offsets_mm[cost.argmin(axis=2)])


class _Surface:
    """A thin plate under slight tension."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        def differences(first: int, second: int) -> sparse.sparray:
            return sparse.kron(
                *(
                    sparse.csr_array(np.diff(np.eye(n), order, axis=0))
                    for n, order in zip(shape, (first, second), strict=True)
                )
            )

        terms = {(2, 0): STIFFNESS, (0, 2): STIFFNESS, (1, 1): 2 * STIFFNESS, (1, 0): TENSION, (0, 1): TENSION}
        energy: Any = sum(weight * (differences(*orders).T @ differences(*orders)) for orders, weight in terms.items())
        self._bands = np.array([np.pad(energy.diagonal(-k), (0, k)) for k in range(2 * shape[1] + 1)])

    def through(self, heights_mm: Floats, weights: Floats) -> Floats:
        bands = self._bands.copy()
        bands[0] += weights.ravel() + 1e-9
        solved = linalg.solveh_banded(bands, (weights * heights_mm).ravel(), lower=True, check_finite=False)
        return np.asarray(solved.reshape(heights_mm.shape))
