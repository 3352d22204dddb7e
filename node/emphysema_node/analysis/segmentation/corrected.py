"""A user's lung mask in place of ours."""

import numpy as np

from emphysema_node.analysis.segmentation.chest import Chest
from emphysema_node.analysis.segmentation.flood import flood
from emphysema_node.analysis.verdicts import Caveat, Refused
from emphysema_node.analysis.volume import HIGHEST_LUNG_HU, LEFT, LOWEST_HU, RIGHT, Labels, Mask

CORRECTED = Caveat("corrected_mask", "The lung mask was supplied by the user, not found by this software.")
# A mask with less of this in common with the aerated lung was drawn on another scan, or is flipped.
LEAST_DICE = 0.6
MOST_ON_OTHER_SIDE = 0.1


def corrected_lungs(chest: Chest, given: Labels, ours: Labels, airways: Mask) -> Labels:
    """`given` lies on the whole volume. Sides are told by where its labels lie, so any numbering will do."""
    hu = chest.volume.hu
    mask = given[chest.box] * ((hu >= LOWEST_HU) & (hu <= HIGHEST_LUNG_HU) & ~airways)
    shared = np.bincount((3 * mask + ours)[mask > 0], minlength=9).reshape(3, 3)[1:, 1:]
    if 2 * shared.sum() < LEAST_DICE * (np.count_nonzero(given) + np.count_nonzero(ours)):
        raise Refused("bad_mask", "The lung mask cannot be used: it does not lie on the lungs of this series.")
    if shared.min(axis=1).sum() <= MOST_ON_OTHER_SIDE * shared.sum():
        sides = [RIGHT if on_right >= on_left else LEFT for on_right, on_left in shared]
        return np.array([0, *sides], np.uint8)[mask]
    # One label covers both lungs: what it adds to ours goes to the nearer side.
    return flood(np.zeros_like(hu), ours * (mask > 0), mask > 0, floor_hu=0)
