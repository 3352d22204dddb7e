"""Curved fissures for the generated chest, and the lobes that they bound."""

from collections.abc import Callable

import numpy as np

from emphysema_node.analysis.volume import Labels, Mask
from emphysema_node.phantom.scene import LUNGS, Coordinates, Scene, Truth

# A fissure is a fraction of a millimetre of tissue. Blurred, it is a ridge this high and wide.
CONTRAST_HU = 80
SIGMA_MM = 0.8


def above_oblique_mm(x: Coordinates, y: Coordinates, z: Coordinates) -> Coordinates:
    """It is bowed, and twisted like a propeller."""
    along, outward = 0.75 * (z - 20) + 0.66 * (y - 10), abs(x) - 72
    return np.asarray(0.66 * (z - 20) - 0.75 * (y - 10) + 5 * np.cos(along / 40) - 5 + 0.003 * along * outward)


def above_horizontal_mm(x: Coordinates, y: Coordinates, z: Coordinates) -> Coordinates:
    return np.asarray(z - 38 + 0.002 * ((x + 72) ** 2 + (y + 15) ** 2))


def paint_fissures(
    scene: Scene, present: Callable[[Coordinates, Coordinates, Coordinates], Mask] | None = None
) -> None:
    """`present` says where they can be seen; by default everywhere."""
    x, y, z = scene.coordinates()
    oblique, horizontal = above_oblique_mm(x, y, z), above_horizontal_mm(x, y, z)
    distance_mm = np.where((oblique > 0) & (x < 0), np.minimum(abs(oblique), abs(horizontal)), abs(oblique))
    near = np.isin(scene.truth, LUNGS) & (distance_mm < 5) & (present(x, y, z) if present else True)
    scene.hu[near] += CONTRAST_HU * np.exp(-0.5 * (distance_mm[near] * scene.scale / SIGMA_MM) ** 2)


def true_lobes(scene: Scene) -> Labels:
    """From 1, the right upper lobe, to 5, the left lower."""
    x, y, z = scene.coordinates()
    lower = above_oblique_mm(x, y, z) < 0
    right = np.where(lower, 3, np.where(above_horizontal_mm(x, y, z) < 0, 2, 1))
    return np.select([scene.truth == Truth.RIGHT_LUNG, scene.truth == Truth.LEFT_LUNG], [right, 4 + lower]).astype(
        np.uint8
    )
