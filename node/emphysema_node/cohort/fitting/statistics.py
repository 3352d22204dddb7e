"""What the fits share: folds by patient, cross-validated regression, and the form of their reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from emphysema_node.analysis.volume import Floats, Indices
from emphysema_node.cohort.models import Model, Regression, Term
from emphysema_node.report.chart import Chart, Rule, Series

FOLDS = 4
FEWEST_PATIENTS = 12
PATIENTS_PER_TERM = 5
LEVEL = 0.05
# 95% of differences lie within this many deviations of their mean (Bland and Altman).
AGREEMENT = 1.96

Cell = float | str | None


class CannotFit(Exception):
    """The message says what the cohort lacks."""


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Cell]]


@dataclass(frozen=True)
class Fit:
    """`model` is None where nothing was found that holds up under cross-validation."""

    model: Model | None
    cases: int
    tables: list[Table]
    charts: list[Chart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Validated:
    """A regression on all cases, and each case's prediction by one that did not see its patient."""

    regression: Regression
    measured: Floats
    predicted: Floats
    squared_error: float
    p: float

    @property
    def r_squared(self) -> float:
        return float(1 - np.var(self.measured - self.predicted) / np.var(self.measured))

    @property
    def holds_up(self) -> bool:
        return self.p < LEVEL and self.r_squared > 0

    @property
    def width(self) -> float:
        return self.regression.limits[1] - self.regression.limits[0]

    @property
    def coefficients(self) -> list[dict[str, Cell]]:
        pairs = [("intercept", self.regression.intercept), *((t.column, t.coefficient) for t in self.regression.terms)]
        return [{"term": name, "coefficient": value} for name, value in pairs]


def folds(patients: Indices) -> list[tuple[Indices, Indices]]:
    """No patient is in both parts of a fold."""
    return list(GroupKFold(FOLDS, shuffle=True, random_state=0).split(patients, groups=patients))


def fewest_patients(terms: int) -> int:
    return max(FEWEST_PATIENTS, PATIENTS_PER_TERM * (terms + 1))


def require(columns: Mapping[str, Floats], patients: Indices, terms: int) -> None:
    """Raises `CannotFit`."""
    if (count := len(set(patients))) < fewest_patients(terms):
        raise CannotFit(f"Too few cases: {count} patients are usable, and this needs {fewest_patients(terms)}.")
    for name, values in columns.items():
        if not varies(values):
            raise CannotFit(f'"{name}" is constant, so nothing can be fitted on it.')


def varies(values: Floats) -> bool:
    return bool(len(values) and np.ptp(values) > 1e-9 * max(np.abs(values).max(), 1))


def regress(outcome: str, measured: Floats, terms: Mapping[str, Floats], patients: Indices) -> Validated:
    """Raises `CannotFit`."""
    require({outcome: measured, **terms}, patients, len(terms))
    design = np.column_stack(list(terms.values()))
    if np.linalg.matrix_rank(stats.zscore(design), tol=1e-6) < len(terms):
        raise CannotFit(f"One of {', '.join(terms)} follows from the others, so their effects cannot be told apart.")
    line = LinearRegression().fit(design, measured)
    predicted = cross_val_predict(LinearRegression(), design, measured, cv=folds(patients))
    squared_error = float(np.sum((measured - line.predict(design)) ** 2))
    ranged = tuple(
        Term(column=name, coefficient=slope, low=values.min(), high=values.max())
        for (name, values), slope in zip(terms.items(), line.coef_, strict=True)
    )
    regression = Regression(
        outcome=outcome, intercept=line.intercept_, terms=ranged, limits=agreement(measured - predicted)
    )
    freedom = len(measured) - len(terms) - 1
    _, p = nested_anova(len(measured) * float(np.var(measured)), squared_error, len(terms), freedom)
    return Validated(regression, measured, predicted, squared_error, p)


def nested_anova(smaller_error: float, larger_error: float, added_terms: int, freedom: int) -> tuple[float, float]:
    """F and p, from the squared errors of a model and of one with more terms."""
    f = (smaller_error - larger_error) / added_terms / max(larger_error / freedom, 1e-12 * smaller_error)
    return f, float(stats.f.sf(f, added_terms, freedom))


def agreement(differences: Floats) -> tuple[float, float]:
    mean, reach = float(differences.mean()), AGREEMENT * float(differences.std(ddof=1))
    return mean - reach, mean + reach


def bland_altman(title: str, means: Floats, differences: Floats) -> Chart:
    low, high = agreement(differences)
    rules = tuple(Rule("y", value, f"{value:+.3g}") for value in (low, (low + high) / 2, high))
    return Chart(title, "Mean of the two", "Difference", (Series(means, differences, style="dots"),), rules)
