"""The sponge model: a lung's mass is conserved as it fills, so (HU + 1000) × volume is constant (Keller 1.7)."""

from collections.abc import Sequence

import numpy as np

from emphysema_node.analysis.volume import AIR_HU

# The bins of the histograms in scores.json: fine where thresholds lie. The last one also takes all that is denser.
EDGES_HU = [*range(-1100, -700, 2), *range(-700, 1, 25)]
PARTS = 100_000
# From where normalization leaves too little of a share to count as mild, to where it surely is.
MOSTLY_LEFT = (0.3, 0.7)


def inflated_hu(hu: float, factor: float) -> float:
    """A density, after the volume is multiplied by `factor`."""
    return AIR_HU + (hu - AIR_HU) / factor


def gain_below_percent(
    edges_hu: Sequence[int], scored: Sequence[int], scanned: Sequence[int], threshold_hu: int, factor: float
) -> float:
    """How much the scored share below a threshold grows. A bin lies below its edge, and in no earlier bin.

    Where normalization leaves most of the share, what it filters is the lung's own texture. That fades as the lung
    fills, the filter eases with it, and the share moves as the unfiltered one does.
    """
    # Whole values below an edge lie under that edge less a half.
    cut_hu = threshold_hu - 0.5
    (after, before), (plain_after, plain_before) = (
        np.interp([inflated_hu(cut_hu, 1 / factor), cut_hu], np.subtract(edges_hu, 0.5), 100 * np.cumsum(parts) / PARTS)
        for parts in (scored, scanned)
    )
    plain = np.interp(before / max(plain_before, 1e-9), MOSTLY_LEFT, (0, 1))
    return float((1 - plain) * (after - before) + plain * (plain_after - plain_before))
