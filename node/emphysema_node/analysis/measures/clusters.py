"""The sizes of low-attenuation clusters, and the power law that they follow (Keller 2.2.4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emphysema_node.analysis.runs import number_parts, runs_of
from emphysema_node.analysis.volume import Floats, Indices, Mask

# The dissertation's worked example, the least that gives a slope, has eight clusters of three sizes.
FEWEST_SIZES = 3
FEWEST_CLUSTERS = 8
# Where the 2D slices lie, as shares of the height from the top.
SLICE_DEPTHS = (0.2, 0.4, 0.6)


@dataclass(frozen=True)
class PowerLaw:
    exponent: float
    r_squared: float
    clusters: int


def cluster_volumes_ml(starts: Indices, lengths: Indices, shape: tuple[int, ...], voxel_ml: Floats) -> Floats:
    """The volume of each cluster of voxels that share a face, from a mask's runs. `voxel_ml` is for each slice."""
    numbers = number_parts(starts, lengths, shape[1], shape[2])
    return np.bincount(numbers, lengths * voxel_ml[starts // (shape[1] * shape[2])]).astype(float)


def power_law(sizes: Indices) -> PowerLaw | None:
    """The least-squares line of log(clusters of size ≥ s) on log s. Single voxels, mostly noise, are left out."""
    distinct, counts = np.unique(sizes[sizes > 1], return_counts=True)
    if len(distinct) < FEWEST_SIZES or counts.sum() < FEWEST_CLUSTERS:
        return None
    (xx, xy), (_, yy) = np.cov(np.log(distinct), np.log(counts[::-1].cumsum()[::-1]))
    return PowerLaw(float(-xy / xx), float(xy**2 / (xx * yy)), int(counts.sum()))


def power_law_2d(planes: Sequence[Mask]) -> PowerLaw | None:
    """The mean over those slices that have a slope, with their clusters summed."""
    sizes = (cluster_volumes_ml(*runs_of(plane), (1, *plane.shape), np.ones(1)).astype(np.intp) for plane in planes)
    laws = [law for law in map(power_law, sizes) if law]
    if not laws:
        return None
    exponent, r_squared = np.mean([(law.exponent, law.r_squared) for law in laws], axis=0).tolist()
    return PowerLaw(exponent, r_squared, sum(law.clusters for law in laws))


def sampled_slices(z_mm: Floats, span: slice) -> list[int]:
    top, bottom = z_mm[span.stop - 1], z_mm[span.start]
    return [int(np.abs(z_mm - (top - depth * (top - bottom))).argmin()) for depth in SLICE_DEPTHS]
