"""All masks of one chest."""

from dataclasses import dataclass

import numpy as np

from emphysema_node.analysis.cores import beside, in_parallel
from emphysema_node.analysis.segmentation.airways import Airways, grow_airways, lumen_mask
from emphysema_node.analysis.segmentation.branches import Branch, tree_of
from emphysema_node.analysis.segmentation.chest import Chest, find_chest
from emphysema_node.analysis.segmentation.corrected import corrected_lungs
from emphysema_node.analysis.segmentation.diaphragm import Dome, find_dome, paint_dome
from emphysema_node.analysis.segmentation.lungs import coarse_lungs, outline_lungs
from emphysema_node.analysis.segmentation.morphology import smoothed
from emphysema_node.analysis.segmentation.tracking import track
from emphysema_node.analysis.volume import SIDES, Floats, Hu, Indices, Labels, Mask, Volume

# Takes the worst noise off a sharp kernel and leaves a 1 mm airway wall standing.
OUTLINE_BLUR_MM = 0.45
# The airway mask ends this far above the lungs, so that its volume does not depend on how much neck was scanned.
ABOVE_APEX_MM = 20


@dataclass(frozen=True)
class Anatomy:
    """Masks on the grid of `chest.volume`. Labels are `RIGHT` and `LEFT`. `smooth` is the image, slightly blurred.

    `sections_mm2` holds each lung's area in every slice; a lung that is absent has no entry there or in `domes`.
    """

    chest: Chest
    smooth: Hu
    lungs: Labels
    coarse_lungs: Labels
    sections_mm2: dict[int, Floats]
    airways: Mask
    trachea: Indices
    has_carina: bool
    diaphragm: Labels
    domes: dict[int, Dome]
    tree: Branch | None

    @property
    def ends_inside(self) -> bool:
        """Whether there is a slice without lung at each end."""
        return not any(sections[0] or sections[-1] for sections in self.sections_mm2.values())

    @property
    def span_mm(self) -> tuple[float, float]:
        """The positions of the lowest and the highest slice with lung."""
        z_mm = self.chest.volume.grid.z_mm[np.any(list(self.sections_mm2.values()), axis=0)]
        return float(z_mm[0]), float(z_mm[-1])


def segment(volume: Volume, corrected: Labels | None = None) -> Anatomy:
    """Raises `Refused` where there is nothing to segment. `check_masks` says whether the masks can be trusted."""
    return segment_chest(find_chest(volume, corrected), corrected)


def segment_chest(chest: Chest, corrected: Labels | None) -> Anatomy:
    grid = chest.volume.grid
    smooth = smoothed(chest.volume.hu, OUTLINE_BLUR_MM, grid.pixel_mm)
    tree = grow_airways(chest, smooth)
    parted = beside(lambda: coarse_lungs(chest, tree))
    airways = lumen_mask(tree, smooth, grid.spacing_mm)
    airways[tuple(track(smooth, grid, tree.limbs, chest.lung_hu).T)] = True
    coarse, not_lung = parted.result()

    beyond = np.searchsorted(grid.z_mm, chest.coarse.z_mm[coarse.any(axis=(1, 2))][-1] + ABOVE_APEX_MM)
    airways[beyond:] = False
    trunk = [node for node in tree.trunk if node.centre_mm[0] <= grid.z_mm[beyond - 1]]
    branches = beside(lambda: tree_of(trunk, tree.limbs, at_carina=_feeds_both(chest, tree, coarse)) if trunk else None)
    lungs = outline_lungs(chest, coarse, not_lung, smooth, airways)
    if corrected is not None:
        lungs = corrected_lungs(chest, corrected, lungs, airways)
        coarse = chest.coarse.sampled(lungs)

    counts = np.array(in_parallel(lambda plane: [np.count_nonzero(plane == side) for side in SIDES.values()], lungs))
    sections = {side: n * np.prod(grid.pixel_mm) for side, n in zip(SIDES.values(), counts.T, strict=True) if n.any()}
    found = in_parallel(lambda side: find_dome(chest, coarse == side), sections)
    domes = {side: dome for side, dome in zip(sections, found, strict=True) if dome}
    diaphragm = np.zeros(lungs.shape, np.uint8)
    for side, dome in domes.items():
        paint_dome(chest, dome, lungs, side, diaphragm)
    trachea = tree.trachea[tree.trachea[:, 0] < beyond]
    return Anatomy(
        chest, smooth, lungs, coarse, sections, airways, trachea, bool(tree.sides), diaphragm, domes, branches.result()
    )


def _feeds_both(chest: Chest, tree: Airways, coarse: Labels) -> bool:
    """Whether the tree's two limbs lie either side of the middle between two lungs."""
    columns = [np.nonzero(coarse[::4, ::4] == side)[2] for side in SIDES.values()]
    if not tree.sides or not all(map(len, columns)):
        return False
    right, left = (tree.sides[side][:, 2].mean() / chest.coarse.factor[1] for side in SIDES.values())
    return bool(right < (columns[0].mean() + columns[1].mean()) / 2 < left)
