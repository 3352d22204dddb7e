"""Deleting images and result files once they have served. Scores stay."""

import time

import sqlalchemy as sa

from emphysema_node.dicom.identity import SCORES_FILE
from emphysema_node.jobs.site import Site
from emphysema_node.jobs.tables import Delivery, Revision, Series, State
from emphysema_node.logs import log

HOUR = 3600
BATCH = 500
SERVED = (State.DELIVERED, State.SKIPPED)
UNSCORED = (State.REFUSED, State.FAILED, State.UNDELIVERED)


def expire(site: Site) -> None:
    """When the disk is short of room, what has served goes early, oldest first."""
    retention, now = site.settings.retention, time.time()
    for uid in _with_images(site, SERVED, now - retention.images_hours * HOUR):
        _delete_images(site, uid, SERVED)
    for uid in _with_images(site, UNSCORED, now - retention.unscored_images_hours * HOUR):
        _delete_images(site, uid, UNSCORED)
    for revision_id in _with_files(site, now - retention.results_hours * HOUR):
        _delete_files(site, revision_id)
    site.spool.empty_trash()

    def short_of_room() -> bool:
        # Senders are turned away at the reserve, so room is made well before it.
        return site.spool.spare_bytes() < site.spool.reserve_bytes

    for states in (SERVED, (State.REFUSED,)):
        for uid in _with_images(site, states, now) if short_of_room() else ():
            if short_of_room():
                _delete_images(site, uid, states)
                site.spool.empty_trash()
    for revision_id in _with_files(site, now, delivered=True) if short_of_room() else ():
        if short_of_room():
            _delete_files(site, revision_id)


def sweep_orphans(site: Site) -> None:
    """Images that no row knows of, left by a restore or by an erasure during analysis, expire like unscored ones."""
    before = time.time() - max(site.settings.retention.unscored_images_hours, 1) * HOUR
    with site.database.reading() as session:
        known = set(session.scalars(sa.select(Series.uid).where(Series.has_images)))
    for folder in site.spool.images.iterdir():
        if folder.name not in known and folder.stat().st_mtime < before:
            site.spool.discard(folder)


def _with_images(site: Site, states: tuple[State, ...], before: float) -> list[str]:
    query = sa.select(Series.uid).where(Series.has_images, Series.changed_at <= before, Series.state.in_(states))
    with site.database.reading() as session:
        return list(session.scalars(query.order_by(Series.changed_at).limit(BATCH)))


def _with_files(site: Site, before: float, *, delivered: bool = False) -> list[int]:
    pending = Revision.job.is_not(None) | Revision.deliveries.any(Delivery.job.is_not(None))
    query = sa.select(Revision.id).where(Revision.has_files, Revision.written_at <= before, ~pending)
    if delivered:
        query = query.where(~Revision.deliveries.any(Delivery.reason != ""), Revision.deliveries.any())
    with site.database.reading() as session:
        return list(session.scalars(query.order_by(Revision.written_at).limit(BATCH)))


def _delete_images(site: Site, uid: str, states: tuple[State, ...]) -> None:
    # Under the row's lock, which a receiver takes before it writes an image.
    with site.database.writing() as session:
        series = session.get(Series, uid, with_for_update=True)
        if series and series.state in states:
            series.has_images = False
            site.spool.discard(site.spool.series_folder(uid))
            log.info("images deleted", series=uid)


def _delete_files(site: Site, revision_id: int) -> None:
    with site.database.writing() as session:
        revision = session.get(Revision, revision_id, with_for_update=True)
        if revision and not revision.job and not any(delivery.job for delivery in revision.deliveries):
            revision.has_files = False
            for path in (site.spool.results / revision.fingerprint).glob("*"):
                if path.name != SCORES_FILE:
                    site.spool.discard(path) if path.is_dir() else path.unlink(missing_ok=True)
