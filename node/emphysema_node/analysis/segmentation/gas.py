"""Telling gas in the stomach, bowel and oesophagus from emphysema.

Thick slices blur the diaphragm until gas and lung join. But blur only spreads a wall's tissue: summed along a ray,
it is still there. Gas has millimetres of tissue on every side; a bulla has a film, or nothing, toward its lung.
"""

import cv2
import numpy as np

from emphysema_node.analysis.segmentation.chest import Chest
from emphysema_node.analysis.segmentation.morphology import FACES, components, in_plane, smoothed
from emphysema_node.analysis.volume import AIR_HU, Indices, Mask

SMALLEST_POCKET_ML = 0.15
# The diaphragm and a gut wall together are thicker than this; a bulla's wall is under 1 mm.
THINNEST_WALL_MM = 1.6
RAY_MM = 12
WALLED_SHARE = 0.85
# In the upper chest only the oesophagus holds gas: a pocket that is larger, or off the midline, is a bulla.
LARGEST_HIGH_POCKET_ML = 80
MEDIASTINUM_MM = 22
RAYS = 400


def gas_pockets(chest: Chest, air: Mask, middle: float) -> Mask:
    """The dark middles of the pockets in `air` that are walled off from the lung. `middle` is the trachea's column."""
    hu, spacing_mm = chest.coarse.hu, chest.coarse.spacing_mm
    level_hu = max(AIR_HU + 0.55 * (chest.lung_hu - AIR_HU), -950)
    dark = in_plane(cv2.MORPH_OPEN, air & (smoothed(hu, 1.2, spacing_mm) < level_hu), 1.5, spacing_mm)
    pockets = components(dark, spacing_mm)
    gas = []
    for label in pockets.largest_first(SMALLEST_POCKET_ML):
        box = pockets.box(label)
        aside = abs(pockets.centres[label, 2] - middle) * spacing_mm[2] > MEDIASTINUM_MM
        if box[0].stop > 0.6 * len(hu) and (aside or pockets.volume_ml[label] > LARGEST_HIGH_POCKET_ML):
            continue
        if _walled_share(chest, pockets.labels[box] == label, np.array([axis.start for axis in box])) > WALLED_SHARE:
            gas.append(label)
    return pockets.mask(gas)


def _walled_share(chest: Chest, pocket: Mask, corner: Indices) -> float:
    """The share of the pocket's outline, seen from its sides and from above, that has a wall behind it."""
    hu, spacing_mm = chest.coarse.hu, np.array(chest.coarse.spacing_mm)
    walled = seen = 0.0
    for way in FACES[FACES[:, 0] >= 0]:
        axis = int(np.abs(way).argmax())
        outermost = np.flip(pocket, axis).argmax(axis) if way[axis] > 0 else pocket.argmax(axis)
        starts = np.argwhere(pocket.any(axis))
        area_mm2 = len(starts) * spacing_mm.prod() / spacing_mm[axis]
        starts = starts[:: len(starts) // RAYS + 1]
        along = outermost[tuple(starts.T)]
        starts = np.insert(starts, axis, pocket.shape[axis] - 1 - along if way[axis] > 0 else along, axis=1) + corner
        steps = np.arange(1, max(round(RAY_MM / spacing_mm[axis]), 2) + 1)
        rays = np.clip(starts[:, None] + steps[:, None] * way, 0, np.subtract(hu.shape, 1))
        excess = np.maximum(hu[rays[..., 0], rays[..., 1], rays[..., 2]] - chest.lung_hu, 0)
        tissue_mm = excess.sum(axis=1) * spacing_mm[axis] / -chest.lung_hu
        walled += area_mm2 * np.mean(tissue_mm > THINNEST_WALL_MM)
        seen += area_mm2
    return walled / seen
