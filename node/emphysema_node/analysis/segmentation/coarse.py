"""An averaged copy of the volume on an even grid, where coarse structure is found."""

import math
from dataclasses import dataclass

import numpy as np

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.volume import LOWEST_HU, PADDING_HU, Box, Floats, Hu, Indices, Labels, Spacing, Volume

# Voxels are merged until they measure at least this. The junction line between the lungs still shows.
FINEST_MM = 1.1


@dataclass(frozen=True)
class Coarse:
    """A voxel covers `factor` source pixels; source slice k lies in slice `of_slice[k]`."""

    hu: Hu
    spacing_mm: Spacing
    factor: tuple[int, int]
    of_slice: Indices
    z_mm: Floats

    def crop(self, box: Box) -> tuple[Coarse, Box]:
        """This part, and the box that holds the same part of the source volume."""
        z, y, x = box
        first, last = (int(index) for index in np.searchsorted(self.of_slice, [z.start, z.stop]))
        fy, fx = self.factor
        source = slice(first, last), slice(y.start * fy, y.stop * fy), slice(x.start * fx, x.stop * fx)
        hu = np.ascontiguousarray(self.hu[box])
        return Coarse(hu, self.spacing_mm, self.factor, self.of_slice[first:last] - z.start, self.z_mm[z]), source

    def sampled(self, labels: Labels) -> Labels:
        """Labels of the source grid, on this one."""
        slices = np.minimum(np.searchsorted(self.of_slice, np.arange(len(self.hu))), len(labels) - 1)
        return labels[slices, :: self.factor[0], :: self.factor[1]]

    def locate(self, voxels: Indices) -> tuple[Indices, Indices, Indices]:
        """The coarse voxels that hold these (n, 3) source voxels."""
        return self.of_slice[voxels[:, 0]], voxels[:, 1] // self.factor[0], voxels[:, 2] // self.factor[1]


def coarsen(volume: Volume) -> Coarse:
    grid = volume.grid
    fz, fy, fx = (math.ceil(FINEST_MM / size) for size in grid.spacing_mm)
    step_mm = fz * grid.spacing_mm[0]
    edges = grid.edges_mm
    count = math.ceil((edges[-1] - edges[0]) / step_mm - 0.01)
    hu = np.empty((count, volume.hu.shape[1] // fy, volume.hu.shape[2] // fx), np.int16)

    def average(index: int) -> None:
        low = edges[0] + index * step_mm
        overlap = np.minimum(edges[1:], low + step_mm) - np.maximum(edges[:-1], low)
        slices = np.flatnonzero(overlap > 0.001)
        _block_mean(volume.hu, slices, overlap[slices] / overlap[slices].sum(), fy, fx, hu[index])

    in_parallel(average, range(count))
    of_slice = np.minimum(((grid.z_mm - edges[0]) / step_mm).astype(np.intp), count - 1)
    z_mm = edges[0] + (np.arange(count) + 0.5) * step_mm
    return Coarse(hu, (step_mm, fy * grid.pixel_mm[0], fx * grid.pixel_mm[1]), (fy, fx), of_slice, z_mm)


@kernel
def _block_mean(hu: Hu, slices: Indices, weights: Floats, fy: int, fx: int, out: Hu) -> None:
    """A block with any padding is padding: its mean would pass for air."""
    sums = np.empty(hu.shape[2], np.float32)
    for y in range(out.shape[0]):
        sums[:] = 0
        for index in range(len(slices)):
            weight = np.float32(weights[index] / (fy * fx))
            for dy in range(fy):
                row = hu[slices[index], y * fy + dy]
                for x in range(len(row)):
                    sums[x] += np.float32(row[x]) * weight if row[x] >= LOWEST_HU else np.float32(-1e9)
        for x in range(out.shape[1]):
            total = np.float32(0)
            for dx in range(fx):
                total += sums[x * fx + dx]
            out[y, x] = np.rint(max(total, np.float32(PADDING_HU)))
