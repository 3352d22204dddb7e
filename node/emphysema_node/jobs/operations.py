"""What an operator can do. Each only changes rows, which a running node then acts on."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.orm import Session

from emphysema_node.jobs.database import SQLITE_FILE
from emphysema_node.jobs.delivering import order_again, reflect_deliveries
from emphysema_node.jobs.site import Site, audit
from emphysema_node.jobs.tables import AuditEntry, Series, State


class CannotDo(Exception):
    """The message says why not."""


def rerun(site: Site, series_uid: str, operator: str) -> None:
    """Analyse again, with today's version and settings. Results that differ go out as a revision."""
    with site.database.writing() as session:
        _analyse_again(_series(session, series_uid))
        audit(session, "rerun", operator, series_uid)


def resend(site: Site, series_uid: str, operator: str) -> None:
    """Send the latest results again, whole and under the same UIDs."""
    with site.database.writing() as session:
        series = _series(session, series_uid)
        if not series.revisions or not series.revisions[-1].deliveries:
            raise CannotDo("The series has no results, or they have no destination.")
        if not series.revisions[-1].has_files:
            raise CannotDo("The result files have expired. Use rerun, or send the images again; then resend.")
        for delivery in series.revisions[-1].deliveries:
            order_again(delivery, everything=True)
        audit(session, "resend", operator, series_uid)


def retry(site: Site, series_uid: str, operator: str) -> None:
    """Do again whatever failed or is waiting to be tried: the analysis, or the files that were not stored."""
    with site.database.writing() as session:
        series = _series(session, series_uid)
        stuck = [d for revision in series.revisions for d in revision.deliveries if d.failed or d.job]
        undrawn = [revision for revision in series.revisions if revision.reason and revision.has_files]
        for revision in undrawn:
            revision.tries, revision.reason = 0, ""
            revision.new_job()
        if series.state == State.FAILED:
            _analyse_again(series)
        elif not stuck and not undrawn:
            raise CannotDo(f"Nothing has failed: the series is {series.state}.")
        for delivery in stuck:
            order_again(delivery, everything=False)
        reflect_deliveries(series)
        audit(session, "retry", operator, series_uid)


def erase(site: Site, patient_id: str, issuer: str | None, operator: str) -> int:
    """Delete a patient's images, results, scores and rows. Returns the number of series."""
    theirs = sa.select(Series).where(Series.patient_id == patient_id).order_by(Series.uid).with_for_update()
    with site.database.writing() as session:
        found = [series for series in session.scalars(theirs) if issuer in (None, series.issuer)]
        if not patient_id or not found:
            raise CannotDo("No series has that patient ID.")
        if len(issuers := {series.issuer for series in found}) > 1:
            raise CannotDo(
                f"That ID comes from several issuers ({', '.join(map(repr, sorted(issuers)))}). Give --issuer."
            )
        for series in found:
            site.spool.discard(site.spool.series_folder(series.uid))
            for revision in series.revisions:
                site.spool.discard(site.spool.results / revision.fingerprint)
            session.execute(sa.update(AuditEntry).where(AuditEntry.series_uid == series.uid).values(series_uid=None))
            session.delete(series)
        audit(session, "erase", operator, None, f"{len(found)} series")
    site.spool.empty_trash()
    if not site.database.shared:
        with site.database.reading() as session:
            session.execute(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
    return len(found)


def back_up(site: Site, target: Path) -> None:
    """Copy the data folder of a running node. The copy is a data folder itself. PostgreSQL needs its own pg_dump."""
    if target.resolve().is_relative_to(site.spool.root) or (target.exists() and any(target.iterdir())):
        raise CannotDo("The backup needs a new or empty folder outside the data folder.")
    target.mkdir(parents=True, exist_ok=True)
    target.chmod(0o700)
    # The rows go first: a file without its row is harmless, and a row without its file is not.
    if not site.database.shared:
        source, copy = (sqlite3.connect(folder / SQLITE_FILE) for folder in (site.spool.root, target))
        with closing(source), closing(copy):
            source.backup(copy)
    for parent in (site.spool.images, site.spool.results):
        for folder in parent.iterdir():
            (target / parent.name / folder.name).mkdir(parents=True)
            for path in (path for path in folder.glob("*.*") if path.suffix != ".partial"):
                with suppress(FileNotFoundError):  # it expired meanwhile
                    shutil.copyfile(path, target / parent.name / folder.name / path.name)


def _series(session: Session, uid: str) -> Series:
    if not (series := session.get(Series, uid, with_for_update=True)):
        raise CannotDo("No series has that UID.")
    return series


def _analyse_again(series: Series) -> None:
    if not series.has_images:
        raise CannotDo("The node no longer has the images. Send them again.")
    series.become(State.WAITING, time.time(), due_at=time.time())
    series.tries, series.draft = 0, None
