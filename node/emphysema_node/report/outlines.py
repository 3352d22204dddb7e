"""Mask outlines over the CT in three planes, for checking by eye."""

import cv2
import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.palette import RGB
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.volume import LEFT, RIGHT, Mask, bounding_box

Picture = NDArray[np.uint8]

TILE = 320
WINDOW_HU = (-1100, 200)


def three_planes(anatomy: Anatomy, title: str, emphysema: Mask | None = None) -> Picture:
    """One row of RGB tiles: two axial, two coronal and two sagittal, with the patient's right on the left."""
    z, y, x = bounding_box(anatomy.lungs.view(bool))
    cuts = [(0, z, 0.25), (0, z, 0.65), (1, y, 0.5), (1, y, 0.72), (2, x, 0.22), (2, x, 0.8)]
    tiles = [
        _tile(anatomy, emphysema, axis, int(span.start + share * (span.stop - span.start)))
        for axis, span, share in cuts
    ]
    row = np.hstack(tiles)
    cv2.putText(row, title, (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
    return row


def _tile(anatomy: Anatomy, emphysema: Mask | None, axis: int, index: int) -> Picture:
    volume = anatomy.chest.volume
    size_mm = np.delete(np.multiply(volume.hu.shape, volume.grid.spacing_mm), axis)
    height, width = (size_mm * TILE / size_mm.max()).astype(int)

    def cut(array: NDArray[np.generic]) -> Picture:
        plane = array[(slice(None),) * axis + (index,)]
        if array is volume.hu:
            plane = np.interp(plane.astype(float), WINDOW_HU, (0, 255))
        upright = (plane[::-1] if axis else plane).astype(np.uint8)
        blend = cv2.INTER_AREA if array is volume.hu else cv2.INTER_NEAREST_EXACT
        return np.asarray(cv2.resize(upright, (width, height), interpolation=blend))

    picture = np.repeat(cut(volume.hu)[..., None], 3, axis=2)
    if emphysema is not None:
        picture[cut(emphysema) > 0] = RGB["emphysema", "fixed"]
    lungs = cut(anatomy.lungs)
    masks = {
        ("right", "lung"): lungs == RIGHT,
        ("left", "lung"): lungs == LEFT,
        ("airways", "lumen"): cut(anatomy.airways) > 0,
    }
    for name, mask in masks.items():
        outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, RGB[name])
    picture[cv2.dilate(cut(anatomy.diaphragm), np.ones((2, 2), np.uint8)) > 0] = RGB["right", "diaphragm"]
    return np.pad(picture, ((0, TILE - height), (0, TILE - width), (0, 0)))
