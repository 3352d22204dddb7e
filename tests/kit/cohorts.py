"""Simulated cohorts whose true coefficients are known."""

import numpy as np
import pandas as pd

PFT = {"intercept": 95.0, "emphysema_index_percent": -0.9, "diaphragm_ldhr": -1.5, "volume_ml": -0.002}
WALL = "airways_wall_to_lumen_ratio"


def simulated_scores(count, seed=0):
    random = np.random.default_rng(seed)
    index = random.uniform(0.2, 35, count)
    columns = {
        "emphysema_index_percent": index,
        "adaptive_percent": index * random.lognormal(0, 0.3, count),
        "perc15_hu": -900 - 2 * index + random.normal(0, 8, count),
        "mean_hu": -820 - index + random.normal(0, 15, count),
        "volume_ml": random.normal(5500, 900, count),
        "diaphragm_ldhr": random.normal(6, 1.2, count),
        "diaphragm_lung_height_mm": random.normal(250, 20, count),
        "calibration_air_hu": random.normal(-985, 6, count),
        "noise_measured_hu": random.normal(12, 2, count),
        WALL: random.normal(0.3, 0.05, count),
    }
    names = {
        "series_instance_uid": [f"1.2.{seed}.{n}" for n in range(count)],
        "patient_id": [f"P{n:03}" for n in range(count)],
    }
    return pd.DataFrame(names | {"status": "scored", "study_date": "20250314", "threshold_hu": -950} | columns).round(3)


def lung_function(scores, wall=0.0, noise=2.0):
    scatter = np.random.default_rng(1).normal(0, noise, len(scores))
    ratio = sum(slope * scores.get(name, 1) for name, slope in PFT.items()) + wall * scores[WALL] + scatter
    return pd.DataFrame({"patient_id": scores.patient_id, "date": "2025-03-20", "FEV1/FVC": ratio.round(2)})
