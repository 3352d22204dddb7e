"""Masks over cuts through the CT."""

from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.palette import RGB
from emphysema_node.analysis.volume import LEFT, RIGHT, Labels, Mask, bounding_box

if TYPE_CHECKING:
    from emphysema_node.analysis.segmentation.anatomy import Anatomy

Picture = NDArray[np.uint8]

CUT_PIXELS = 520
SHEET_PIXELS = 320
WINDOW_HU = (-1100, 200)


def cut(
    anatomy: Anatomy, axis: int, index: int, emphysema: Mask | None, lobes: Labels, size: int = CUT_PIXELS
) -> Labels:
    """One plane, upright and with square pixels, in layers: grey, lungs, airways, diaphragm, emphysema and lobes."""
    volume = anatomy.chest.volume
    edges_mm = volume.grid.edges_mm
    size_mm = np.delete([np.ptp(edges_mm), *np.multiply(volume.hu.shape[1:], volume.grid.pixel_mm)], axis)
    height, width = (size_mm * size / size_mm.max()).astype(int)
    # The step between slices may change along the stack, so rows are picked by their position.
    rows = np.interp(np.linspace(edges_mm[-1], edges_mm[0], height), volume.grid.z_mm, np.arange(len(volume.hu)))

    def layer(array: NDArray[np.generic]) -> Labels:
        plane, image = array[(slice(None),) * axis + (index,)], array is volume.hu
        plane = grey(plane) if image else plane.astype(np.uint8)
        y = rows if axis else np.linspace(0, len(plane) - 1, height)
        places = np.meshgrid(np.linspace(0, plane.shape[1] - 1, width, dtype=np.float32), y.astype(np.float32))
        return np.asarray(cv2.remap(plane, places[0], places[1], cv2.INTER_LINEAR if image else cv2.INTER_NEAREST))

    arrays = volume.hu, anatomy.lungs, anatomy.airways, anatomy.diaphragm, emphysema, lobes
    return np.stack([np.zeros((height, width), np.uint8) if array is None else layer(array) for array in arrays])


def grey(hu: NDArray[Any]) -> Labels:
    return np.asarray(np.interp(hu, WINDOW_HU, (0, 255)), np.uint8)


def outlined(layers: Labels, *, outlines: bool = True) -> Picture:
    image, lungs, airways, diaphragm, emphysema, lobes = layers
    picture = np.repeat(image[..., None], 3, axis=2)
    picture[emphysema > 0] = RGB["emphysema", "fixed"]
    if outlines:
        masks = [(("lobe", "border"), lobes == lobe) for lobe in np.unique(lobes) if lobe]
        masks += [(("right", "lung"), lungs == RIGHT), (("left", "lung"), lungs == LEFT)]
        for name, mask in [*masks, (("airways", "lumen"), airways > 0)]:
            found, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(picture, found, -1, RGB[name], 1 + (max(image.shape) == CUT_PIXELS))
        picture[cv2.dilate(diaphragm, np.ones((3, 3), np.uint8)) > 0] = RGB["right", "diaphragm"]
    return picture


def squared(picture: Picture) -> Picture:
    spare = max(picture.shape[:2]) - np.array(picture.shape[:2])
    return np.pad(picture, [*((extra // 2, extra - extra // 2) for extra in spare), (0, 0)])


def as_png(picture: Picture) -> bytes:
    return cv2.imencode(".png", picture[..., ::-1])[1].tobytes()


def three_planes(anatomy: Anatomy, lobes: Labels, title: str) -> Picture:
    """One row of tiles: two axial, two coronal and two sagittal, with the patient's right on the left."""
    z, y, x = bounding_box(anatomy.lungs.view(bool))
    places = [(0, z, 0.25), (0, z, 0.65), (1, y, 0.5), (1, y, 0.72), (2, x, 0.22), (2, x, 0.8)]
    cuts = (
        cut(anatomy, axis, int(s.start + share * (s.stop - s.start)), None, lobes, SHEET_PIXELS)
        for axis, s, share in places
    )
    row = np.hstack([cv2.resize(squared(outlined(each)), (SHEET_PIXELS,) * 2) for each in cuts]).astype(np.uint8)
    cv2.putText(row, title, (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
    return row
