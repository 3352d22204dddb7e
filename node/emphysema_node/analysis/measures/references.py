"""The two substances in every chest whose HU are known: air in the trachea and blood in the heart."""

from dataclasses import dataclass

import cv2
import numpy as np

from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.segmentation.morphology import in_plane, smoothed
from emphysema_node.analysis.volume import Hu, Mask

# The wall's blur and a sharp kernel's overshoot reach this far into the lumen.
WALL_CLEARANCE_MM = 2.5
FEWEST_AIR_VOXELS = 300
# The heart and great arteries, relative to the lower end of the trachea.
HEART_BELOW_MM = (15, 85)
HEART_IN_FRONT_MM = (5, 55)
HEART_ASIDE_MM = 40


@dataclass(frozen=True)
class References:
    """`air` marks the middle of the trachea in `around_trachea`. A value is None where its substance was not found."""

    around_trachea: Hu
    air: Mask
    air_hu: float | None
    blood_hu: float | None


def find_references(anatomy: Anatomy) -> References:
    volume, trachea = anatomy.chest.volume, anatomy.trachea
    if not len(trachea):
        return References(np.empty((0, 0, 0), np.int16), np.empty((0, 0, 0), bool), None, None)
    low, high = np.maximum(trachea.min(axis=0) - (0, 1, 1), 0), trachea.max(axis=0) + np.array([1, 2, 2])
    around = volume.hu[tuple(map(slice, low, high, strict=True))]
    lumen = np.zeros(around.shape, bool)
    lumen[tuple((trachea - low).T)] = True
    air = in_plane(cv2.MORPH_ERODE, lumen, WALL_CLEARANCE_MM, volume.grid.pixel_mm)
    # On thick slices a slanting wall also shows from above and below.
    air[1:] &= lumen[:-1]
    air[:-1] &= lumen[1:]
    air_hu = float(np.median(around[air])) if air.sum() >= FEWEST_AIR_VOXELS else None
    return References(around, air, air_hu, _blood_hu(anatomy))


def _blood_hu(anatomy: Anatomy) -> float | None:
    coarse = anatomy.chest.coarse
    z, y, x = coarse.locate(anatomy.trachea)
    end = np.array([z.min(), y[z == z.min()].mean(), x[z == z.min()].mean()])
    reach_mm = np.array(
        [np.negative(HEART_BELOW_MM[::-1]), np.negative(HEART_IN_FRONT_MM[::-1]), (-HEART_ASIDE_MM, HEART_ASIDE_MM)]
    )
    bounds = np.maximum(end[:, None] + reach_mm / np.array(coarse.spacing_mm)[:, None], 0).astype(int)
    heart = coarse.hu[tuple(slice(*pair) for pair in bounds)]
    if not heart.size:
        return None
    calm = smoothed(heart, 2.5, coarse.spacing_mm)
    solid = calm[in_plane(cv2.MORPH_ERODE, calm > -250, 4, coarse.spacing_mm)]
    # Fat and muscle lie below blood, and a bright vein or calcium above it.
    return float(np.percentile(solid, 70)) if solid.size > 200 else None
