"""The `change` and `estimates` sections of scores.json, as the SR holds them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.measures.catalog import Reading, Unit
from emphysema_node.dicom.sr import Additions
from emphysema_node.report.scores import Scores
from emphysema_node.report.wording import describe_change, describe_estimates

# Each field of a change: what it adds to its measure's code, and to its name.
FIELDS = {
    "change": ("-D", "change"),
    "compensated_change": ("-DC", "change at equal volume"),
    "change_per_year": ("-DY", "change in a year"),
    "compensated_change_per_year": ("-DCY", "yearly, at equal volume"),
    "beyond_limits": ("-REAL", "change beyond limits"),
}


def additions_of(scores: Scores) -> Additions:
    change, rows = scores.get("change"), describe_estimates(scores.get("estimates", [])).rows
    estimates = [
        f"{name}, {region.lower()}: {value}. This site's estimate by its model {model}"
        + (f" ({note})." if note else ".")
        for name, region, value, model, note in rows
    ]
    return (
        Additions(list(_readings(change)), describe_change(change).lines, estimates)
        if change
        else Additions(estimates=estimates)
    )


def _readings(change: Mapping[str, Any]) -> Iterator[Reading]:
    for region, measures in (change["regions"] | {"both": change["measures"]}).items():
        for key, found in measures.items():
            measure = catalog.by_key(key)
            stem = measure.title.upper() if measure.scheme else measure.code
            for field, (suffix, words) in FIELDS.items():
                unit = Unit.YES_NO if field == "beyond_limits" else measure.unit
                named = replace(measure, label=f"{measure.title}: {words}", code=stem + suffix, scheme=None, unit=unit)
                yield Reading(("change", region), named, found[field])
