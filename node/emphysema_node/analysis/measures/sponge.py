"""The sponge model: a lung's mass is conserved as it fills, so (HU + 1000) × volume is constant (Keller 1.7)."""

from collections.abc import Sequence

import numpy as np

from emphysema_node.analysis.volume import AIR_HU

# The bins of the histograms in scores.json: fine where thresholds lie. The last one also takes all that is denser.
EDGES_HU = [*range(-1100, -700, 2), *range(-700, 1, 25)]
PARTS = 100_000


def inflated_hu(hu: float, factor: float) -> float:
    """A density, after the volume is multiplied by `factor`."""
    return AIR_HU + (hu - AIR_HU) / factor


def gain_below_percent(edges_hu: Sequence[int], parts: Sequence[int], threshold_hu: int, factor: float) -> float:
    """How much the share below a threshold grows. `parts[i]` lies below `edges_hu[i]` and in no earlier bin."""
    below = 100 * np.cumsum(parts) / sum(parts)
    # Whole values below an edge lie under that edge less a half.
    cut_hu = threshold_hu - 0.5
    after, before = np.interp([inflated_hu(cut_hu, 1 / factor), cut_hu], np.subtract(edges_hu, 0.5), below)
    return float(after - before)
