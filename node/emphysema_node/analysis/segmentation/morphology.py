"""Labelling, morphology and smoothing in millimetres, on the fastest library for each."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.runs import number_parts, runs_of
from emphysema_node.analysis.volume import Box, Floats, Hu, Indices, Mask, Spacing

# The steps to a voxel's six nearest neighbours.
FACES = np.vstack([np.eye(3, dtype=np.intp), -np.eye(3, dtype=np.intp)])


@dataclass(frozen=True)
class Components:
    """Connected parts of a mask. Each sequence is indexed by label; label 0, the background, has no volume."""

    labels: NDArray[Any]
    volume_ml: Floats
    centres: Floats
    extents: NDArray[Any]

    def largest_first(self, at_least_ml: float) -> list[int]:
        large = np.flatnonzero(self.volume_ml >= at_least_ml)
        return [int(label) for label in large[np.argsort(-self.volume_ml[large], kind="stable")]]

    def box(self, label: int, margin: tuple[int, int, int] = (0, 0, 0)) -> Box:
        z, y, x = (
            slice(max(int(first) - extra, 0), min(int(last) + 1 + extra, size))
            for (first, last), extra, size in zip(
                self.extents[label].reshape(3, 2), margin, self.labels.shape, strict=True
            )
        )
        return z, y, x

    def mask(self, labels: list[int]) -> Mask:
        chosen = np.zeros(self.labels.shape, bool)
        for label in labels:
            box = self.box(label)
            chosen[box] |= self.labels[box] == label
        return chosen


def components(mask: Mask, spacing_mm: Spacing) -> Components:
    starts, lengths = runs_of(mask)
    labels = np.zeros(mask.shape, np.uint32)
    counts, sums, extents = _fill(starts, lengths, number_parts(starts, lengths, *mask.shape[1:]) + 1, labels)
    return Components(labels, counts * np.prod(spacing_mm) / 1000, sums / counts.clip(1)[:, None], extents)


@kernel
def _fill(
    starts: Indices, lengths: Indices, numbers: Indices, labels: NDArray[np.uint32]
) -> tuple[Floats, Floats, Indices]:
    """Label the runs. Returns each part's voxels, their summed indices, and its first and last index on each axis."""
    count = numbers.max() + 1 if len(numbers) else 1
    counts, sums, extents = np.zeros(count), np.zeros((count, 3)), np.zeros((count, 6), np.intp)
    extents[:, ::2] = max(labels.shape)
    for n, label in enumerate(numbers):
        row, x = divmod(starts[n], labels.shape[2])
        z, y = divmod(row, labels.shape[1])
        labels[z, y, x : x + lengths[n]] = label
        counts[label] += lengths[n]
        for axis, (first, last) in enumerate(((z, z), (y, y), (x, x + lengths[n] - 1))):
            sums[label, axis] += lengths[n] * (first + last) / 2
            extents[label, 2 * axis] = min(extents[label, 2 * axis], first)
            extents[label, 2 * axis + 1] = max(extents[label, 2 * axis + 1], last)
    return counts, sums, extents


def disc(radius_mm: float, pixel_mm: tuple[float, ...]) -> NDArray[np.uint8]:
    """A 2D structuring element of at least one pixel's radius."""
    reach_y, reach_x = (max(radius_mm / size, 1.0) for size in pixel_mm[-2:])
    y, x = np.arange(-int(reach_y), int(reach_y) + 1)[:, None], np.arange(-int(reach_x), int(reach_x) + 1)
    return np.asarray((y / reach_y) ** 2 + (x / reach_x) ** 2 <= 1, np.uint8)


def in_plane(operation: int, mask: Mask, radius_mm: float, pixel_mm: tuple[float, ...]) -> Mask:
    """An OpenCV morphological operation on each slice, which acts alike at any slice thickness."""
    element = disc(radius_mm, pixel_mm)
    result = np.empty(mask.shape, np.uint8)
    in_parallel(lambda z: cv2.morphologyEx(mask[z].view(np.uint8), operation, element, result[z]), range(len(mask)))
    return result.view(bool)


def smoothed(hu: Hu, sigma_mm: float, pixel_mm: tuple[float, ...]) -> Hu:
    """A Gaussian blur of each slice."""
    sigma_y, sigma_x = (sigma_mm / size for size in pixel_mm[-2:])
    window = (2 * int(np.ceil(2 * sigma_x)) + 1, 2 * int(np.ceil(2 * sigma_y)) + 1)
    result = np.empty(hu.shape, np.int16)

    def blur(z: int) -> None:
        plane = cv2.GaussianBlur(hu[z].astype(np.float32), window, sigma_x, sigmaY=sigma_y)
        result[z] = np.rint(plane, out=plane)

    in_parallel(blur, range(len(hu)))
    return result
