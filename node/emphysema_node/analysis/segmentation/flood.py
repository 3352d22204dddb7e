"""A watershed: labels spread from their markers, and meet on the bright lines between them."""

import numpy as np

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.volume import Hu, Labels, Mask

LEVEL_HU = 16
LEVELS = 64


def flood(hu: Hu, markers: Labels, within: Mask, *, floor_hu: float) -> Labels:
    """Spread the markers through `within`. Below `floor_hu` the ground is flat, so floods meet halfway."""
    inner = (slice(1, -1),) * 3
    labels, open_ = np.pad(markers, 1), np.pad(within & (markers == 0), 1)
    _flood(np.pad(hu, 1).ravel(), labels.ravel(), open_.ravel(), labels.shape[1], labels.shape[2], int(floor_hu))
    return labels[inner].copy()


@kernel
def _flood(hu: Hu, labels: Labels, open_: Mask, height: int, width: int, floor_hu: int) -> None:
    steps = (1, -1, width, -width, height * width, -height * width)
    # One first-in, first-out queue for each level, all threaded through `following`.
    following = np.empty(len(hu), np.int32)
    first, last = np.full(LEVELS, -1), np.full(LEVELS, -1)

    def reach(voxel: int, label: int, lowest: int) -> None:
        open_[voxel], labels[voxel], following[voxel] = False, label, -1
        level = min(max((hu[voxel] - floor_hu) // LEVEL_HU, lowest), LEVELS - 1)
        if first[level] < 0:
            first[level] = voxel
        else:
            following[last[level]] = voxel
        last[level] = voxel

    shore = [(voxel, labels[voxel + step]) for voxel in np.flatnonzero(open_) for step in steps if labels[voxel + step]]
    for voxel, label in shore:
        if open_[voxel]:
            reach(int(voxel), label, 0)
    for level in range(LEVELS):
        while first[level] >= 0:
            voxel = first[level]
            first[level] = following[voxel]
            for step in steps:
                if open_[voxel + step]:
                    reach(voxel + step, labels[voxel], level)
