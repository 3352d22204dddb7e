"""A series to its results. `analyze` and the node both call `process`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from emphysema_node.analysis.findings import Findings, measure
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.segmentation.anatomy import segment
from emphysema_node.analysis.verdicts import Caveat, Refused
from emphysema_node.dicom.acquisitions import Acquisition, find_acquisitions
from emphysema_node.dicom.fingerprint import Fingerprint
from emphysema_node.dicom.header import Header
from emphysema_node.dicom.identity import FILES, SCORES_FILE, Identity, Predecessor
from emphysema_node.dicom.read import read_volume
from emphysema_node.dicom.seg import SegWriter
from emphysema_node.dicom.segments import plan_segs
from emphysema_node.dicom.sources import Sources
from emphysema_node.dicom.sr import build_sr
from emphysema_node.dicom.stack import Stack, lay_out
from emphysema_node.dicom.subject import read_subject
from emphysema_node.report.scores import Scores, scores_of

LOSSY = "The images were compressed with loss, which changes the noise that is measured."


@dataclass(frozen=True)
class Result:
    stack: Stack
    findings: Findings
    fingerprint: Fingerprint
    identity: Identity
    scores: Scores


class Checkpoints(Protocol):
    """Places where a caller may stop the work, by raising."""

    def laid_out(self, stack: Stack) -> None: ...

    def read(self, fingerprint: Fingerprint) -> None: ...

    def scored(self, result: Result) -> None: ...


def process(
    headers: Sequence[Header],
    method: Method,
    folder: Path,
    *,
    predecessor: Predecessor | None = None,
    checkpoints: Checkpoints | None = None,
) -> Result:
    """Score the earliest acquisition that holds whole lungs, and write its files. Raises `Skipped` or `Refused`."""
    refusals = []
    for acquisition in find_acquisitions(headers):
        try:
            result = _score(acquisition, method, predecessor, checkpoints)
        except Refused as refusal:
            refusals.append(Refused(refusal.code, refusal.message))
        else:
            if checkpoints:
                checkpoints.scored(result)
            _write(result, folder)
            return result
    raise refusals[0]


def _score(
    acquisition: Acquisition, method: Method, predecessor: Predecessor | None, checkpoints: Checkpoints | None
) -> Result:
    stack = lay_out(acquisition)
    if checkpoints:
        checkpoints.laid_out(stack)
    lossy = any(frame.lossy for frame in stack.frames)
    try:
        volume = read_volume(stack)
        subject = read_subject(stack.frames[0].storage.path)
        fingerprint = Fingerprint(subject, stack, volume, method)
        if checkpoints:
            checkpoints.read(fingerprint)
        findings = measure(segment(volume), method)
    except Refused as refusal:
        # Both faults are named, so that nobody sends a lossless copy only to have it refused again.
        raise Refused(refusal.code, f"{refusal} {LOSSY}") if lossy else refusal from None
    if lossy and not method.allow_lossy:
        raise Refused("lossy", f"{LOSSY} Send the originals.")
    caveats = [Caveat("lossy", LOSSY)] if lossy else []
    if stack.name:
        caveats.append(Caveat("several_acquisitions", f"The series holds several acquisitions. Scored: {stack.name}."))
    findings = replace(findings, caveats=(*caveats, *findings.caveats))
    identity = Identity(subject, fingerprint.of(predecessor), predecessor)
    return Result(stack, findings, fingerprint, identity, scores_of(identity, stack, findings))


def _write(result: Result, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sources, plans = Sources(result.stack, result.identity), plan_segs(result.findings)
    writer = SegWriter(sources, result.findings.anatomy.chest.box)
    for kind, plan in plans.items():
        writer.build(kind, plan).save_as(folder / FILES[kind], enforce_file_format=True)
    build_sr(sources, result.findings, plans).save_as(folder / FILES["report"], enforce_file_format=True)
    (folder / SCORES_FILE).write_text(json.dumps(result.scores, indent=1, allow_nan=False), encoding="utf-8")
