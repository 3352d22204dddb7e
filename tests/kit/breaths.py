"""Simulated repeat scans: the same lungs at another depth of breath, or with tissue lost."""

from dataclasses import replace

import numpy as np

from emphysema_node.analysis.segmentation.chest import AERATED_HU
from emphysema_node.analysis.segmentation.morphology import smoothed
from emphysema_node.analysis.volume import Grid
from emphysema_node.report.scores import measured_scores
from tests.kit.chests import on_whole_grid
from tests.kit.real import findings_of

PLEURA_HU = AERATED_HU - 40
COMPENSATED = ("perc15_hu", "mean_hu", "emphysema_index_percent")


def breathed(volume, anatomy, factor, tissue=1.0, *, crude=False):
    """Stretched head to foot by `factor`, with the lungs' mass multiplied by `tissue`.

    A breath changes neither the scanner's noise, which is most of the finest band, nor the chest wall that half fills
    the voxels on the pleura. `crude` scales those too, so that the voxels cross the lung's outline with their mass.
    """
    lungs, hu = on_whole_grid(anatomy, anatomy.lungs, volume.hu.shape) > 0, volume.hu.copy()
    # Dithering keeps whole values from piling up on either side of a threshold.
    values = hu[lungs] + np.random.default_rng(0).uniform(-0.5, 0.5, lungs.sum())
    calm = smoothed(np.where(lungs, hu, np.int16(anatomy.chest.lung_hu)), 0.7, volume.grid.pixel_mm)[lungs]
    # Beyond three deviations, the finest band is the edge of a vessel or a hole.
    fine = values - calm
    noise = 0 if crude else np.where(abs(fine) < 4.5 * np.median(abs(fine)), fine, 0)
    noise -= np.mean(noise)
    ceiling = np.where((values < AERATED_HU) & (not crude), np.maximum(values, PLEURA_HU), np.inf)
    hu[lungs] = np.rint(np.minimum((values - noise + 1000) * tissue / factor - 1000 + noise, ceiling))
    return replace(volume, hu=hu, grid=Grid(volume.grid.z_mm * factor, volume.grid.pixel_mm))


def scores_for(volume, patient="A", date="20260101"):
    return {
        "format": 1,
        "series_instance_uid": f"{patient}.{date}",
        "patient": {"id": patient, "issuer": "", "birth_date": "", "sex": ""},
        "scan": {"study_date": date, "study_time": "", "thickness_mm": volume.thickness_mm},
    } | measured_scores(findings_of(volume))
