"""scores.json."""

from dataclasses import asdict
from typing import Any

from emphysema_node import DISCLAIMER, NAME, __version__
from emphysema_node.analysis.findings import Findings
from emphysema_node.analysis.measures.catalog import DECIMALS, Reading, Unit
from emphysema_node.dicom.identity import Identity
from emphysema_node.dicom.stack import Stack

FORMAT = 1
# docs/scores.md describes the shape.
Scores = dict[str, Any]


def scores_of(identity: Identity, stack: Stack, findings: Findings) -> Scores:
    subject, method = identity.subject, findings.method
    scores: Scores = {
        "format": FORMAT,
        "software": {"name": NAME, "version": __version__, "notice": DISCLAIMER},
        "series_instance_uid": subject.series_uid,
        "study_instance_uid": subject.study_uid,
        "revision": identity.revision,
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
    return scores


def _stored(reading: Reading) -> float | None:
    if reading.value is None:
        return None
    if reading.measure.unit is Unit.YES_NO:
        return bool(reading.value)
    return reading.value if isinstance(reading.value, int) else round(float(reading.value), DECIMALS) + 0.0
