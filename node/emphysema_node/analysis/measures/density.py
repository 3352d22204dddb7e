"""Density measures (Keller 2.2), all read off histograms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.measures.regions import CHANNELS, Region, channel
from emphysema_node.analysis.volume import AIR_HU, HIGHEST_LUNG_HU, LOWEST_HU, Floats, Grid, Hu, Labels

BINS_HU = np.arange(LOWEST_HU, HIGHEST_LUNG_HU + 1)


@dataclass(frozen=True)
class Histogram:
    """The millilitres at each whole HU of `BINS_HU`."""

    ml: Floats

    @property
    def volume_ml(self) -> float:
        return float(self.ml.sum())

    @property
    def mean_hu(self) -> float:
        return float(self.ml @ BINS_HU) / self.volume_ml

    @property
    def mass_g(self) -> float:
        return self.volume_ml * (self.mean_hu - AIR_HU) / 1000

    def percent_below(self, threshold_hu: float) -> float:
        """The share strictly below the threshold."""
        return 100 * float(self.ml[threshold_hu > BINS_HU].sum()) / self.volume_ml

    def parts(self, edges_hu: Sequence[int], whole: int) -> list[int]:
        """How many parts of `whole` lie below each edge and no earlier one. The last also takes all that is denser."""
        below = np.cumsum(self.ml)[np.subtract(edges_hu[:-1], LOWEST_HU + 1)] / self.volume_ml
        return [int(count) for count in np.diff(np.rint(whole * below), prepend=0, append=whole)]

    def percentile_hu(self, percent: float) -> int:
        """The greatest whole value that has at most this share strictly below it."""
        at_or_below = np.cumsum(self.ml) / self.volume_ml
        return int(BINS_HU[np.searchsorted(at_or_below, percent / 100 + 1e-12, side="right")])


class Histograms:
    """One pass counts each lung or lobe in each slice; a region's histogram is then a weighted sum."""

    def __init__(self, slice_at: Callable[[int], Hu], lungs: Labels, lobes: Labels, grid: Grid) -> None:
        self._voxel_ml = grid.voxel_ml
        self._counts = np.zeros((len(lungs), CHANNELS, len(BINS_HU)), np.int32)
        in_parallel(lambda z: _count(slice_at(z), lungs[z], lobes[z], self._counts[z]), range(len(lungs)))
        self._used = np.asarray(self._counts.any(axis=(0, 2)))

    def of(self, region: Region) -> Histogram:
        weights = region.shares * self._voxel_ml
        used = (self._counts[:, n] for n in region.channels if self._used[n])
        return Histogram(np.sum([np.einsum("z,zb->b", weights, counts) for counts in used], axis=0))


@kernel
def _count(hu: Hu, lungs: Labels, lobes: Labels, counts: NDArray[np.int32]) -> None:
    for y in range(lungs.shape[0]):
        for x in range(lungs.shape[1]):
            if lungs[y, x]:
                value = min(max(hu[y, x], LOWEST_HU), HIGHEST_LUNG_HU)
                counts[channel(lungs[y, x], lobes[y, x]), value - LOWEST_HU] += 1
