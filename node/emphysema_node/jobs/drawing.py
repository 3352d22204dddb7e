"""One attempt at a revision's pictures and PDF. They follow its scores, so that they never delay them."""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.orm import Session

from emphysema_node.dicom.identity import Predecessor
from emphysema_node.jobs.delivering import reflect_deliveries
from emphysema_node.jobs.site import Site, TryAgain
from emphysema_node.jobs.spool import sync, sync_all
from emphysema_node.jobs.tables import Revision, Series
from emphysema_node.logs import log
from emphysema_node.report.outputs import EVIDENCE_FILE, SUBJECT_FILE, Outputs
from emphysema_node.workers import MOST_TRIES, WorkerFailed, Workers


def draw(site: Site, workers: Workers, job: str) -> None:
    with site.database.reading() as session:
        if not (revision := _revision_of(session, job)):
            return
    reports, folder = site.settings.reports, site.spool.results / revision.fingerprint
    outputs, fault = Outputs(summary_image=reports.summary_image, pdf=reports.pdf), ""
    draft = site.spool.new_scratch(folder)
    try:
        if (folder / EVIDENCE_FILE).exists():
            workers.run(_draw, folder, revision.fingerprint, revision.predecessor, outputs, draft)
    except WorkerFailed as error:
        fault = f"Drawing the report {error}."
        log.warning("drawing failed", series=revision.series_uid, reason=fault)
    except OSError:
        site.spool.discard(draft)
        raise
    with site.database.writing() as session:
        session.get(Series, revision.series_uid, with_for_update=True)
        if revision := _revision_of(session, job):
            _record(revision, fault, draft)
    site.spool.discard(draft)
    site.changed.set()
    if revision and revision.job:
        raise TryAgain
    if revision and not fault:
        for name in (EVIDENCE_FILE, SUBJECT_FILE):
            (folder / name).unlink(missing_ok=True)


def _revision_of(session: Session, job: str) -> Revision | None:
    return session.scalar(sa.select(Revision).where(Revision.job == job))


def _record(revision: Revision, fault: str, draft: Path) -> None:
    """Files appear under the series' lock, which a delivery takes to see whether it has sent all that there is."""
    revision.tries += bool(fault)
    if fault and revision.tries < MOST_TRIES:
        return
    revision.job, revision.reason = None, fault
    if not fault and draft.exists():
        for path in draft.iterdir():
            path.replace(draft.parent / path.name)
        sync(draft.parent)
        for delivery in revision.deliveries:
            if not delivery.job:
                delivery.new_job()
    reflect_deliveries(revision.series)


def _draw(folder: Path, fingerprint: str, predecessor: Predecessor | None, outputs: Outputs, draft: Path) -> None:
    from emphysema_node.report.documents import draw_later

    draft.mkdir()
    draw_later(folder, fingerprint, predecessor, outputs, draft)
    sync_all(draft)
