"""The lungs: found and parted on the coarse grid, then outlined on the source pixels."""

import cv2
import numpy as np

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.segmentation.airways import Airways
from emphysema_node.analysis.segmentation.chest import Chest
from emphysema_node.analysis.segmentation.flood import flood
from emphysema_node.analysis.segmentation.gas import gas_pockets
from emphysema_node.analysis.segmentation.morphology import FACES, disc, in_plane
from emphysema_node.analysis.segmentation.sides import side_markers
from emphysema_node.analysis.volume import HIGHEST_LUNG_HU, LOWEST_HU, SIDES, Hu, Labels, Mask

# Vessels up to twice this wide are closed into the lung; the hilar ones are wider and stay out.
VESSEL_RADIUS_MM = 3.5
# A voxel on the border is lung if this share of it is: −350 HU beside lung at −880. A fixed level would take in more
# pleura as the lung fills and darkens, and its mass would seem to grow with the breath.
BORDER_SHARE = 0.424
WALL_HU = 40
_GAS = 3
# Added to a side's label where a coarse voxel is lung throughout, whatever its values.
_INTERIOR = 4


def coarse_lungs(chest: Chest, airways: Airways) -> tuple[Labels, Mask]:
    """Aerated lung by side on the coarse grid, and the air that is known not to be lung."""
    coarse = chest.coarse
    lumen = np.zeros(chest.air.shape, bool)
    lumen[coarse.locate(airways.lumen)] = True
    # The blurred rim of an airway is as dark as lung.
    bronchi = in_plane(cv2.MORPH_DILATE, lumen, 2.0, coarse.spacing_mm)
    bronchi[1:] |= lumen[:-1]
    bronchi[:-1] |= lumen[1:]
    air = chest.air & ~bronchi

    middle = airways.trachea[:, 2].mean() / coarse.factor[1] if len(airways.trachea) else air.shape[2] / 2
    gas = gas_pockets(chest, air, middle)
    markers = side_markers(chest, air & ~in_plane(cv2.MORPH_DILATE, gas, 4.0, coarse.spacing_mm), airways, middle)
    np.putmask(markers, gas, _GAS)
    labels = flood(coarse.hu, markers, air, floor_hu=chest.lung_hu + 40)
    gas = labels == _GAS
    np.putmask(labels, gas, 0)
    return labels, gas | bronchi


def outline_lungs(chest: Chest, labels: Labels, not_lung: Mask, smooth: Hu, airways: Mask) -> Labels:
    """The lungs on the source grid: small vessels in, airways and their walls out."""
    coarse = chest.coarse
    closing, step = disc(VESSEL_RADIUS_MM, coarse.spacing_mm), np.ones((3, 3), np.uint8)
    merged_slices = len(coarse.of_slice) > len(labels)

    def zones(z: int) -> Labels:
        near = labels[max(z - 1, 0) : z + 2] if merged_slices else labels[z : z + 1]
        zone = np.zeros(labels.shape[1:], np.uint8)
        for side in SIDES.values():
            if (reach := (near == side).any(axis=0)).any():
                own = labels[z] == side
                free = ~not_lung[z] & (labels[z] == 0) & (zone == 0)
                zone[own | (free & cv2.dilate(reach.view(np.uint8), step).view(bool))] = side
                closed = [cv2.morphologyEx((p == side).view(np.uint8), cv2.MORPH_CLOSE, closing) for p in near]
                inner = cv2.erode(np.bitwise_and.reduce(closed), disc(0, coarse.spacing_mm))
                zone[inner.view(bool)] = side + _INTERIOR
        return zone

    zone = in_parallel(zones, range(len(labels)))
    lungs = np.zeros(smooth.shape, np.uint8)
    hu, (fy, fx) = chest.volume.hu, coarse.factor
    cut_hu = round(WALL_HU + BORDER_SHARE * (chest.lung_hu - WALL_HU))
    in_parallel(
        lambda z: _outline(hu[z], smooth[z], zone[coarse.of_slice[z]], fy, fx, cut_hu, lungs[z]), range(len(lungs))
    )

    lumen = np.column_stack(np.unravel_index(np.flatnonzero(airways), airways.shape))
    for way in FACES:
        lungs[tuple(np.clip(lumen + way, 0, np.subtract(lungs.shape, 1)).T)] = 0
    lungs[tuple(lumen.T)] = 0
    return lungs


@kernel
def _outline(hu: Hu, smooth: Hu, zone: Labels, fy: int, fx: int, cut_hu: int, out: Labels) -> None:
    for y in range(out.shape[0]):
        for column in range(zone.shape[1]):
            code = zone[y // fy, column]
            if code:
                for x in range(column * fx, (column + 1) * fx):
                    if (code > _INTERIOR or smooth[y, x] < cut_hu) and LOWEST_HU <= hu[y, x] <= HIGHEST_LUNG_HU:
                        out[y, x] = code % _INTERIOR
