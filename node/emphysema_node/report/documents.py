"""The summary image and the PDF of a scored series, and the notice of a refused one."""

import json
from pathlib import Path

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.palette import RGB
from emphysema_node.dicom.identity import FILES, PDF_FILE, SCORES_FILE, Identity, Predecessor
from emphysema_node.dicom.pages import encapsulated_pdf, secondary_capture
from emphysema_node.dicom.subject import Subject
from emphysema_node.report.evidence import Evidence
from emphysema_node.report.figures import draw_figures
from emphysema_node.report.outputs import EVIDENCE_FILE, FIGURES_FILE, SUBJECT_FILE, Outputs
from emphysema_node.report.scores import Scores
from emphysema_node.report.trend import trend_figures
from emphysema_node.report.typesetting import typeset
from emphysema_node.report.wording import day, person, summarize

LEGEND = {
    "Right lung": RGB["right", "lung"],
    "Left lung": RGB["left", "lung"],
    "Airways": RGB["airways", "lumen"],
    "Diaphragm": RGB["right", "diaphragm"],
    "Below the threshold": RGB["emphysema", "fixed"],
}


def write_documents(
    identity: Identity, scores: Scores, evidence: Evidence, outputs: Outputs, folder: Path
) -> dict[str, str]:
    """Returns the figures."""
    figures, scan = draw_figures(evidence, scores), scores["scan"]
    technique = [scan["manufacturer"], scan["model"], scan["kernel"], f"{scan['slices']} × {scan['thickness_mm']:g} mm"]
    content = _heading(identity, ", ".join(filter(None, technique))) | {
        "summary": summarize(scores),
        "figures": figures,
        "trends": trend_figures(scores.get("change")),
        "legend": [(name, "#{:02x}{:02x}{:02x}".format(*rgb)) for name, rgb in LEGEND.items()],
    }

    def summary() -> None:
        image = secondary_capture(identity, typeset("screen", content, "png"), "Emphysema summary")
        image.save_as(folder / FILES["summary"], enforce_file_format=True)

    def pdf() -> None:
        (folder / PDF_FILE).write_bytes(document := typeset("report", content))
        encapsulated_pdf(identity, document).save_as(folder / FILES["pdf"], enforce_file_format=True)

    in_parallel(lambda write: write(), [pdf] * outputs.pdf + [summary] * outputs.summary_image)
    return figures


def draw_later(folder: Path, fingerprint: str, predecessor: Predecessor | None, outputs: Outputs, out: Path) -> None:
    """From what `Outputs.later` left in a folder. The figures are kept too, for the web page."""
    subject = Subject(**json.loads((folder / SUBJECT_FILE).read_bytes()))
    scores, evidence = json.loads((folder / SCORES_FILE).read_bytes()), Evidence.load(folder / EVIDENCE_FILE)
    figures = write_documents(Identity(subject, fingerprint, predecessor), scores, evidence, outputs, out)
    (out / FIGURES_FILE).write_text(json.dumps(figures))


def write_notice(identity: Identity, reason: str, folder: Path) -> None:
    picture = typeset("screen", _heading(identity) | {"refusal": reason}, "png")
    image = secondary_capture(identity, picture, "No emphysema score", kind="notice")
    image.save_as(folder / FILES["notice"], enforce_file_format=True)


def _heading(identity: Identity, *technique: str) -> dict[str, object]:
    subject = identity.subject
    details = [
        f"ID {subject.patient_id or 'absent'}",
        subject.birth_date and f"born {day(subject.birth_date)}",
        subject.sex,
    ]
    study = [f"CT of {day(subject.study_date)}", subject.accession_number and f"accession {subject.accession_number}"]
    series = [f"Series {subject.series_number or ''}".strip(), subject.series_description]
    if identity.predecessor:
        series.append(f"revision {identity.revision} of the results")
    return {
        "patient": [person(subject.patient_name), ", ".join(filter(None, details))],
        "scan": [", ".join(filter(None, study)), ", ".join(filter(None, series)), *technique],
    }
