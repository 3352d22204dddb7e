"""A CT volume in the one orientation that all analysis assumes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Hu = NDArray[np.int16]
Mask = NDArray[np.bool_]
Labels = NDArray[np.uint8]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Box = tuple[slice, slice, slice]
Spacing = tuple[float, float, float]

# Noise in air does not reach this low; the values that makers pad with (−2000, −2048, −3024) lie below it.
LOWEST_HU = -1500
PADDING_HU = -3024
AIR_HU = -1000
# Metal and dense calcium lie above this and are never lung.
HIGHEST_LUNG_HU = 1000

RIGHT, LEFT = 1, 2
SIDES = {"right": RIGHT, "left": LEFT}


@dataclass(frozen=True)
class Gap:
    """A stretch of the stack, between two positions, with no usable image."""

    low_mm: float
    high_mm: float
    cause: str


@dataclass(frozen=True)
class Grid:
    """Where the voxels lie. Axes run foot to head, front to back, and the patient's right to left.

    Slices keep the positions at which they were scanned, so the step may change part of the way.
    Under a tilted gantry they are not level: `rise` is their gain in height for each millimetre along y and x.
    """

    z_mm: Floats
    pixel_mm: tuple[float, float]
    rise: tuple[float, float] = (0.0, 0.0)

    @cached_property
    def edges_mm(self) -> Floats:
        """The n + 1 boundaries of the slabs that the n slices stand for."""
        z = self.z_mm
        return np.concatenate([[1.5 * z[0] - 0.5 * z[1]], (z[1:] + z[:-1]) / 2, [1.5 * z[-1] - 0.5 * z[-2]]])

    @cached_property
    def spacing_mm(self) -> Spacing:
        """The usual step, and the pixel's size."""
        return (round(float(np.median(np.diff(self.z_mm))), 6), *self.pixel_mm)

    @property
    def upright(self) -> float:
        """The cosine of the slices' tilt."""
        return float(np.sqrt(1 - self.rise[0] ** 2 - self.rise[1] ** 2))

    @cached_property
    def voxel_ml(self) -> Floats:
        """The volume of one voxel, for each slice."""
        return np.asarray(np.diff(self.edges_mm) * self.upright * self.pixel_mm[0] * self.pixel_mm[1] / 1000)

    def index_of(self, points_mm: Floats) -> Floats:
        """From z, y and x in mm, along the last axis, to indices between voxels."""
        indices = points_mm / (1, *self.pixel_mm)
        indices[..., 0] = np.interp(points_mm[..., 0], self.z_mm, np.arange(len(self.z_mm)))
        return indices

    def volume_ml(self, mask: Mask) -> float:
        return float(self.voxel_ml @ [np.count_nonzero(plane) for plane in mask])


@dataclass(frozen=True)
class Volume:
    """Whole HU values on a grid. Voxels outside the reconstructed field lie below `LOWEST_HU`."""

    hu: Hu
    grid: Grid
    thickness_mm: float
    gaps: tuple[Gap, ...] = ()

    def crop(self, box: Box) -> Volume:
        """A copy, so that the whole can be freed."""
        return replace(self, hu=self.hu[box].copy(), grid=replace(self.grid, z_mm=self.grid.z_mm[box[0]]))


def bounding_box(mask: Mask, margin: tuple[int, int, int] = (0, 0, 0)) -> Box:
    """The smallest box around a mask that is not empty, widened by `margin` voxels within the array."""
    footprint = np.asarray(mask.any(axis=0))
    present = (mask.any(axis=(1, 2)), footprint.any(axis=1), footprint.any(axis=0))
    z, y, x = (
        slice(max(int(found[0]) - extra, 0), min(int(found[-1]) + 1 + extra, size))
        for found, extra, size in zip(map(np.flatnonzero, present), margin, mask.shape, strict=True)
    )
    return z, y, x


def in_voxels(length_mm: float, spacing_mm: Spacing) -> tuple[int, int, int]:
    """How many voxels cover a length along each axis."""
    z, y, x = (int(np.ceil(length_mm / step)) for step in spacing_mm)
    return z, y, x
