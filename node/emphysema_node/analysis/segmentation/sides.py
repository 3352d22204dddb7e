"""Markers for the right and the left lung, even where the two touch."""

from dataclasses import dataclass

import cv2
import numpy as np

from emphysema_node.analysis.segmentation.airways import Airways
from emphysema_node.analysis.segmentation.chest import Chest, lung_level
from emphysema_node.analysis.segmentation.morphology import FACES, Components, components, in_plane
from emphysema_node.analysis.verdicts import Refused
from emphysema_node.analysis.volume import LEFT, RIGHT, Indices, Labels, Mask, in_voxels

# Ever harsher ways to part the lungs: how far above the lung's own level a voxel is a junction line (HU),
# and how deep to erode what remains (mm).
PARTINGS = ((330, 1.5), (170, 2.5), (330, 5.0), (450, 9.0), (450, 14.0))
SMALLEST_CORE_ML = 15
# One lung that has herniated across the midline keeps more than this share on its own side.
OWN_SIDE_SHARE = 0.7


@dataclass(frozen=True)
class _Core:
    label: int
    fed_by: frozenset[int]
    left_share: float

    @property
    def straddles(self) -> bool:
        return len(self.fed_by) == 2 or max(self.left_share, 1 - self.left_share) < OWN_SIDE_SHARE

    @property
    def side(self) -> int:
        return min(self.fed_by) if len(self.fed_by) == 1 else LEFT if self.left_share > 0.5 else RIGHT


def side_markers(chest: Chest, air: Mask, airways: Airways, middle: float) -> Labels:
    """The cores of the lungs, each labelled by the bronchus that feeds it, or else by its side of the trachea."""
    coarse = chest.coarse
    probes = {side: _probes(chest, tree) for side, tree in airways.sides.items()}
    gentlest = None
    for junction_hu, depth_mm in PARTINGS:
        eroded = in_plane(cv2.MORPH_ERODE, air & (coarse.hu < chest.lung_hu + junction_hu), depth_mm, coarse.spacing_mm)
        parts = components(eroded, coarse.spacing_mm)
        cores = _cores(chest, parts, probes, middle)
        gentlest = gentlest or (parts, cores)
        if cores and not any(core.straddles for core in cores):
            return _painted(parts, cores)
    assert gentlest is not None
    parts, cores = gentlest
    if not cores:
        raise Refused("no_lungs", "No lungs were found: too little aerated tissue. Send a series of the whole chest.")
    if any(core.straddles and len(core.fed_by) != 1 for core in cores):
        raise Refused("lungs_not_parted", "The right and left lung cannot be told apart. Check the images by eye.")
    return _painted(parts, cores)


def _probes(chest: Chest, tree: Indices) -> Indices:
    """Coarse voxels around the far ends of one side's tree, where only that side's lung can be."""
    ends = np.column_stack(chest.coarse.locate(tree[-len(tree) // 6 :]))
    around = ends[:, None] + FACES * in_voxels(8, chest.coarse.spacing_mm)
    return np.asarray(np.clip(around.reshape(-1, 3), 0, np.subtract(chest.air.shape, 1)))


def _cores(chest: Chest, parts: Components, probes: dict[int, Indices], middle: float) -> list[_Core]:
    hits = {side: parts.labels[tuple(voxels.T)] for side, voxels in probes.items()}
    cores: list[_Core] = []
    lowest = 0.0
    for label in parts.largest_first(SMALLEST_CORE_ML):
        box = parts.box(label)
        part = parts.labels[box] == label
        # The stump of a removed lung's bronchus lies near the other lung, but touches it with few probes.
        fed_by = frozenset(
            side
            for side, found in hits.items()
            if np.count_nonzero(found == label) > max(0.3 * np.count_nonzero(found), 0.08 * len(found))
        )
        if not fed_by and (
            box[0].stop < lowest or lung_level(chest.coarse.hu[box], part, chest.coarse.spacing_mm) is None
        ):
            continue
        if not cores:
            # What no bronchus feeds must reach into the upper half of the largest lung. Bowel does not.
            lowest = (box[0].start + box[0].stop) / 2
        columns = np.count_nonzero(part[::2], axis=(0, 1))
        cores.append(_Core(label, fed_by, columns[np.arange(box[2].start, box[2].stop) > middle].sum() / columns.sum()))
    return cores


def _painted(parts: Components, cores: list[_Core]) -> Labels:
    markers = np.zeros(parts.labels.shape, np.uint8)
    for core in cores:
        box = parts.box(core.label)
        np.putmask(markers[box], parts.labels[box] == core.label, core.side)
    return markers
