"""Labelling, morphology and smoothing in millimetres, on the fastest library for each."""

from dataclasses import dataclass
from typing import Any

import cc3d
import cv2
import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.volume import Box, Floats, Hu, Mask, Spacing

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


def components(mask: Mask, spacing_mm: Spacing, *, connectivity: int = 6) -> Components:
    labels = cc3d.connected_components(np.ascontiguousarray(mask), connectivity=connectivity, binary_image=True)
    found = cc3d.statistics(labels, no_slice_conversion=True)
    volume_ml = found["voxel_counts"] * np.prod(spacing_mm) / 1000
    volume_ml[0] = 0
    return Components(labels, volume_ml, found["centroids"], found["bounding_boxes"])


def disc(radius_mm: float, pixel_mm: tuple[float, ...]) -> NDArray[np.uint8]:
    """A 2D structuring element of at least one pixel's radius."""
    reach_y, reach_x = (max(radius_mm / size, 1.0) for size in pixel_mm[-2:])
    y, x = np.ogrid[-int(reach_y) : int(reach_y) + 1, -int(reach_x) : int(reach_x) + 1]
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
