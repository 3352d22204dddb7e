"""The models that `fit` writes and the node applies. A model speaks only within the range it was fitted on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from emphysema_node.analysis.measures import catalog
from emphysema_node.report.scores import DEEPER_BREATH, rounded
from emphysema_node.report.table import Row, column_of

MOST_BYTES = 2**20
# The covariates of a change besides the volume's: ones that loss of tissue does not move.
COVARIATES = {
    "lung_height_change_mm": "diaphragm_lung_height_mm",
    "tracheal_air_change_hu": "calibration_air_hu",
    "noise_change_hu": "noise_measured_hu",
}


class BadModel(ValueError):
    pass


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Range(Part):
    column: str
    low: float
    high: float

    def holds(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def objection(self, value: object) -> str:
        if not isinstance(value, int | float):
            return f"{self.column} was not measured"
        return f"{self.column} is {value:.4g}, outside the {self.low:.4g} to {self.high:.4g} that it was fitted on"


class Term(Range):
    coefficient: float


class Regression(Part):
    """`limits` are the Bland-Altman limits of its cross-validated errors."""

    outcome: str
    intercept: float
    terms: tuple[Term, ...]
    limits: tuple[float, float]

    def objection(self, values: Mapping[str, Any]) -> str | None:
        return next((t.objection(values.get(t.column)) for t in self.terms if not t.holds(values.get(t.column))), None)

    def explained(self, values: Mapping[str, Any]) -> float:
        return float(sum(term.coefficient * values[term.column] for term in self.terms))


@dataclass(frozen=True)
class Estimate:
    """`value` is None where it is withheld; `note` then says why."""

    model: str
    kind: str
    name: str
    region: str
    value: float | str | None
    note: str = ""


class Fitted(Part):
    """`validation` holds the tables of the fit's report."""

    format: Literal[1] = 1
    name: Annotated[str, Field(max_length=64)]
    cases: int
    threshold_hu: int
    normalize_noise: bool
    validation: dict[str, list[dict[str, float | str | None]]] = Field(default_factory=dict, repr=False)

    @property
    def title(self) -> str:
        return f'this site\'s model "{self.name}" ({self.cases} cases)'

    def mismatch(self, row: Row) -> str | None:
        if (row["threshold_hu"], row["normalize_noise"]) == (self.threshold_hu, self.normalize_noise):
            return None
        return f"it was fitted at {self.threshold_hu} HU, {'with' if self.normalize_noise else 'without'} normalization"


@dataclass(frozen=True)
class Explained:
    change: float
    limits: tuple[float, float]


class InspirationModel(Fitted):
    """Each measure's regressions stand in order of preference."""

    kind: Literal["inspiration"] = "inspiration"
    regressions: tuple[Regression, ...]

    def explained(self, earlier: Row, later: Row) -> dict[str, Explained]:
        """The part of each change that the breath explains. The intercept is left out: no breath explains nothing."""
        found: dict[str, Explained] = {}
        if self.mismatch(earlier) or self.mismatch(later):
            return found
        numbers = [{k: v for k, v in row.items() if isinstance(v, int | float)} for row in (earlier, later)]
        for regression in self.regressions:
            values = {name: float(value) for name, value in breath_covariates(*numbers, regression.outcome).items()}  # type: ignore[call-arg,arg-type]
            if not regression.objection(values):
                limits = (
                    rounded(regression.intercept + regression.limits[0]),
                    rounded(regression.intercept + regression.limits[1]),
                )
                found.setdefault(regression.outcome, Explained(regression.explained(values), limits))
        return found


def breath_covariates(earlier: Mapping[str, Any], later: Mapping[str, Any], key: str) -> dict[str, Any]:
    """From columns of scores.csv, as numbers or arrays. What is absent gives NaN.

    `scaled_volume_change` is the change in volume times how strongly this measure answers to it in these lungs.
    """

    def both(column: str) -> tuple[Any, Any]:
        return earlier.get(column, math.nan), later.get(column, math.nan)

    before, after = both("volume_ml")
    breaths = np.log(after / before) / math.log(DEEPER_BREATH)
    return {
        "volume_change_l": (after - before) / 1000,
        "scaled_volume_change": breaths * sum(both(f"inflation_{key}")) / 2,
        **{name: both(column)[1] - both(column)[0] for name, column in COVARIATES.items()},
    }


class PftModel(Fitted):
    """Each outcome's regressions stand in order of preference."""

    kind: Literal["pft"] = "pft"
    regressions: tuple[Regression, ...]

    def estimates(self, row: Row) -> list[Estimate]:
        found = []
        for outcome in dict.fromkeys(regression.outcome for regression in self.regressions):
            candidates = [regression for regression in self.regressions if regression.outcome == outcome]
            chosen = next((each for each in candidates if not each.objection(row)), candidates[-1])
            why_not = self.mismatch(row) or chosen.objection(row)
            value = None if why_not else rounded(chosen.intercept + chosen.explained(row))
            note = why_not or f"cross-validated error {chosen.limits[0]:+.3g} to {chosen.limits[1]:+.3g}"
            found.append(Estimate(self.name, self.kind, outcome, "both", value, note))
        return found


class GradeModel(Fitted):
    """The grade whose intercept + slope × measure is greatest."""

    kind: Literal["grade"] = "grade"
    measure: Range
    regions: tuple[str, ...]
    grades: Annotated[tuple[str, ...], Field(min_length=2)]
    intercepts: tuple[float, ...]
    slopes: tuple[float, ...]

    @model_validator(mode="after")
    def _one_line_for_each_grade(self) -> Self:
        if not len(self.grades) == len(self.intercepts) == len(self.slopes):
            raise ValueError("grades, intercepts and slopes differ in number")
        return self

    def estimates(self, row: Row) -> list[Estimate]:
        found = []
        for region in self.regions:
            value, grade = row.get(column_of(region, self.measure.column)), None
            why_not = self.mismatch(row) or ("" if self.measure.holds(value) else self.measure.objection(value))
            if not why_not and isinstance(value, int | float):
                grade = self.grades[int(np.argmax(np.add(self.intercepts, np.multiply(self.slopes, value))))]
            found.append(Estimate(self.name, self.kind, "Visual grade", region, grade, why_not))
        return found


class ScaleModel(Fitted):
    kind: Literal["scale"] = "scale"
    ranges: tuple[Range, ...]

    def estimates(self, row: Row) -> list[Estimate]:
        found = []
        for span in self.ranges:
            value, place = row.get(span.column), None
            why_not = self.mismatch(row) or ("" if span.holds(value) else span.objection(value))
            if not why_not and isinstance(value, int | float) and span.high > span.low:
                place = rounded(100 * (value - span.low) / (span.high - span.low))
            found_measure = catalog.COHORT_COLUMNS.get(span.column)
            name = f"{found_measure.label if found_measure else span.column}, 0 to 100"
            found.append(Estimate(self.name, self.kind, name, "both", place, why_not))
        return found


Estimator = PftModel | GradeModel | ScaleModel
Model = InspirationModel | Estimator


def load_model(path: Path) -> Model:
    """Raises `BadModel`."""
    if path.stat().st_size > MOST_BYTES:
        raise BadModel(f"{path} is larger than 1 MiB, so it is no model from `fit`")
    try:
        return TypeAdapter[Model](Annotated[Model, Field(discriminator="kind")]).validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][1:])) or "the file"
        raise BadModel(f"{path} is no model that this version's `fit` writes: {place}: {fault['msg']}") from None
