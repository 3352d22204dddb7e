"""Lungs, airways, emphysema and diaphragm in 3D, from points. It needs no GPU and no display."""

from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.palette import RGB
from emphysema_node.report.outlines import Picture

if TYPE_CHECKING:
    from emphysema_node.report.evidence import Evidence, Points

Plane = NDArray[np.floating[Any]]

SIZE = 520
TURN_DEGREES, TIP_DEGREES = 8, 14
LIGHT = np.array([-0.4, -0.5, 0.77], np.float32)
# This depth of emphysema along the line of sight hides two thirds of what is behind it.
OPAQUE_MM = 14
FAR = np.float32(1e4)


def render(evidence: Evidence) -> Picture:
    """Seen from the front and a little above, with the patient's right on the left."""
    view = _View(np.concatenate([evidence.right_lung, evidence.left_lung, evidence.airways[::20]]))
    picture = np.zeros((SIZE, SIZE, 3), np.float32)

    def lay(colour: tuple[int, int, int], opacity: Plane, shade: Plane | float = 1.0) -> None:
        picture[:] += opacity[..., None] * (np.multiply.outer(shade, np.array(colour, np.float32)) - picture)

    for name, points in (("right", evidence.right_lung), ("left", evidence.left_lung)):
        if len(points):
            # Glass: faint where it is seen face on, brighter toward its outline.
            depth_mm = view.thickness_mm(points, 2.6)
            body = np.clip((depth_mm - 6) / 10, 0, 1)
            lay(RGB[name, "lung"], body * (0.2 + 0.5 * np.exp(-depth_mm / 35)))
    if len(domes := np.concatenate([evidence.right_dome, evidence.left_dome])):
        lay(RGB["right", "diaphragm"], *view.surface(domes, 2.4, 2.5))
    if len(evidence.emphysema):
        depth_mm = view.thickness_mm(evidence.emphysema, 1.0)
        lay(RGB["emphysema", "fixed"], 1 - np.exp(-depth_mm / OPAQUE_MM), 0.85 + 0.3 * np.exp(-depth_mm / 40))
    if len(evidence.airways):
        lay(RGB["airways", "lumen"], *view.surface(evidence.airways, 0, 0.9))
    return np.clip(picture, 0, 255).astype(np.uint8)


class _View:
    def __init__(self, framed: Points) -> None:
        turn, tip = np.radians([TURN_DEGREES, TIP_DEGREES])
        # From z, y and x to across, down and away.
        across = np.array([0, np.sin(turn), np.cos(turn)])
        away = np.array([-np.sin(tip), np.cos(tip) * np.cos(turn), -np.cos(tip) * np.sin(turn)])
        down = np.array([-np.cos(tip), -np.sin(tip) * np.cos(turn), np.sin(tip) * np.sin(turn)])
        self._axes = np.column_stack([across, down, away]).astype(np.float32)
        seen = framed[:, :3] @ self._axes
        self._centre = (seen.min(axis=0) + seen.max(axis=0)) / 2
        self._pixel_mm = float(np.ptp(seen[:, :2], axis=0).max() + 20) / SIZE

    def _project(self, points: Points) -> tuple[Plane, Plane]:
        """Each point's place in the picture, and its distance."""
        seen = points[:, :3] @ self._axes - self._centre
        return np.clip(seen[:, :2] / self._pixel_mm + SIZE / 2, 0, SIZE - 1), seen[:, 2]

    def _blurred(self, plane: Plane, sigma_mm: float) -> Plane:
        return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma_mm / self._pixel_mm), np.float32)

    def thickness_mm(self, points: Points, blur_mm: float) -> Plane:
        x, y = self._project(points)[0].round().astype(np.intp).T
        ml = np.bincount(y * SIZE + x, points[:, 3], SIZE * SIZE).reshape(SIZE, SIZE).astype(np.float32)
        return self._blurred(ml, blur_mm) * np.float32(1000 / self._pixel_mm**2)

    def surface(self, points: Points, spacing_mm: float, blur_mm: float) -> tuple[Plane, Plane]:
        """How much of each pixel a solid covers, and how brightly it is lit there."""
        places, away = self._project(points)
        x, y = places.round().astype(np.intp).T
        nearest = np.full(SIZE * SIZE, FAR)
        np.minimum.at(nearest, y * SIZE + x, away)
        # Points lie as far apart as the pixels or slices that they come from.
        gap_mm = max(spacing_mm, float(np.median(np.diff(np.unique(points[:, 0]), prepend=points[:, 0].min()))))
        reach = [int(size / self._pixel_mm) + 2 for size in (gap_mm, max(spacing_mm, 0.8))]
        nearest = np.asarray(cv2.erode(nearest.reshape(SIZE, SIZE), np.ones(reach, np.uint8)))
        covered = (nearest < FAR).astype(np.float32)
        blur_mm = max(blur_mm, gap_mm / 2.5)
        weight = self._blurred(covered, blur_mm)
        depth = self._blurred(nearest * covered, blur_mm) / np.maximum(weight, 1e-3) - 6 * blur_mm * weight
        slope_y, slope_x = np.gradient(depth, self._pixel_mm)
        facing = (slope_x * LIGHT[0] + slope_y * LIGHT[1] + LIGHT[2]) / np.sqrt(slope_x**2 + slope_y**2 + 1)
        return self._blurred(covered, 0.4), 0.35 + 0.7 * np.maximum(facing, 0)
