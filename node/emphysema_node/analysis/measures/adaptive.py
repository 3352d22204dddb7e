"""The adaptive threshold, from the trachea's air to a mask. It works on the image as scanned."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from emphysema_node.analysis.measures import excess
from emphysema_node.analysis.measures.density import BINS_HU, Histogram
from emphysema_node.analysis.measures.gamma_mixture import Mixture, equal_error_hu, fit_air, fit_lung
from emphysema_node.analysis.measures.references import References
from emphysema_node.analysis.measures.regions import Region
from emphysema_node.analysis.method import THIN_THRESHOLD_HU
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.verdicts import Unmeasurable
from emphysema_node.analysis.volume import Floats, Hu, Labels, Mask

# Streaks leave a few wild values. This share at the dark end is censored with the floor, so that it does not set δ.
WILD_SHARE = 1e-4
# Mucus or the wall of a tube lies more than this many robust deviations above the air.
FOREIGN_DEVIATIONS = 8
WORST_DISTANCE = 0.1
# Beyond this error, air and tissue overlap too far for any threshold to part them.
WORST_ERROR = 0.35


@dataclass(frozen=True)
class Threshold:
    threshold_hu: float
    error_percent: float
    air_missed_percent: float
    tissue_flagged_percent: float
    air_missed_at_950_percent: float
    tissue_flagged_at_950_percent: float
    air_weight_percent: float
    air_fit_distance: float
    lung_fit_distance: float
    air: Mixture
    lung: Mixture
    # The trachea's share at each of `BINS_HU`.
    air_shares: Floats


@dataclass(frozen=True)
class Adaptive:
    threshold: Threshold
    mask: Mask
    exceeds_normal: dict[str, bool]


def adapt(
    anatomy: Anatomy, lobes: Labels, references: References, lungs: Histogram, regions: Collection[Region]
) -> Adaptive:
    """Raises `Unmeasurable`."""
    if references.air_hu is None:
        raise Unmeasurable("too little of the trachea was found to sample its air")
    found = fit_threshold(references.around_trachea[references.air], lungs)
    volume = anatomy.chest.volume
    spacing_mm = volume.grid.spacing_mm
    whole_hu, share = math.ceil(found.threshold_hu), found.tissue_flagged_percent / 100
    # Scatter shifts each slice's air by its own amount, which is not noise.
    sums = (references.around_trachea * references.air).sum(axis=(1, 2), keepdims=True)
    noise = references.around_trachea - sums / np.maximum(references.air.sum(axis=(1, 2), keepdims=True), 1)
    inflation = excess.voxels_per_sample(noise, references.air, spacing_mm)
    cells = excess.count_cells(volume.hu, anatomy.lungs, lobes, whole_hu, spacing_mm)
    return Adaptive(
        found,
        excess.excess_mask(volume.hu, anatomy.lungs, whole_hu, cells, share, inflation),
        {r.name: excess.region_exceeds(cells, r.channels, r.slices, share, inflation, len(regions)) for r in regions},
    )


def fit_threshold(air_hu: Hu, lungs: Histogram) -> Threshold:
    """Raises `Unmeasurable`."""
    median, upper = np.percentile(air_hu, [50, 84])
    pure = air_hu[air_hu <= median + FOREIGN_DEVIATIONS * max(upper - median, 1)]
    air_counts = np.bincount(np.maximum(pure - BINS_HU[0], 0), minlength=len(BINS_HU)).astype(float)
    air_bins = _censored(air_counts)
    lung_bins = _censored(lungs.ml)
    air = fit_air(*air_bins, highest_shift_hu=lung_bins[0][0] - 1)
    lung = fit_lung(*lung_bins, air)
    air_distance, lung_distance = air.distance(*air_bins), lung.distance(*lung_bins)
    if not max(air_distance, lung_distance) <= WORST_DISTANCE:
        raise Unmeasurable(
            f"the model does not fit (distance {air_distance:.2f} for air, {lung_distance:.2f} for lung)"
        )
    tissue = lung.without_air()
    threshold_hu = equal_error_hu(air, tissue)
    if (error := float(tissue.below(threshold_hu))) > WORST_ERROR:
        raise Unmeasurable(f"air and lung overlap too much: the best threshold errs by {100 * error:.0f}%")

    def errors(hu: float) -> tuple[float, float]:
        """As whole values fall: those below `hu` lie under its ceiling less a half."""
        edge = math.ceil(hu) - 0.5
        return 100 * (1 - float(air.below(edge))), 100 * float(tissue.below(edge))

    return Threshold(
        threshold_hu,
        100 * error,
        *errors(threshold_hu),
        *errors(THIN_THRESHOLD_HU),
        100 * float(lung.weights[0]),
        air_distance,
        lung_distance,
        air,
        lung,
        air_counts / air_counts.sum(),
    )


def _censored(counts: Floats) -> tuple[Floats, Floats]:
    """The occupied range of a histogram over `BINS_HU`, with its wildest dark values gathered in the first bin."""
    below = counts.cumsum()
    first, last = np.searchsorted(below, WILD_SHARE * below[-1]), np.flatnonzero(counts)[-1]
    return BINS_HU[first : last + 1].astype(float), np.concatenate([[below[first]], counts[first + 1 : last + 1]])
