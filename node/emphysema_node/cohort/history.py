"""A scan among the same patient's earlier ones: the `change` section of scores.json."""

from collections.abc import Iterable, Sequence
from typing import Any

from emphysema_node.analysis.measures import catalog
from emphysema_node.cohort.change import Yardstick, compare
from emphysema_node.cohort.patients import Patient, is_before, same_patient
from emphysema_node.report.scores import Scores, rounded

TRENDS = (catalog.EMPHYSEMA_INDEX.key, "perc15_hu")


def moment(scores: Scores) -> tuple[str, str]:
    return scores["scan"]["study_date"], scores["scan"]["study_time"]


def priors_among(candidates: Iterable[Scores], patient: Patient, before: tuple[str, str]) -> list[Scores]:
    """This patient's earlier scans, oldest first."""
    theirs = (scan for scan in candidates if same_patient(patient, Patient(**scan["patient"])))
    return sorted((scan for scan in theirs if is_before(moment(scan), before)), key=moment)


def history(scores: Scores, priors: Sequence[Scores], yardstick: Yardstick) -> dict[str, Any]:
    """The comparison with the latest prior that allows one, and a trend over all that do, at today's lung volume."""
    compared = [compare(prior, scores, yardstick) for prior in priors]
    fair = [comparison for comparison in compared if comparison.comparable]
    now = scores["regions"]["both"]
    trend = [
        {"study_date": comparison.earlier_study_date}
        | {key: comparison.measures[key].earlier for key in TRENDS}
        | {f"compensated_{k}": rounded(now[k] - (comparison.measures[k].compensated_change or 0)) for k in TRENDS}
        for comparison in {each.earlier_study_date: each for each in fair}.values()
    ]
    today = {"study_date": moment(scores)[0]} | {f"{kind}{k}": now[k] for k in TRENDS for kind in ("", "compensated_")}
    chosen = (fair or compared)[-1]
    return chosen.as_json() | {
        "trend": [*trend, today] if trend else [],
        "not_compared": [
            {"study_date": other.earlier_study_date, "reasons": other.reasons}
            for other in compared
            if other is not chosen and not other.comparable
        ],
    }
