"""Whether the masks show whole lungs and can be trusted."""

import cv2
import numpy as np

from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.segmentation.chest import field_too_narrow
from emphysema_node.analysis.segmentation.morphology import in_plane
from emphysema_node.analysis.segmentation.trachea import has_tube_below
from emphysema_node.analysis.verdicts import Caveat, Refused
from emphysema_node.analysis.volume import LOWEST_HU, RIGHT, SIDES

# Routine scans often cut 20 to 25 cm² of a posterior recess. Beyond this share of the lung's widest section, it is
# no longer a tip.
CLIPPED_TIP_SHARE = 0.3
SMALLEST_FACE_MM2 = 100
# Wider than any adult's, from a collapsed single lung to severe hyperinflation.
VOLUME_RANGE_ML = (500, 13_000)
HEIGHT_RANGE_MM = (80, 450)
MOST_AIRWAYS_ML = 350
# From the middle of one lung to well past the middle of the other.
OTHER_SIDE_MM = 150
SIDE_NAMES = {side: name for name, side in SIDES.items()}


def check_masks(anatomy: Anatomy) -> list[Caveat]:
    """Raises `Refused`, or returns what limits the masks."""
    _check_gaps(anatomy)
    caveats = _check_coverage(anatomy)
    _check_plausible(anatomy)
    if len(anatomy.sections_mm2) == 1:
        (side,) = anatomy.sections_mm2
        _check_other_side_shown(anatomy, side)
        message = (
            f"Only the {SIDE_NAMES[side]} lung is aerated. Scores for both lungs are its own; the other's are null."
        )
        caveats.append(Caveat("one_lung", message))
    if not anatomy.has_carina:
        message = "The airway tree was not followed past the carina, so large airways may be counted as lung."
        caveats.append(Caveat("airways_incomplete", message))
    return caveats


def _check_gaps(anatomy: Anatomy) -> None:
    volume = anatomy.chest.volume
    low, high = anatomy.span_mm
    inside = [gap for gap in volume.gaps if gap.high_mm >= low and gap.low_mm <= high]
    if inside:
        gap, more = inside[0], f" (and in {len(inside) - 1} more places)" if inside[1:] else ""
        raise Refused(
            "gap_in_lungs",
            f"In the lungs, between table positions {gap.low_mm:.1f} and {gap.high_mm:.1f} mm, {gap.cause}{more}. "
            "Send the whole series again.",
        )


def _check_coverage(anatomy: Anatomy) -> list[Caveat]:
    coarse = anatomy.chest.coarse
    step_mm, *pixel_mm = coarse.spacing_mm
    unseen = coarse.hu < LOWEST_HU
    edge = in_plane(cv2.MORPH_DILATE, unseen, 0, coarse.spacing_mm) if unseen.any() else unseen
    edge[:, [0, -1]] = edge[:, :, [0, -1]] = True
    at_edge = anatomy.coarse_lungs[edge]
    cuts = []
    for side, sections in anatomy.sections_mm2.items():
        faces = [("base", sections[0], sections.max()), ("apex", sections[-1], sections.max())]
        if (face_mm2 := np.count_nonzero(at_edge == side) * step_mm * np.mean(pixel_mm)) > SMALLEST_FACE_MM2:
            sagittal_mm2 = np.count_nonzero(anatomy.coarse_lungs == side, axis=(0, 1)).max() * step_mm * pixel_mm[0]
            faces.append(("side", face_mm2, max(sagittal_mm2, sections.max())))
        cuts += [(face / widest, face, side, end) for end, face, widest in faces if face > SMALLEST_FACE_MM2]
    if not cuts:
        return []
    share, _, side, end = max(cuts)
    if share >= CLIPPED_TIP_SHARE:
        remedy = "Reconstruct a wider field of view" if end == "side" else "Send a series that covers apex to base"
        raise Refused(
            "lungs_cut_off",
            f"The lungs are cut off: the scan ends in the {SIDE_NAMES[side]} lung on the way to its {end}, "
            f"through {min(100 * share, 100):.0f}% of its widest section. {remedy}.",
        )
    tips = ", ".join(f"{SIDE_NAMES[side]} {end} {face / 100:.0f} cm2" for _, face, side, end in cuts)
    return [Caveat("clipped_tip", f"The scan clips a tip of lung ({tips}). Volumes read slightly low.")]


def _check_other_side_shown(anatomy: Anatomy, side: int) -> None:
    """A lung is absent only if its place is in the picture."""
    centre = np.average(np.arange(anatomy.coarse_lungs.shape[2]), weights=anatomy.coarse_lungs.sum(axis=(0, 1)))
    edge = anatomy.chest.field_columns[side == RIGHT]
    if abs(edge - centre) * anatomy.chest.coarse.spacing_mm[2] < OTHER_SIDE_MM:
        raise field_too_narrow(f"the images show only the {SIDE_NAMES[side]} side of the chest")


def _check_plausible(anatomy: Anatomy) -> None:
    grid = anatomy.chest.volume.grid
    volume_ml = sum(sections @ grid.voxel_ml for sections in anatomy.sections_mm2.values()) / np.prod(grid.pixel_mm)
    height_mm = np.ptp(anatomy.span_mm)
    if not len(anatomy.trachea) and not anatomy.domes:
        raise Refused("no_lungs", "No lungs were found: the air in the body has no trachea and no diaphragm.")
    if not VOLUME_RANGE_ML[0] <= volume_ml <= VOLUME_RANGE_ML[1]:
        fault = f"the lungs would hold {volume_ml:.0f} mL"
    elif not HEIGHT_RANGE_MM[0] <= height_mm <= HEIGHT_RANGE_MM[1]:
        fault = f"the lungs would be {height_mm:.0f} mm tall"
    elif (airways_ml := grid.volume_ml(anatomy.airways)) > MOST_AIRWAYS_ML:
        fault = f"the airways would hold {airways_ml:.0f} mL"
    elif not anatomy.has_carina and has_tube_below(anatomy.chest):
        fault = "the trachea leaves the lungs toward the feet"
    else:
        return
    raise Refused(
        "implausible_masks",
        f"The masks are not those of an adult chest: {fault}. Check the spacing and the patient's position.",
    )
