"""How much of the change between repeat scans the depth of the breath explains (Keller, abstract and 1.7)."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from emphysema_node.analysis.volume import Indices
from emphysema_node.cohort.fitting.cases import NEAR_DAYS, PAIR_KEYS, Cohort
from emphysema_node.cohort.fitting.statistics import (
    CannotFit,
    Cell,
    Fit,
    Table,
    Validated,
    agreement,
    bland_altman,
    regress,
    require,
    varies,
)
from emphysema_node.cohort.models import COVARIATES, InspirationModel, Regression, breath_covariates

MEASURES = ("emphysema_index_percent", "laa950_percent", "laa910_percent", "perc15_hu", "mean_hu")
COLUMNS = ["volume_ml", *COVARIATES.values(), *MEASURES, *(f"inflation_{key}" for key in MEASURES)]


def fit_inspiration(cohort: Cohort, name: str) -> Fit:
    indices, first, second = _pairs(cohort)
    keep, (threshold_hu, normalized) = cohort.of_one_method(indices, first, second)
    values = {column: cohort.column(column, required=column == "volume_ml") for column in COLUMNS}
    keys = [key for key in MEASURES if np.isfinite(values[key]).any()]
    if not keys:
        raise CannotFit(f"None of these columns has values: {', '.join(MEASURES)}.")
    known = np.isfinite([values[key] for key in keys]).all(axis=0) & (values["volume_ml"] > 0)
    cohort.leave_out(indices[~(known[first] & known[second])], "a volume or a score is missing")
    keep &= known[first] & known[second]
    earlier, later = ({column: cells[scans[keep]] for column, cells in values.items()} for scans in (first, second))
    patients = cohort.patients[first[keep]]
    require({"the change in volume_ml": later["volume_ml"] - earlier["volume_ml"]}, patients, 1)

    regressions: list[Regression] = []
    agreed: list[dict[str, Cell]] = []
    coefficients: list[dict[str, Cell]] = []
    charts, notes = [], []
    for key in keys:
        if not varies(change := later[key] - earlier[key]):
            notes.append(f"{key} is left out: its change is constant.")
            continue
        covariates = breath_covariates(earlier, later, key)
        usable = {term: cells for term, cells in covariates.items() if np.isfinite(cells).all() and varies(cells)}
        volumes = [term for term in usable if term not in COVARIATES]
        tried = {f"univariate, {term}": regress(key, change, {term: usable[term]}, patients) for term in volumes}
        single = min(tried.values(), key=lambda each: each.width)
        volume = single.regression.terms[0].column
        try:
            if len(terms := {term: usable[term] for term in (volume, *COVARIATES) if term in usable}) == 1:
                raise CannotFit("Lung height, tracheal air and noise are constant or missing.")
            tried["multivariate"] = regress(key, change, terms, patients)
        except CannotFit as reason:
            notes.append(f"No multivariate model. {reason}")
        low, high = agreement(change)
        agreed.append({"measure": key, "model": "none", "lower limit": low, "upper limit": high})
        agreed += [_agreement_row(key, form, each, high - low) for form, each in tried.items()]
        coefficients += [{"measure": key, "model": form} | row for form in tried for row in tried[form].coefficients]
        ranked = sorted((each for each in tried.values() if each.holds_up), key=lambda each: each.width)
        regressions += [each.regression for each in ranked]
        if not ranked:
            notes.append(f"{key}: the breath explains nothing that holds up under cross-validation.")
        means = (earlier[key] + later[key]) / 2
        charts.append(bland_altman(f"{key}, as measured", means, change))
        charts.append(bland_altman(f"{key}, compensated", means, change - (ranked or [single])[0].predicted))
    if not agreed:
        raise CannotFit("Every measure's change is constant, so nothing can be fitted.")
    model = InspirationModel(
        name=name, cases=len(patients), threshold_hu=threshold_hu, normalize_noise=normalized, regressions=regressions
    )
    tables = [Table("Cross-validated limits of agreement", agreed), Table("Coefficients", coefficients)]
    return Fit(model if regressions else None, len(patients), tables, charts, list(dict.fromkeys(notes)))


def _agreement_row(key: str, form: str, found: Validated, plain_width: float) -> dict[str, Cell]:
    low, high = found.regression.limits
    narrower = 100 * (1 - found.width / plain_width)
    return {
        "measure": key,
        "model": form,
        "lower limit": low,
        "upper limit": high,
        "narrower, %": narrower,
        "p": found.p,
    }


def _pairs(cohort: Cohort) -> tuple[Indices, Indices, Indices]:
    """The table's row, the earlier scan and the later one: as the table names them, or each patient's in date order."""
    if all(named := [cohort.table.find(key) for key in PAIR_KEYS]):
        firsts, seconds = (dict(zip(*cohort.join(column), strict=True)) for column in named)
        pairs = [(index, firsts[index], seconds[index]) for index in firsts if index in seconds]
        cohort.leave_out([i for i, a, b in pairs if a == b], "it names one series twice")
        pairs = [pair for pair in pairs if pair[1] != pair[2]]
    else:
        indices, scans = cohort.join()
        keep, _ = cohort.of_one_method(indices, scans)
        times, studies, visits = cohort.texts("study_time"), cohort.texts("study_instance_uid"), defaultdict(list)
        for index, scan in zip(indices[keep], scans[keep], strict=True):
            if day := cohort.days[scan]:
                visits[cohort.patients[scan]].append((day, times[scan].zfill(6), index, scan))
        pairs, paired = [], set()
        for visited in visits.values():
            for (first_day, _, one, first), (second_day, _, other, second) in pairwise(sorted(visited)):
                # Two reconstructions of one scan are no repeat.
                repeat = first != second and not (studies[first] and studies[first] == studies[second])
                if repeat and (second_day - first_day).days <= NEAR_DAYS:
                    pairs.append((other, first, second))
                    paired |= {one, other}
        unpaired = [index for index in indices if index not in paired]
        cohort.leave_out(unpaired, f"the patient has no other dated study within {NEAR_DAYS} days")
    indices, first, second = np.array(pairs, np.intp).reshape(-1, 3).T
    return indices, first, second
