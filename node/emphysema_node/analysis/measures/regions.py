"""The regions that are scored: both lungs, each lung, its thirds of equal volume, and its lobes."""

from dataclasses import dataclass

import numpy as np

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.measures.catalog import THIRDS
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.segmentation.lobes import LABELS, Lobes
from emphysema_node.analysis.volume import SIDES, Floats, Labels, Mask

# Voxels are counted once: by lobe where there are lobes, and otherwise by lung.
CHANNELS = len(SIDES) + len(LABELS)


@kernel
def channel(side: int, lobe: int) -> int:
    return lobe + 1 if lobe else side - 1


@dataclass(frozen=True)
class Region:
    """`shares` is, for each slice, how much of these lungs' voxels there belong to the region.

    The slice on which a third ends is shared with the next third, so thirds are equal at any slice thickness.
    """

    name: str
    sides: tuple[int, ...]
    shares: Floats
    lobe: int = 0

    @property
    def channels(self) -> list[int]:
        """Which of the counts that are kept for each of `CHANNELS` are its own."""
        owners = (*SIDES.values(), *(SIDES[name.partition("_")[0]] for name in LABELS))
        return [self.lobe + 1] if self.lobe else [n for n, side in enumerate(owners) if side in self.sides]

    def within(self, lungs: Labels, lobes: Labels) -> Mask:
        """Its voxels, in slices that are its own."""
        return np.asarray(lobes == self.lobe if self.lobe else lungs > 0 if self.sides[1:] else lungs == self.sides[0])

    @property
    def slices(self) -> slice:
        """For measures that cannot share a slice: those that mostly belong to the region."""
        mostly = np.flatnonzero(self.shares >= min(0.5, self.shares.max()))
        return slice(int(mostly[0]), int(mostly[-1]) + 1)


def find_regions(anatomy: Anatomy, lobes: Lobes) -> dict[str, Region]:
    """The regions of the lungs that are there."""
    sections = anatomy.sections_mm2
    regions = [Region("both", tuple(sections), (np.sum(list(sections.values()), axis=0) > 0).astype(float))]
    for name, side in SIDES.items():
        if side in sections:
            volume = sections[side] * anatomy.chest.volume.grid.voxel_ml
            regions.append(Region(name, (side,), (volume > 0).astype(float)))
            below = 3 * np.concatenate([[0], np.cumsum(volume)]) / volume.sum()
            for rank, third in enumerate(reversed(THIRDS)):
                shares = np.diff(np.clip(below, rank, rank + 1)) / np.maximum(np.diff(below), 1e-12)
                regions.append(Region(f"{name}_{third}_third", (side,), shares))
    for name in lobes.found:
        span = np.array([(plane == LABELS[name]).any() for plane in lobes.labels], float)
        regions.append(Region(name, (SIDES[name.partition("_")[0]],), span, LABELS[name]))
    return {region.name: region for region in regions}
