"""Finding the chest: the air inside the body, and the box around the part of it that is lung."""

from dataclasses import dataclass

import cv2
import numpy as np

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.segmentation.coarse import Coarse, coarsen
from emphysema_node.analysis.segmentation.morphology import components, disc, in_plane
from emphysema_node.analysis.verdicts import Refused
from emphysema_node.analysis.volume import LOWEST_HU, Box, Hu, Labels, Mask, Spacing, Volume, bounding_box, in_voxels

# A little above halfway between lung and chest wall, so that a blurred pleura is cut about where it lies.
AERATED_HU = -350
# A collapsed adult lung still holds this much; sinuses and most bowel loops hold less.
SMALLEST_LUNG_ML = 150
# Trachea and oesophagus together stay below this cross-section, so anything wider is lung.
LUNG_SECTION_MM2 = 1200
# From that level up, the apex and then the trachea above it.
HEADROOM_MM = 50
# No pair of adult lungs fits in less.
NARROWEST_FIELD_MM = 190
# No pocket of gut gas is this large, so air that is, and is not quite empty, is destroyed lung.
LARGEST_GAS_ML = 1000


@dataclass(frozen=True)
class Chest:
    """The volume and its coarse copy, cropped to `box`. `air` is the aerated voxels of the coarse copy in the body."""

    volume: Volume
    box: Box
    coarse: Coarse
    air: Mask
    lung_hu: float
    # The first and last column of the reconstructed field, counted like those of `coarse`.
    field_columns: tuple[int, int]


def find_chest(volume: Volume, also: Labels | None = None) -> Chest:
    """The box takes in `also`. Raises `Refused` where there are no lungs, or the values are not HU."""
    coarse = coarsen(volume)
    _check_scale(coarse.hu)
    spacing_mm = coarse.spacing_mm
    air = np.stack(in_parallel(lambda plane: _air_in_body(plane, spacing_mm), coarse.hu))
    parts = components(air, spacing_mm)
    levels = {}
    for label in parts.largest_first(SMALLEST_LUNG_ML):
        box = parts.box(label)
        if (level := lung_level(coarse.hu[box], parts.labels[box] == label, spacing_mm)) is not None:
            levels[label] = level
    if not levels:
        raise Refused("no_lungs", "No lungs were found. Send a series that covers the whole chest.")

    lungs = parts.mask(list(levels))
    section_mm2 = np.array([np.count_nonzero(plane) for plane in lungs]) * spacing_mm[1] * spacing_mm[2]
    widest = int(section_mm2.argmax())
    field = np.flatnonzero((coarse.hu[widest] >= LOWEST_HU).any(axis=0))
    if (field_mm := len(field) * spacing_mm[2]) < NARROWEST_FIELD_MM:
        raise field_too_narrow(f"the images are only {field_mm:.0f} mm wide")
    top = widest + int(np.argmax(np.append(section_mm2[widest:], 0) < LUNG_SECTION_MM2))
    top = min(top + in_voxels(HEADROOM_MM, spacing_mm)[0], len(lungs))
    lungs[top:] = False
    if also is not None:
        ends = np.array([(axis.start, axis.stop - 1) for axis in bounding_box(also > 0)]).T
        corners = np.minimum(np.transpose(coarse.locate(ends)), np.subtract(lungs.shape, 1))
        lungs[tuple(corners.T)], top = True, max(top, int(corners[1, 0]) + 1)
    z, y, x = bounding_box(lungs, in_voxels(12, spacing_mm))
    # With one lung, the trachea may lie beside the box; the body's middle keeps it in.
    middle = int(np.median(np.nonzero(coarse.hu[widest] > AERATED_HU)[1]))
    reach = in_voxels(40, spacing_mm)[2]
    box = slice(z.start, top), y, slice(min(x.start, max(middle - reach, 0)), max(x.stop, middle + reach))
    cropped, source_box = coarse.crop((box[0], box[1], slice(box[2].start, min(box[2].stop, lungs.shape[2]))))
    columns = int(field[0]) - box[2].start, int(field[-1]) - box[2].start
    return Chest(volume.crop(source_box), source_box, cropped, air[box].copy(), next(iter(levels.values())), columns)


def lung_level(hu: Hu, part: Mask, spacing_mm: Spacing) -> float | None:
    """The median HU of a body of air, or None if it is plain gas: as dark as air, and crossed by no vessels."""
    every = max(len(hu) // 24, 1)
    closed = in_plane(cv2.MORPH_CLOSE, part[::every], 2, spacing_mm)
    inner = hu[::every][in_plane(cv2.MORPH_ERODE, closed, 6, spacing_mm)]
    if inner.size < 20:
        return None
    low, median, high = np.percentile(inner, [3, 50, 97])
    has_vessels = high - median > 60 + (median - low) and np.percentile(inner, 75) > -975
    large = np.count_nonzero(part) * np.prod(spacing_mm) / 1000 > LARGEST_GAS_ML and median > -988
    return float(median) if median > -935 or has_vessels or large else None


def _air_in_body(plane: Hu, spacing_mm: Spacing) -> Mask:
    """The pieces of air that lie mostly within the body's convex hull.

    Filling the body's holes would lose a lung that the edge of a small field of view opens to the outside.
    """
    tissue = (plane >= AERATED_HU).view(np.uint8)
    # The couch's shell, blankets and leads are too thin to survive this.
    solid = cv2.morphologyEx(tissue, cv2.MORPH_OPEN, disc(4, spacing_mm))
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    hull = np.zeros(plane.shape, np.uint8)
    if outlines:
        body = np.concatenate([line for line, area in zip(outlines, areas, strict=True) if area >= 0.05 * max(areas)])
        cv2.fillConvexPoly(hull, cv2.convexHull(body), (1,))
    air = (plane < AERATED_HU) & (plane >= LOWEST_HU)
    count, found = cv2.connectedComponents(air.view(np.uint8), connectivity=4)
    labels = np.asarray(found, np.intp)
    within = np.bincount(labels[air & hull.view(bool)], minlength=count)
    inside = within > 0.6 * np.bincount(labels[air], minlength=count)
    return np.asarray(inside.take(labels))


def _check_scale(hu: Hu) -> None:
    """Every chest image holds air, in the trachea if nowhere else."""
    sample = hu[:: max(len(hu) // 40, 1)]
    middle = sample[:, hu.shape[1] // 4 : -hu.shape[1] // 4, hu.shape[2] // 4 : -hu.shape[2] // 4]
    values = sample[sample >= LOWEST_HU]
    if not values.size or np.mean(middle < LOWEST_HU) > 0.2:
        raise not_hounsfield(f"much of the image lies below {LOWEST_HU}")
    darkest, dark = np.percentile(values, [0.1, 5])
    if darkest > -800 or dark < -1130:
        raise not_hounsfield(f"the darkest part of the image reads {dark:.0f}, where air would read -1000")


def field_too_narrow(evidence: str) -> Refused:
    return Refused("lungs_cut_off", f"The lungs are cut off: {evidence}. Reconstruct a wider field of view.")


def not_hounsfield(evidence: str) -> Refused:
    return Refused("not_hu", f"The values are not Hounsfield units: {evidence}. Check the rescale slope and intercept.")
