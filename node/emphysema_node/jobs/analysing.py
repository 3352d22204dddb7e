"""One attempt at a series that is due: have a worker examine it, and record what follows."""

import time
from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa
from sqlalchemy.orm import Session

from emphysema_node.dicom.identity import Predecessor
from emphysema_node.jobs.delivering import order_deliveries, reflect_deliveries
from emphysema_node.jobs.examination import Kind, Latest, Outcome, Request, examine
from emphysema_node.jobs.priors import earlier_scores, latest_revision, note_scored
from emphysema_node.jobs.site import Site, TryAgain
from emphysema_node.jobs.tables import Revision, Series, State
from emphysema_node.logs import log
from emphysema_node.workers import MOST_TRIES, WorkerFailed, Workers


@dataclass(frozen=True)
class _Draft:
    """An outcome, the folder with its files, and the fingerprint of the revision that it was judged against."""

    outcome: Outcome
    folder: str
    against: str | None


def analyse(site: Site, workers: Workers, job: str) -> None:
    with site.database.writing() as session:
        if not (series := _series_of(session, job)):
            return
        series.state, series.changed_at = State.ANALYSING, time.time()
        latest = _as_latest(latest_revision(site, session, series))
        against = latest.predecessor.fingerprint if latest else None
        draft = _held(site, series, against)
        knowledge = replace(site.settings.knowledge, priors=earlier_scores(site, session, series))
        series.stale &= draft is not None
        wants_notice = site.settings.reports.refusal_notice and bool(series.destinations) and not latest
    # Time during which the node was down is not quiet: the sender may have been trying.
    quiet_at = max(series.last_image_at, site.started_at) + site.settings.node.quiet_seconds
    if draft is None:
        folder = site.spool.new_draft(series.uid)
        request = Request(
            series.uid,
            site.spool.files_of(series.uid),
            site.spool.images / folder,
            site.settings.analysis.method,
            knowledge,
            site.settings.selection,
            wants_notice,
            latest,
            final=time.time() >= quiet_at,
        )
        try:
            outcome = workers.run(
                examine, request, started=lambda pid: log.info("analysing", series=series.uid, pid=pid)
            )
        except (WorkerFailed, OSError) as error:
            site.spool.discard(request.folder)
            _record_failure(site, job, error)
            return
        draft = _Draft(outcome, folder, against)
    if not _record(site, job, draft, quiet_at):
        site.spool.discard(site.spool.images / draft.folder)
    site.changed.set()


def _series_of(session: Session, job: str) -> Series | None:
    """None if new images, an operator or another machine have overtaken the job."""
    return session.scalar(sa.select(Series).where(Series.job == job).with_for_update())


def _held(site: Site, series: Series, against: str | None) -> _Draft | None:
    if not series.draft or series.draft["against"] != against:
        return None
    draft = _Draft(Outcome(**series.draft["outcome"]), series.draft["folder"], series.draft["against"])
    return draft if not draft.outcome.fingerprint or (site.spool.images / draft.folder).is_dir() else None


def _as_latest(revision: Revision | None) -> Latest | None:
    if revision is None:
        return None
    return Latest(
        revision.series_uid,
        Predecessor(revision.fingerprint, revision.number),
        (revision.low_mm, revision.high_mm),
        revision.span_digest,
        revision.scores,
        revision.has_files,
        revision.predecessor,
    )


def _record_failure(site: Site, job: str, error: WorkerFailed | OSError) -> None:
    """Only the worker's own failures count as tries. Raises `TryAgain` unless the series is set aside."""
    with site.database.writing() as session:
        if not (series := _series_of(session, job)):
            return
        if isinstance(error, OSError):
            series.reason = f"Waiting to try again: {error.strerror or error}."
        else:
            series.tries += 1
            series.reason = f"The analysis {error}, try {series.tries} of {MOST_TRIES}."
        log.warning("analysis failed", series=series.uid, reason=series.reason)
        if series.tries >= MOST_TRIES:
            series.become(State.FAILED, time.time(), f"Set aside after {MOST_TRIES} tries: the analysis {error}.")
            return
    raise TryAgain


def _record(site: Site, job: str, draft: _Draft, quiet_at: float) -> bool:
    """Whether the draft was used."""
    outcome, now = draft.outcome, time.time()
    with site.database.writing() as session:
        # Two series of one study must not both become its first revision.
        study = sa.select(Series.study_uid).where(Series.job == job).scalar_subquery()
        session.execute(sa.select(Series.uid).where(Series.study_uid == study).order_by(Series.uid).with_for_update())
        if not (series := _series_of(session, job)):
            return False
        latest, series.draft = latest_revision(site, session, series), None
        if (latest.fingerprint if latest else None) != draft.against:
            series.become(State.WAITING, now, due_at=now)
            return False
        settled_at = series.last_image_at + site.settings.node.settle_seconds
        if outcome.kind == Kind.HAS_GAPS or (outcome.doubtful and now < quiet_at):
            series.become(State.WAITING, now, f"{outcome.reason} Waiting for more images.".strip(), due_at=quiet_at)
            series.draft = None if outcome.kind == Kind.HAS_GAPS else asdict(draft)
        elif now < settled_at:
            series.become(State.WAITING, now, due_at=settled_at)
            series.draft = asdict(draft)
        else:
            _conclude(site, session, series, draft, latest)
    log.info("examined", series=series.uid, outcome=outcome.kind, state=series.state, reason=series.reason)
    return True


def _conclude(site: Site, session: Session, series: Series, draft: _Draft, latest: Revision | None) -> None:
    outcome, now = draft.outcome, time.time()
    if outcome.kind in (Kind.SKIPPED, Kind.REFUSED):
        series.become(State(outcome.kind), now, outcome.reason)
        if outcome.fingerprint and not latest:
            told = [revision for revision in series.revisions if revision.fingerprint == outcome.fingerprint]
            order_deliveries(told[0] if told else _publish(site, series, draft), series.destinations)
        return
    # Whoever holds the results that are being replaced gets their successor too.
    destinations = series.destinations | {delivery.destination for delivery in (latest.deliveries if latest else ())}
    if outcome.kind == Kind.SCORED:
        latest = _publish(site, series, draft)
        latest.new_job()
        # A change of its own does not alter what this scan is to later ones.
        if len(series.results) == 1 or series.results[-2].scores["regions"] != latest.scores["regions"]:
            note_scored(site, session, series)
    assert latest
    if outcome.kind == Kind.RESTORED:
        site.spool.publish(draft.folder, latest.fingerprint)
        latest.has_files, latest.written_at = True, now
        latest.new_job()
    series.become(State.SKIPPED if outcome.kind == Kind.PASSED_OVER else State.SENDING, now, outcome.reason)
    order_deliveries(latest, destinations)
    reflect_deliveries(latest.series)


def _publish(site: Site, series: Series, draft: _Draft) -> Revision:
    outcome, now = draft.outcome, time.time()
    site.spool.publish(draft.folder, outcome.fingerprint)
    revision = Revision(
        fingerprint=outcome.fingerprint,
        number=outcome.scores.get("revision", 0),
        replaces=draft.against,
        created_at=now,
        written_at=now,
        seconds=outcome.seconds,
        low_mm=outcome.span_mm[0],
        high_mm=outcome.span_mm[1],
        span_digest=outcome.span_digest,
        scores=outcome.scores,
    )
    series.revisions.append(revision)
    return revision
