"""Finding the trachea: a long, round column of air between the lungs."""

import cv2
import numpy as np

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.segmentation.chest import Chest
from emphysema_node.analysis.segmentation.morphology import Components, components
from emphysema_node.analysis.volume import Hu, Indices, Mask, Spacing

# Dark enough that a thin wall against the lung still closes the ring.
LUMEN_HU = -650
# From the bore of a tracheal tube to tracheomegaly.
SECTION_MM2 = (30, 1100)
WIDEST_MM = 45
SHORTEST_MM = 15
# The trachea lies above this share of the chest's height.
LOWEST_SHARE = 0.4
# How far from the middle of the chest a candidate's score falls to 0.6. A shifted mediastinum stays within reach.
OFF_CENTRE_MM = 45


def trachea_seeds(chest: Chest) -> list[Indices]:
    """The (n, 3) source voxels of one cross-section of each likely trachea, likeliest first."""
    tubes, scores = _tubes(chest)
    high = [label for label in scores if tubes.centres[label, 0] > LOWEST_SHARE * len(chest.air)]
    return [_section(chest, tubes.labels == label) for label in high[:3]]


def has_tube_below(chest: Chest) -> bool:
    """Whether the likeliest trachea lies at the foot end, as when head and feet were swapped at the console."""
    tubes, scores = _tubes(chest)
    return any(tubes.centres[label, 0] <= LOWEST_SHARE * len(chest.air) for label in list(scores)[:1])


def _tubes(chest: Chest) -> tuple[Components, dict[int, float]]:
    """The columns of air, and the scores of the long ones, best first."""
    coarse = chest.coarse
    spacing_mm = coarse.spacing_mm
    rings = np.stack(in_parallel(lambda z: _rings(coarse.hu[z], chest.air[z], spacing_mm), range(len(chest.air))))
    tubes = components(rings, spacing_mm)
    width = rings.shape[2]
    scores = {}
    for label in tubes.largest_first(0.5):
        x = tubes.centres[label, 2]
        span = tubes.box(label)[0]
        length_mm = (span.stop - span.start) * spacing_mm[0]
        if length_mm >= SHORTEST_MM:
            central = np.exp(-0.5 * ((x - width / 2) * spacing_mm[2] / OFF_CENTRE_MM) ** 2)
            scores[label] = tubes.volume_ml[label] * length_mm * central
    return tubes, dict(sorted(scores.items(), key=lambda pair: -pair[1]))


def _rings(plane: Hu, air: Mask, spacing_mm: Spacing) -> Mask:
    dark = air & (plane < LUMEN_HU)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(dark.view(np.uint8), connectivity=4)
    width_mm, height_mm = stats[:, cv2.CC_STAT_WIDTH] * spacing_mm[2], stats[:, cv2.CC_STAT_HEIGHT] * spacing_mm[1]
    area_mm2 = stats[:, cv2.CC_STAT_AREA] * spacing_mm[1] * spacing_mm[2]
    holds_air = (
        np.bincount(labels[dark & (plane < -880)].astype(np.intp), minlength=count) > 0.2 * stats[:, cv2.CC_STAT_AREA]
    )
    compact = (area_mm2 > 0.4 * width_mm * height_mm) & (np.maximum(width_mm, height_mm) < WIDEST_MM)
    return np.asarray(((area_mm2 > SECTION_MM2[0]) & (area_mm2 < SECTION_MM2[1]) & compact & holds_air).take(labels))


def _section(chest: Chest, tube: Mask) -> Indices:
    """The tube's cross-section at the height that halves its volume."""
    coarse = chest.coarse
    below = np.cumsum(tube.sum(axis=(1, 2))[coarse.of_slice])
    z = int(np.searchsorted(below, below[-1] / 2))
    section = tube[coarse.of_slice[z]].repeat(coarse.factor[0], axis=0).repeat(coarse.factor[1], axis=1)
    rows, columns = np.nonzero(section)
    return np.column_stack([np.full(len(rows), z), rows, columns])
