"""scores.json."""

import json
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, overload

from emphysema_node import DISCLAIMER, NAME, __version__
from emphysema_node.analysis.measures import catalog, sponge
from emphysema_node.analysis.measures.catalog import DECIMALS, Reading, Unit

# `compare` reads scores, and must start without the analysis or DICOM libraries.
if TYPE_CHECKING:
    from emphysema_node.analysis.findings import Findings
    from emphysema_node.dicom.stack import Stack
    from emphysema_node.dicom.subject import Subject

FORMAT = 1
# docs/scores.md describes the shape.
Scores = dict[str, Any]
# The `inflation` section says what a breath this many times as deep would do.
DEEPER_BREATH = 1.1


def measured_scores(findings: Findings) -> Scores:
    """All that follows from the voxels alone."""
    method = findings.method
    scores: Scores = {
        "threshold_hu": findings.threshold_hu,
        "method": {
            "normalize_noise": method.normalize_noise,
            "thresholds_hu": method.thresholds_hu,
            "percentiles": method.percentiles,
        },
        "warnings": [asdict(caveat) for caveat in findings.caveats],
    }
    for reading in findings.readings:
        section = scores
        for name in reading.section:
            section = section.setdefault(name, {})
        section[reading.measure.key] = _stored(reading)
    scores["histograms"] = {"edges_hu": sponge.EDGES_HU} | {
        kind: {name: histogram.parts(sponge.EDGES_HU, sponge.PARTS) for name, histogram in each.items()}
        for kind, each in (("regions", findings.scored), ("as_scanned", findings.scanned))
    }
    changes = {key: inflation_change(scores, "both", key, DEEPER_BREATH) for key in scores["regions"]["both"]}
    scores["inflation"] = {key: rounded(change) for key, change in changes.items() if change is not None}
    return scores


def scores_of(subject: Subject, stack: Stack, findings: Findings, revision: int) -> Scores:
    return {
        "format": FORMAT,
        "software": {"name": NAME, "version": __version__, "notice": DISCLAIMER},
        "series_instance_uid": subject.series_uid,
        "study_instance_uid": subject.study_uid,
        "revision": revision,
        "patient": {
            "id": subject.patient_id,
            "issuer": subject.issuer,
            "birth_date": subject.birth_date,
            "sex": subject.sex,
        },
        "scan": {
            "study_date": subject.study_date,
            "study_time": subject.study_time,
            "accession_number": subject.accession_number,
            "series_number": subject.series_number,
            "series_description": subject.series_description,
            "acquisition": stack.name,
            "manufacturer": subject.manufacturer,
            "model": subject.model,
            "kernel": stack.frames[0].kernel,
            "slices": len(stack.frames),
            "thickness_mm": round(stack.thickness_mm, DECIMALS),
            "thickness_source": stack.thickness_source,
            "step_mm": round(stack.grid.spacing_mm[0], DECIMALS),
        },
    } | measured_scores(findings)


def as_text(scores: Scores) -> str:
    """Indented for people, but with each list of numbers on one line."""
    text = json.dumps(scores, indent=1, allow_nan=False)
    return re.sub(r"\[\n[-\d.,\s]+\]", lambda numbers: "".join(numbers[0].split()), text)


def inflation_change(scores: Scores, region: str, key: str, factor: float) -> float | None:
    """What multiplying a region's volume by `factor` does to a measure, by the sponge model, if it says."""
    measure = catalog.density_of(key)
    if key == catalog.MASS.key:
        return 0.0
    if key == catalog.MEAN_DENSITY.key or (measure and measure.unit is Unit.HU):
        value = scores["regions"][region][key]
        return float(sponge.inflated_hu(value, factor) - value)
    if key != catalog.EMPHYSEMA_INDEX.key and not measure:
        return None
    threshold_hu = -int(measure.code.removeprefix("LAA")) if measure else scores["threshold_hu"]
    histograms = scores["histograms"]
    scored, scanned = (histograms[kind][region] for kind in ("regions", "as_scanned"))
    return sponge.gain_below_percent(histograms["edges_hu"], scored, scanned, threshold_hu, factor)


@overload
def rounded(value: float) -> float: ...
@overload
def rounded(value: None) -> None: ...
def rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), DECIMALS) + 0.0


def _stored(reading: Reading) -> float | None:
    if reading.value is not None and reading.measure.unit is Unit.YES_NO:
        return bool(reading.value)
    return reading.value if isinstance(reading.value, int) else rounded(reading.value)
