"""Thin bright plates in a lung, as a fissure makes them.

The lung is resampled in a frame whose height runs along the expected normal. Each sample votes on whether it is a
ridge, and votes are summed over small plates of every slope. A vote saturates, so a vessel, which is bright but
crosses little of a plate, counts for little.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.sampling import sample
from emphysema_node.analysis.volume import Floats, Grid, Hu, Labels, Mask

Votes = NDArray[np.int16]

# The frame's columns are cells of this size, each sampled three times either way, and at every `RISE_MM` of height.
CELL_MM = 4.0
SAMPLES = 3
RISE_MM = 0.8
# A plate reaches this many samples from its middle, and slopes by up to 45° either way.
REACH = 4
SLOPES = np.linspace(-1, 1, 9)
FULL_VOTE = 40
# About what plain lung gives, so that the pleura neither draws a plate nor repels it.
OUTSIDE_VOTE = -10
# Brighter than the lung by this is a vessel or a wall.
VESSEL_HU = 260

_SHIFTS = np.rint(SLOPES[:, None] * np.arange(-REACH, REACH + 1) * CELL_MM / SAMPLES / RISE_MM).astype(np.intp)
_AROUND = np.array(
    [(2, 0, w) for w in (-2, 0, 2)] + [(0, 2, w) for w in (-2, 0, 2)] + [(2, v, w) for v in (-2, 2) for w in (-3, 0, 3)]
)
_MARGIN = int(_SHIFTS.max())


@dataclass(frozen=True)
class Frame:
    """Its first axis is x, from `origin_mm`; the other two are the z and y axes, turned so that height is `normal`."""

    normal: tuple[float, float]
    origin_mm: Floats
    shape: tuple[int, int, int]

    @staticmethod
    def axes_of(normal: tuple[float, float]) -> Floats:
        return np.array([(0, 0, 1), (-normal[1], normal[0], 0), (*normal, 0)], float)

    @property
    def axes(self) -> Floats:
        return self.axes_of(self.normal)

    def place(self, points_mm: Floats) -> Floats:
        """From z, y and x to two cell indices and a height in mm."""
        return np.asarray((points_mm @ self.axes.T - self.origin_mm) / (CELL_MM, CELL_MM, 1))

    def points_mm(self, places: Floats) -> Floats:
        """The reverse of `place`."""
        return np.asarray((places * (CELL_MM, CELL_MM, 1) + self.origin_mm) @ self.axes)


@dataclass(frozen=True)
class Plates:
    """For each cell and height: the best plate's votes in deviations above the usual, its slopes, and vessels."""

    frame: Frame
    score: NDArray[np.float32]
    slopes: NDArray[np.uint8]
    inside: Mask
    vessels: NDArray[np.float32]


def frame_around(points_mm: Floats, normal: tuple[float, float], reach_mm: float) -> Frame:
    """Over all of these points of a lung, and as far as `reach_mm` from their middle height."""
    turned = points_mm @ Frame.axes_of(normal).T
    low, high = turned.min(axis=0) - CELL_MM, turned.max(axis=0) + CELL_MM
    middle = np.median(turned[:, 2])
    low[2], high[2] = max(low[2], middle - reach_mm), min(high[2], middle + reach_mm)
    across, along, up = np.ceil((high - low) / (CELL_MM, CELL_MM, RISE_MM)).astype(int) + 1
    return Frame(normal, low, (int(across), int(along), int(up)))


def find_plates(hu: Hu, grid: Grid, lungs: Labels, side: int, frame: Frame, lung_hu: float, blur_mm: float) -> Plates:
    """`blur_mm` is how thick a fissure looks along the frame's normal."""
    across, along, up = frame.shape
    v, w = np.ogrid[-REACH : SAMPLES * along + REACH, -_MARGIN : up + _MARGIN]
    plane = np.stack(np.broadcast_arrays(0.0, v * CELL_MM / SAMPLES, w * RISE_MM), axis=-1)
    rows = grid.index_of((plane + frame.origin_mm) @ frame.axes)
    columns = (frame.origin_mm[0] + np.arange(-REACH, SAMPLES * across + REACH) * CELL_MM / SAMPLES) / grid.pixel_mm[1]
    values = _resampled(hu, lungs, side, rows, columns)
    gap = max(round(blur_mm / RISE_MM), 2)
    some = values[::7, ::7].astype(float)
    steps = (some[..., gap:] - some[..., :-gap])[(some[..., gap:] < 0) & (some[..., :-gap] < 0)]
    noise_hu = max(float(np.median(abs(steps))), 6.0) if steps.size else 6.0
    score, slopes = _best_plates(_votes(values, gap, FULL_VOTE / (1.5 * noise_hu), lung_hu + VESSEL_HU))
    cells = values[REACH:-REACH, REACH:-REACH, _MARGIN:-_MARGIN]
    inside = cells[::SAMPLES, ::SAMPLES] < 0
    bright = (cells > lung_hu + 0.6 * VESSEL_HU) & (cells < 0)
    vessels = (
        bright.reshape(across, SAMPLES, along, SAMPLES, up).sum(axis=1, dtype=np.uint8).sum(axis=2, dtype=np.uint8)
    )
    low, usual, high = np.percentile(score[inside][::5], [25, 50, 75]).tolist() if inside.any() else (0, 0, 0)
    # The floor is for images without noise.
    spread = max((high - low) / 1.349, 3.0 * FULL_VOTE)
    shares = np.asarray(vessels / SAMPLES**2, np.float32)
    return Plates(frame, (score.astype(np.float32) - usual) * inside / spread, slopes, inside, shares)


@kernel
def _resampled(hu: Hu, lungs: Labels, side: int, rows: Floats, columns: Floats) -> Hu:
    """Below 0 inside the lung, and 0 outside."""
    values = np.zeros((len(columns), rows.shape[0], rows.shape[1]), np.int16)
    for v in range(rows.shape[0]):
        for w in range(rows.shape[1]):
            z, y = rows[v, w, 0], rows[v, w, 1]
            if 0 < z < hu.shape[0] - 1 and 0 <= y < hu.shape[1] - 1:
                labels = lungs[int(z + 0.5), int(y + 0.5)]
                for u in range(len(columns)):
                    if 0 <= columns[u] < hu.shape[2] - 1 and labels[int(columns[u] + 0.5)] == side:
                        values[u, v, w] = min(sample(hu, z, y, columns[u]), -1)
    return values


@kernel
def _votes(values: Hu, gap: int, gain: float, vessel_hu: float) -> Votes:
    """Up to a full vote for a ridge, and as much against for a trough or a vessel."""
    votes = np.full(values.shape, OUTSIDE_VOTE, np.int16)
    height, edge = values.shape[2], max(gap, _AROUND[:, 2].max())
    least = np.empty((3, height - 2 * edge), np.int16)
    for u in range(2, values.shape[0] - 2):
        for v in range(2, values.shape[1] - 2):
            line = values[u, v]
            if line.min() == 0:
                continue
            # A plate is level in many directions and a vessel in one: keep the three least of the doubled ridges.
            here, first, second, third = line[edge:], least[0], least[1], least[2]
            least[:] = 10_000
            for du, dv, dw in _AROUND:
                ahead, behind = values[u + du, v + dv, edge + dw :], values[u - du, v - dv, edge - dw :]
                for w in range(len(first)):
                    ridge = np.int16(2 * here[w] - ahead[w] - behind[w])
                    third[w] = min(third[w], max(second[w], ridge))
                    second[w] = min(second[w], max(first[w], ridge))
                    first[w] = min(first[w], ridge)
            for w in range(edge, height - edge):
                flank = max(line[w - gap], line[w + gap])
                if line[w] < 0 and flank < vessel_hu:
                    ridge = line[w] - 0.5 * (line[w - gap] + line[w + gap]) - max(third[w - edge], 0)
                    votes[u, v, w] = min(max(gain * ridge, -FULL_VOTE), FULL_VOTE)
                elif line[w] < 0 and flank < 0:
                    votes[u, v, w] = -FULL_VOTE
    return votes


@kernel
def _add_shifted(total: Votes, line: Votes, shift: int) -> None:
    into, source = total[max(-shift, 0) :], line[max(shift, 0) :]
    for w in range(min(len(into), len(source))):
        into[w] += source[w]


@kernel
def _best_plates(votes: Votes) -> tuple[Votes, NDArray[np.uint8]]:
    """A plate is a sum along one axis of sums along the other, so its 81 slopes share most of their work."""
    across, along = (votes.shape[0] - 2 * REACH) // SAMPLES, (votes.shape[1] - 2 * REACH) // SAMPLES
    height = votes.shape[2]
    best = np.full((across, along, height), -FULL_VOTE * (2 * REACH + 1) ** 2, np.int16)
    which = np.zeros(best.shape, np.uint8)
    sticks, plate = np.empty((votes.shape[1], height), np.int16), np.empty(height, np.int16)
    for u in range(across):
        used = np.array([(votes[SAMPLES * u + REACH, v] != OUTSIDE_VOTE).any() for v in range(votes.shape[1])])
        for first in range(len(SLOPES)):
            sticks[:] = 0
            for v in range(votes.shape[1]):
                if used[max(v - REACH, 0) : v + REACH + 1].any():
                    for n in range(2 * REACH + 1):
                        _add_shifted(sticks[v], votes[SAMPLES * u + n, v], _SHIFTS[first, n])
            for v in range(along):
                top, top_which = best[u, v], which[u, v]
                for second in range(len(SLOPES) if used[SAMPLES * v + REACH] else 0):
                    plate[:] = 0
                    for n in range(2 * REACH + 1):
                        _add_shifted(plate, sticks[SAMPLES * v + n], _SHIFTS[second, n])
                    code = np.uint8(first * len(SLOPES) + second)
                    for w in range(height):
                        top_which[w] = code if plate[w] > top[w] else top_which[w]
                        top[w] = max(top[w], plate[w])
    return best[..., _MARGIN:-_MARGIN].copy(), which[..., _MARGIN:-_MARGIN].copy()
