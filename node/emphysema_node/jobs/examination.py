"""What a worker process does with a spooled series. It touches no database."""

import hashlib
import time
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emphysema_node import __version__
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.verdicts import Refused, Skipped
from emphysema_node.cohort.knowledge import Knowledge
from emphysema_node.config import Selection
from emphysema_node.dicom.find import readable_headers
from emphysema_node.dicom.header import Header, is_uid
from emphysema_node.dicom.identity import Identity, Predecessor
from emphysema_node.dicom.subject import read_subject
from emphysema_node.jobs.choice import check_selected, clearly_better
from emphysema_node.jobs.spool import sync_all
from emphysema_node.report.outputs import Outputs
from emphysema_node.report.scores import Scores

if TYPE_CHECKING:
    from emphysema_node.dicom.fingerprint import Fingerprint
    from emphysema_node.dicom.stack import Stack

# Slices further than this from the lungs cannot change a result.
REACH_MM = 30
MEASURED = ("regions", "adaptive", "diaphragm", "airways", "threshold_hu", "warnings", "patient", "change", "estimates")
# Nobody waits for a score of a head; and where the images' owner is in doubt, a notice could reach the wrong study.
NO_NOTICE = ("no_lungs", "bad_uid", "mixed_patients")
OUTPUTS = Outputs(later=True)


class Kind(StrEnum):
    SCORED = "scored"
    # The latest results stand: these images give the same, or are no better.
    UNCHANGED = "unchanged"
    PASSED_OVER = "passed over"
    # The same images again, after their result files had expired: those are written anew, under the same UIDs.
    RESTORED = "restored"
    SKIPPED = "skipped"
    REFUSED = "refused"
    HAS_GAPS = "has gaps"


@dataclass(frozen=True)
class Latest:
    """The revision that new results would replace."""

    series_uid: str
    predecessor: Predecessor
    span_mm: tuple[float, float]
    span_digest: str
    scores: dict[str, Any]
    has_files: bool
    its_predecessor: Predecessor | None


@dataclass(frozen=True)
class Request:
    """`final` means that the quiet period has passed, so no more images are expected."""

    series_uid: str
    files: list[Path]
    folder: Path
    method: Method
    knowledge: Knowledge
    selection: Selection
    wants_notice: bool
    latest: Latest | None
    final: bool


@dataclass(frozen=True)
class Outcome:
    """`doubtful` means that more images could change it. The fields after it are set for a scored series."""

    kind: str
    reason: str = ""
    doubtful: bool = False
    fingerprint: str = ""
    span_mm: tuple[float, float] = (0, 0)
    span_digest: str = ""
    seconds: float = 0
    scores: dict[str, Any] = field(default_factory=dict)


class _Decided(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(frozen=True)
class _Checkpoints:
    request: Request
    description: str

    def laid_out(self, stack: Stack) -> None:
        check_selected(self.request.selection, self.description, stack.frames[0].kernel, stack.thickness_mm)
        if not self.request.final and not stack.looks_complete:
            raise _Decided(Outcome(Kind.HAS_GAPS, "Positions or instance numbers have gaps.", doubtful=True))

    def read(self, fingerprint: Fingerprint) -> None:
        latest = self.request.latest
        if latest and not latest.has_files and fingerprint.of(latest.its_predecessor) == latest.predecessor.fingerprint:
            raise _Decided(Outcome(Kind.RESTORED))
        if latest and fingerprint.of(span_mm=latest.span_mm) == latest.span_digest:
            raise _Decided(Outcome(Kind.UNCHANGED))


def _check_replaces(scores: Scores, latest: Latest) -> None:
    if latest.series_uid != scores["series_instance_uid"]:
        if not clearly_better(scores, than=latest.scores):
            reason = f"Not clearly more suitable than series {latest.series_uid} of this study, which was scored."
            raise _Decided(Outcome(Kind.PASSED_OVER, reason))
    elif all(scores.get(key) == latest.scores.get(key) for key in MEASURED):
        raise _Decided(Outcome(Kind.UNCHANGED))


def _refusal(request: Request, headers: list[Header], verdict: Refused) -> Outcome:
    """With a notice, its fingerprint is set."""
    from emphysema_node.report.documents import write_notice

    fingerprint = ""
    if request.wants_notice and verdict.code not in NO_NOTICE:
        subject = read_subject(next(header.path for header in headers if header.frames))
        if is_uid(subject.study_uid):
            fingerprint = hashlib.sha256(repr((__version__, subject, verdict.message)).encode()).hexdigest()
            request.folder.mkdir()
            write_notice(Identity(subject, fingerprint), verdict.message, request.folder)
            sync_all(request.folder)
    return Outcome(Kind.REFUSED, verdict.message, doubtful=True, fingerprint=fingerprint)


def examine(request: Request) -> Outcome:
    # The node's own process imports this module for its types, and must not load the analysis.
    from emphysema_node.pipeline import Order, process

    started = time.monotonic()
    if not (headers := readable_headers(request.files)):
        return Outcome(Kind.REFUSED, "Every image is damaged or has no pixels. Send them again.", doubtful=True)
    latest = request.latest
    order = Order(request.method, request.knowledge, latest.predecessor if latest else None)
    checkpoints = _Checkpoints(request, headers[0].description)
    try:
        result = process(headers, order, checkpoints)
        if latest:
            _check_replaces(result.scores, latest)
    except _Decided as decided:
        if latest and decided.outcome.kind == Kind.RESTORED:
            process(headers, replace(order, predecessor=latest.its_predecessor)).write(request.folder, OUTPUTS)
            sync_all(request.folder)
        return decided.outcome
    except Skipped as verdict:
        return Outcome(Kind.SKIPPED, verdict.message)
    except Refused as verdict:
        return _refusal(request, headers, verdict)
    result.write(request.folder, OUTPUTS)
    sync_all(request.folder)
    low_mm, high_mm = result.findings.anatomy.span_mm
    span_mm = low_mm - REACH_MM, high_mm + REACH_MM
    clipped = not result.findings.anatomy.ends_inside
    return Outcome(
        Kind.SCORED,
        "The lungs reach the end of the images." if clipped else "",
        clipped,
        result.identity.fingerprint,
        span_mm,
        result.fingerprint.of(span_mm=span_mm),
        time.monotonic() - started,
        result.scores,
    )
