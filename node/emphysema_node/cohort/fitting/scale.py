"""Each measure mapped linearly to 0–100 over the cohort's range (Keller 2.2.5)."""

import numpy as np

from emphysema_node.analysis.measures import catalog
from emphysema_node.cohort.fitting.cases import Cohort
from emphysema_node.cohort.fitting.statistics import Cell, Fit, Table, fewest_patients, folds, require, varies
from emphysema_node.cohort.models import Range, ScaleModel

COLUMNS = list(catalog.COHORT_COLUMNS)
REQUIRED = catalog.EMPHYSEMA_INDEX.key


def fit_scale(cohort: Cohort, name: str) -> Fit:
    indices, scans = cohort.join()
    keep, (threshold_hu, normalized) = cohort.of_one_method(indices, scans)
    scores = {column: cohort.column(column, required=column == REQUIRED)[scans] for column in COLUMNS}
    cohort.leave_out(indices[np.isnan(scores[REQUIRED])], f"{REQUIRED} is missing")
    keep &= np.isfinite(scores[REQUIRED])
    require({REQUIRED: scores[REQUIRED][keep]}, cohort.patients[scans[keep]], 1)
    ranges, notes = [], []
    rows: list[dict[str, Cell]] = []
    for column, cells in scores.items():
        known = keep & np.isfinite(cells)
        values, patients = cells[known], cohort.patients[scans[known]]
        if len(set(patients)) < fewest_patients(1) or not varies(values):
            notes += [f"{column} is left out: it is constant, or too few cases have it."] if len(values) else []
            continue
        ranges.append(Range(column=column, low=values.min(), high=values.max()))
        inside = sum(
            np.count_nonzero((values[held] >= values[seen].min()) & (values[held] <= values[seen].max()))
            for seen, held in folds(patients)
        )
        ends: dict[str, Cell] = {"0 at": float(values.min()), "100 at": float(values.max())}
        rows.append(
            {"measure": column, "cases": len(values), **ends, "held-out in range, %": 100 * inside / len(values)}
        )
    cases = int(keep.sum())
    model = ScaleModel(name=name, cases=cases, threshold_hu=threshold_hu, normalize_noise=normalized, ranges=ranges)
    return Fit(model, cases, [Table("Ranges", rows)], notes=notes)
