"""A series to its results. `analyze` and the node both call `process`."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from emphysema_node.analysis.findings import Findings, measure
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.segmentation.anatomy import segment_chest
from emphysema_node.analysis.segmentation.chest import find_chest
from emphysema_node.analysis.segmentation.corrected import CORRECTED
from emphysema_node.analysis.verdicts import Caveat, Refused
from emphysema_node.cohort.knowledge import Knowledge
from emphysema_node.cohort.patients import Patient
from emphysema_node.dicom.acquisitions import Acquisition, find_acquisitions
from emphysema_node.dicom.fingerprint import Fingerprint
from emphysema_node.dicom.header import Header
from emphysema_node.dicom.identity import Identity, Predecessor
from emphysema_node.dicom.read import read_volume
from emphysema_node.dicom.sources import Sources
from emphysema_node.dicom.stack import Stack, lay_out
from emphysema_node.dicom.subject import read_subject
from emphysema_node.dicom.volumes import read_lung_mask
from emphysema_node.report.files import write_files
from emphysema_node.report.outputs import Outputs
from emphysema_node.report.scores import Scores, scores_of

LOSSY = "The images were compressed with loss, which changes the noise that is measured."


@dataclass(frozen=True)
class Order:
    """All that the results depend on, besides the images."""

    method: Method = field(default_factory=Method)
    knowledge: Knowledge = field(default_factory=Knowledge)
    predecessor: Predecessor | None = None
    lung_mask: Path | None = None


@dataclass(frozen=True)
class Result:
    stack: Stack
    findings: Findings
    fingerprint: Fingerprint
    identity: Identity
    scores: Scores

    def write(self, folder: Path, outputs: Outputs) -> None:
        write_files(Sources(self.stack, self.identity), self.findings, self.scores, outputs, folder)


class Checkpoints(Protocol):
    """Places where a caller may stop the work, by raising."""

    def laid_out(self, stack: Stack) -> None: ...

    def read(self, fingerprint: Fingerprint) -> None: ...


def process(headers: Sequence[Header], order: Order, checkpoints: Checkpoints | None = None) -> Result:
    """Score the earliest acquisition that holds whole lungs. Raises `Skipped` or `Refused`."""
    refusals = []
    for acquisition in find_acquisitions(headers):
        try:
            return _score(acquisition, order, checkpoints)
        except Refused as refusal:
            # Both faults are named, so that nobody sends a lossless copy only to have it refused again.
            also = refusal.code != "lossy" and _is_lossy(acquisition)
            refusals.append(Refused(refusal.code, f"{refusal} {LOSSY}" if also else refusal.message))
    raise refusals[0]


def _score(acquisition: Acquisition, order: Order, checkpoints: Checkpoints | None) -> Result:
    stack = lay_out(acquisition)
    if checkpoints:
        checkpoints.laid_out(stack)
    subject = read_subject(stack.frames[0].storage.path)
    patient = Patient(subject.patient_id, subject.issuer, subject.birth_date, subject.sex)
    knowledge = order.knowledge.about(patient, (subject.study_date, subject.study_time))
    volume = read_volume(stack)
    mask = read_lung_mask(order.lung_mask, stack) if order.lung_mask else None
    known = knowledge.digest + ("" if mask is None else str(zlib.crc32(mask.data)))
    fingerprint = Fingerprint(subject, stack, volume, order.method, known)
    if checkpoints:
        checkpoints.read(fingerprint)
    chest = find_chest(volume, mask)
    del volume  # the chest is half its size
    findings = measure(segment_chest(chest, mask), order.method)
    findings = replace(findings, caveats=(*_source_caveats(acquisition, order), *findings.caveats))
    identity = Identity(subject, fingerprint.of(order.predecessor), order.predecessor)
    scores = knowledge.added_to(scores_of(subject, stack, findings, identity.revision))
    return Result(stack, findings, fingerprint, identity, scores)


def _is_lossy(acquisition: Acquisition) -> bool:
    return any(frame.lossy for frame in acquisition.frames)


def _source_caveats(acquisition: Acquisition, order: Order) -> list[Caveat]:
    if (lossy := _is_lossy(acquisition)) and not order.method.allow_lossy:
        raise Refused("lossy", f"{LOSSY} Send the originals.")
    several = Caveat("several_acquisitions", f"The series holds several acquisitions. Scored: {acquisition.name}.")
    found = {Caveat("lossy", LOSSY): lossy, several: acquisition.name, CORRECTED: order.lung_mask}
    return [caveat for caveat, holds in found.items() if holds]
