"""Bronchi on thick slices, which average away a bronchus's roof and floor but leave its sides as a closed ring."""

import cv2
import numpy as np

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.volume import Hu, Mask

# The brightness of a ring's faintest part. Only levels clear of the parenchyma's are tried.
LEVELS_HU = range(-780, -300, 50)
ABOVE_LUNG_HU = 70
# A ring stands this far above its darkest voxel, which is mostly air.
DEPTH_HU = 200
DARKEST_HU = -620
# From a segmental bronchus to a main one that lies level.
AREA_MM2 = (5, 700)
WIDEST_MM = 18
# Its area over that of the ellipse with the same moments. Lung between vessels is ragged, and scores less.
LEAST_OVAL = 0.82


def ringed(hu: Hu, pixel_mm: tuple[float, float], lung_hu: float) -> Mask:
    """What lies inside small, oval rings."""
    levels_hu = [level for level in LEVELS_HU if level >= lung_hu + ABOVE_LUNG_HU]

    def inside(plane: Hu) -> Mask:
        found = np.zeros(plane.shape, bool)
        for level in levels_hu:
            _, labels, stats, _ = cv2.connectedComponentsWithStats((plane < level).view(np.uint8), connectivity=4)
            # What reaches the border is not closed.
            stats[np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]] = 0
            area_mm2 = stats[:, cv2.CC_STAT_AREA] * pixel_mm[0] * pixel_mm[1]
            for label in np.flatnonzero((area_mm2 >= AREA_MM2[0]) & (area_mm2 <= AREA_MM2[1])):
                x, y, width, height = stats[label, :4]
                box = slice(y, y + height), slice(x, x + width)
                part = labels[box] == label
                if plane[box][part].min() < min(level - DEPTH_HU, DARKEST_HU) and _is_oval(part, pixel_mm):
                    found[box] |= part
        return found

    return np.stack(in_parallel(inside, hu))


def _is_oval(part: Mask, pixel_mm: tuple[float, float]) -> bool:
    spread = np.cov(np.nonzero(part), bias=True) + np.eye(2) / 12
    short_mm, long_mm = 4 * np.sqrt(np.linalg.eigvalsh(spread * np.outer(pixel_mm, pixel_mm)))
    area_mm2 = part.sum() * pixel_mm[0] * pixel_mm[1]
    return bool(short_mm <= WIDEST_MM and area_mm2 >= LEAST_OVAL * np.pi / 4 * short_mm * long_mm)
