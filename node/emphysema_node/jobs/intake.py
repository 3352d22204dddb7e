"""Taking in one association's images, and noting when each series may be complete."""

import time
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from emphysema_node import NAME
from emphysema_node.config import Peer
from emphysema_node.dicom.acquisitions import not_ct
from emphysema_node.dicom.header import CT_CLASSES, Attributes
from emphysema_node.dicom.subject import subject_of
from emphysema_node.jobs.choice import header_rank
from emphysema_node.jobs.site import Site, audit
from emphysema_node.jobs.tables import AuditEntry, Fetch, Series, State, Transfer, searchable
from emphysema_node.logs import log
from emphysema_node.network.listener import Instance

# Analysis starts after this share of `settle_seconds`. Its outcome is held for the rest, and new images void it.
START_SHARE = 0.25


@dataclass
class _Tally:
    transfer_id: int
    audit_id: int
    noted_at: float
    images: int = 0


class Intake:
    """The database hears of a series before its first image is written, and then about once a second."""

    def __init__(self, site: Site, executor: str, peer: Peer, address: str) -> None:
        self._site, self._executor, self._peer = site, executor, peer
        self._party = f"{peer.ae_title} at {address}"
        self._tallies: dict[str, _Tally] = {}
        self._discarded: set[str] = set()
        self._note_every = min(1.0, site.settings.node.quiet_seconds / 4)

    def store(self, instance: Instance) -> None:
        if instance.sop_class not in CT_CLASSES:
            self._discard(instance)
            return
        self._site.spool.require_room(len(instance.file[1]))
        self._note(instance)
        self._site.spool.save(instance.series, instance.sop_instance, instance.file)
        self._tallies[instance.series].images += 1
        # If the disk stalled, the series may have been taken for complete meanwhile.
        self._note(instance)

    def end(self) -> None:
        if not self._tallies:
            return
        now = time.time()
        with self._site.database.writing() as session:
            for uid, tally in sorted(self._tallies.items()):
                _count(session, tally)
                end_transfer(self._site, session, uid, tally.transfer_id, now)
                log.info("received", series=uid, sender=self._peer.ae_title, images=tally.images)
        self._site.changed.set()

    def _note(self, instance: Instance) -> None:
        now, tally = time.time(), self._tallies.get(instance.series)
        if tally and now - tally.noted_at < self._note_every:
            return
        with self._site.database.writing() as session:
            series = self._series(session, instance, now)
            series.become(State.RECEIVING, now, due_at=now + self._note_every + self._site.settings.node.quiet_seconds)
            series.last_image_at, series.draft, series.tries, series.has_images = now, None, 0, True
            transfer = session.get(Transfer, tally.transfer_id) if tally else None
            if tally and transfer and transfer.series_uid == series.uid:
                transfer.last_image_at, transfer.open, tally.noted_at = now, True, now
                _count(session, tally)
            else:
                for column, value in _identity(instance).items():
                    setattr(series, column, value)
                fetched = self._is_fetched(session, instance)
                transfer = Transfer(
                    series_uid=series.uid,
                    executor=self._executor,
                    sender=self._peer.ae_title,
                    fetched=fetched,
                    destinations="" if fetched else "\\".join(self._peer.destinations),
                    last_image_at=now,
                    open=True,
                )
                session.add(transfer)
                entry = audit(session, "received", self._party, series.uid)
                session.flush()
                tally = _Tally(transfer.id, entry.id, now)
            self._site.spool.prepare(series.uid)
        self._tallies[instance.series] = tally

    def _is_fetched(self, session: Session, instance: Instance) -> bool:
        """Some archives name themselves as a move's originator. With none named, a routing rule may be sending."""
        asked = sa.select(sa.exists().where(Fetch.moving == instance.series))
        ours = instance.moved_for == self._site.settings.node.ae_title
        return ours or bool(instance.moved_for and session.scalar(asked))

    def _discard(self, instance: Instance) -> None:
        """A routing rule sends our own results back; they leave no trace. Other objects leave their series' row."""
        if instance.series in self._discarded or Attributes(instance.head).text("Manufacturer") == NAME:
            return
        with self._site.database.writing() as session:
            self._series(session, instance, time.time())
            audit(session, "discarded", self._party, instance.series, instance.sop_class.name)
        self._discarded.add(instance.series)

    def _series(self, session: Session, instance: Instance, now: float) -> Series:
        """The series' row, locked. A new one starts as skipped, which it stays unless CT images come."""
        if series := session.get(Series, instance.series, with_for_update=True):
            return series
        insert = postgresql.insert if self._site.database.shared else sqlite.insert
        times = dict.fromkeys(("first_image_at", "last_image_at", "changed_at"), now)
        row = {"uid": instance.series, "state": State.SKIPPED, "reason": not_ct(instance.sop_class).message}
        session.execute(insert(Series).values(**row, **times, **_identity(instance)).on_conflict_do_nothing())
        return session.get_one(Series, instance.series, with_for_update=True)


def end_transfer(site: Site, session: Session, series_uid: str, transfer_id: int, now: float) -> None:
    """When a series' last association ends, however it ends, the series is looked at after a moment."""
    node = site.settings.node
    series = session.get(Series, series_uid, with_for_update=True)
    mine = Transfer.series_uid == series_uid
    session.execute(sa.update(Transfer).where(mine, Transfer.id == transfer_id).values(open=False))
    others = sa.exists().where(mine, Transfer.open, Transfer.last_image_at > now - node.quiet_seconds)
    if series and series.state == State.RECEIVING and not session.scalar(sa.select(others)):
        series.become(State.WAITING, now, due_at=now + START_SHARE * node.settle_seconds)
        series.last_image_at = now


def end_transfers_of(site: Site, executor: str) -> None:
    """For a process that died with associations open."""
    with site.database.writing() as session:
        left = sa.select(Transfer.series_uid, Transfer.id).where(Transfer.open, Transfer.executor == executor)
        for series_uid, transfer_id in session.execute(left.order_by(Transfer.series_uid)).all():
            end_transfer(site, session, series_uid, transfer_id, time.time())


def _count(session: Session, tally: _Tally) -> None:
    session.execute(
        sa.update(AuditEntry).where(AuditEntry.id == tally.audit_id).values(detail=f"{tally.images} images")
    )


def _identity(instance: Instance) -> dict[str, str | int]:
    found = Attributes(instance.head)
    thickness_mm, kernel = found.number("SliceThickness"), found.text("ConvolutionKernel")
    subject = subject_of(instance.head)
    return {
        "study_uid": subject.study_uid,
        "patient_id": subject.patient_id,
        "issuer": subject.issuer,
        "patient_name": subject.patient_name,
        "accession_number": subject.accession_number,
        "study_date": subject.study_date,
        "study_time": subject.study_time,
        "description": subject.series_description,
        "search": searchable(f"{subject.patient_name} | {subject.patient_id} | {subject.accession_number}"),
        "rank": header_rank(thickness_mm, kernel, subject.series_description),
    }
