"""Lung function from the scores (Keller 3), and the adaptive threshold paper's linear-log comparison."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import stats

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.volume import Floats, Indices
from emphysema_node.cohort.fitting.cases import Cohort
from emphysema_node.cohort.fitting.sheets import BadTable
from emphysema_node.cohort.fitting.statistics import (
    CannotFit,
    Cell,
    Fit,
    Table,
    Validated,
    bland_altman,
    nested_anova,
    regress,
    varies,
)
from emphysema_node.cohort.models import PftModel, Regression
from emphysema_node.report.chart import Chart, Series

TERMS = ("emphysema_index_percent", "diaphragm_ldhr", "volume_ml")
WALL = "airways_wall_to_lumen_ratio"
LOG_SCORES = ("adaptive_percent", "emphysema_index_percent", "laa950_percent")
# A share of zero has no logarithm, so this is added to each.
LOG_OFFSET_PERCENT = 0.1
COLUMNS = list(catalog.COHORT_COLUMNS)
LUNG_FUNCTION = re.compile(r"fev|fvc|dlco|tlco|kco|^rv|^tlc|^frc|^fef|^mef|^pef|tiffeneau")


def fit_pft(cohort: Cohort, name: str, outcomes: Sequence[str]) -> Fit:
    """With no `outcomes`, every column whose name is that of a lung function test."""
    table = cohort.table
    if absent := [outcome for outcome in outcomes if not table.find(outcome)]:
        raise BadTable(f'{table.name} has no column "{absent[0]}".')
    chosen = [str(table.find(outcome)) for outcome in outcomes]
    chosen = chosen or [column for column in table.cells if LUNG_FUNCTION.search(column) and "date" not in column]
    if not chosen:
        raise BadTable(f"No column of {table.name} is named like a lung function test. Name one with --outcome.")
    indices, scans = cohort.join()
    keep, (threshold_hu, normalized) = cohort.of_one_method(indices, scans)
    scores = {column: cohort.column(column, required=column in TERMS)[scans] for column in COLUMNS}
    for term in TERMS:
        cohort.leave_out(indices[np.isnan(scores[term])], f"{term} is missing")
        keep &= np.isfinite(scores[term])

    regressions: list[Regression] = []
    tables, charts, notes = [], [], []
    used = np.zeros(len(indices), bool)
    for column in chosen:
        outcome, measured = table.titles[column][:48], table.numbers(column)[indices]
        cohort.leave_out(indices[np.isnan(measured)], f"{outcome} is missing")
        known = keep & np.isfinite(measured)
        used |= known
        measured, patients = measured[known], cohort.patients[scans[known]]
        own = {name: values[known] for name, values in scores.items()}
        three = regress(outcome, measured, {term: own[term] for term in TERMS}, patients)
        found, rows = [three], [_summary("index, LDHR, volume", three)]
        try:
            four, f, p = _with_walls(outcome, measured, own, patients)
        except CannotFit as reason:
            notes.append(f"{outcome}: no model with the wall ratio. {reason}")
        else:
            rows.append(_summary("with wall ratio", four) | {"ANOVA F": f, "ANOVA p": p})
            found = [four, three] if p < 0.05 else [three, four]
        regressions += [each.regression for each in found if each.holds_up]
        if not any(each.holds_up for each in found):
            notes.append(f"{outcome}: the scores predict nothing that holds up under cross-validation.")
        coefficients = [{"terms": len(each.regression.terms)} | row for each in found for row in each.coefficients]
        tables += [
            Table(f"{outcome}: regression", rows),
            Table(f"{outcome}: coefficients", coefficients),
            Table(f"{outcome}: each measure", _correlations(measured, own)),
            *_linear_log(outcome, measured, own),
        ]
        predicted, ends = found[0].predicted, np.array([measured.min(), measured.max()])
        lines = Series(measured, predicted, style="dots"), Series(ends, ends, "#666666", style="dashed")
        charts.append(Chart(f"{outcome}, cross-validated", "Measured", "Predicted", lines))
        charts.append(
            bland_altman(f"{outcome}, measured less predicted", (measured + predicted) / 2, measured - predicted)
        )
    cases = int(used.sum())
    model = PftModel(
        name=name, cases=cases, threshold_hu=threshold_hu, normalize_noise=normalized, regressions=regressions
    )
    return Fit(model if regressions else None, cases, tables, charts, notes)


def _with_walls(
    outcome: str, measured: Floats, scores: dict[str, Floats], patients: Indices
) -> tuple[Validated, float, float]:
    """The four-term model, and F and p against three terms on the same cases."""
    known = np.isfinite(scores[WALL])
    three, four = (
        regress(outcome, measured[known], {term: scores[term][known] for term in terms}, patients[known])
        for terms in (TERMS, (*TERMS, WALL))
    )
    return four, *nested_anova(three.squared_error, four.squared_error, 1, int(known.sum()) - len(TERMS) - 2)


def _summary(form: str, found: Validated) -> dict[str, Cell]:
    return {
        "model": form,
        "cases": len(found.measured),
        "p": found.p,
        "cross-validated r": float(np.corrcoef(found.measured, found.predicted)[0, 1]),
        "cross-validated R²": found.r_squared,
    }


def _correlations(measured: Floats, scores: dict[str, Floats]) -> list[dict[str, Cell]]:
    rows: list[dict[str, Cell]] = []
    for name, values in scores.items():
        known = np.isfinite(values)
        if known.sum() > 3 and varies(values[known]) and varies(measured[known]):
            r, p = stats.pearsonr(values[known], measured[known])
            rows.append({"measure": name, "cases": int(known.sum()), "Pearson r": r, "p": p})
    return rows


def _linear_log(outcome: str, measured: Floats, scores: dict[str, Floats]) -> list[Table]:
    present = [name for name in LOG_SCORES if np.mean(scores[name] >= 0) > 0.5]
    known = np.all([scores[name] >= 0 for name in present], axis=0)
    logs = {name: np.log(scores[name][known] + LOG_OFFSET_PERCENT) for name in present}
    if len(logs := {name: values for name, values in logs.items() if len(values) > 4 and varies(values)}) == 0:
        return []
    lines = {name: stats.linregress(values, measured[known]) for name, values in logs.items()}
    fits: list[dict[str, Cell]] = [
        {"score": name, "intercept": line.intercept, "slope": line.slope, "R²": line.rvalue**2, "p": line.pvalue}
        for name, line in lines.items()
    ]
    tests: list[dict[str, Cell]] = []
    for first, second in combinations(logs, 2):
        if abs(between := float(np.corrcoef(logs[first], logs[second])[0, 1])) < 0.99999:
            t, p = williams(lines[first].rvalue, lines[second].rvalue, between, int(known.sum()))
            tests.append({"first": first, "second": second, "t": t, "p": p})
    return [Table(f"{outcome}: on log(score + 0.1)", fits), Table(f"{outcome}: Williams' test", tests)]


def williams(first: float, second: float, between: float, cases: int) -> tuple[float, float]:
    """t and p for two correlations with one outcome, where `between` is that of the two scores."""
    determinant = 1 - first**2 - second**2 - between**2 + 2 * first * second * between
    spread = 2 * (cases - 1) / (cases - 3) * determinant + ((first + second) / 2) ** 2 * (1 - between) ** 3
    t = (first - second) * float(np.sqrt((cases - 1) * (1 + between) / spread))
    return t, float(2 * stats.t.sf(abs(t), cases - 3))
