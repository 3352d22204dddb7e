"""One attempt at getting a revision's files to one destination."""

import time
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.orm import Session

from emphysema_node.dicom.identity import FILES
from emphysema_node.jobs.site import Site, TryAgain, audit
from emphysema_node.jobs.tables import SCORED, Delivery, Revision, Series, State
from emphysema_node.logs import log
from emphysema_node.network.sender import Fate, Receipt, Unreachable, store

# A destination that is down is tried for ever. One that is up but keeps failing on a file would hold up the files
# behind it, so that file is given up: after 5 error statuses, or 30 broken transfers (about half an hour).
STRIKES = {Fate.FAILED: 6, Fate.BROKEN_OFF: 1}
MOST_STRIKES = 30


def order_deliveries(revision: Revision, destinations: Iterable[str]) -> None:
    """A destination that has the revision, or is about to, is not sent it again."""
    for title in sorted(set(destinations) - {delivery.destination for delivery in revision.deliveries}):
        revision.deliveries.append(delivery := Delivery(destination=title, settled={}, reason=""))
        delivery.new_job()


def order_again(delivery: Delivery, *, everything: bool) -> None:
    delivery.settled = {} if everything else {name: why for name, why in delivery.settled.items() if not why}
    delivery.strikes, delivery.reason = 0, ""
    delivery.new_job()
    reflect_deliveries(delivery.revision.series)


def reflect_deliveries(series: Series) -> None:
    """A scored series' state and reason are those of its deliveries."""
    if series.state in SCORED:
        deliveries = [delivery for revision in series.revisions for delivery in revision.deliveries]
        undrawn = [revision.reason for revision in series.revisions if revision.reason]
        pending = any(delivery.job for delivery in deliveries) or any(revision.job for revision in series.revisions)
        failed = undrawn or any(delivery.failed for delivery in deliveries)
        reasons = " ".join(
            dict.fromkeys([*undrawn, *(f"{d.destination}: {d.reason}." for d in deliveries if d.reason)])
        )
        reasons = reasons if deliveries else f"{reasons} No results are sent for it.".strip()
        series.become(
            State.SENDING if pending else State.UNDELIVERED if failed else State.DELIVERED, time.time(), reasons
        )


def deliver(site: Site, job: str) -> None:
    with site.database.reading() as session:
        if not (delivery := session.scalar(sa.select(Delivery).where(Delivery.job == job))):
            return
        revision, peer = delivery.revision, site.settings.destinations.get(delivery.destination)
    folder = site.spool.results / revision.fingerprint
    paths = _unsent(delivery, folder)
    receipts, outage = [], ""
    if peer is None or not revision.has_files or not folder.exists():
        why = "the result files have expired" if peer else "it is no longer a peer with a port"
        receipts = [Receipt(path, Fate.REFUSED, why) for path in paths or [folder / FILES["report"]]]
    else:
        try:
            for receipt in store(site.settings, peer, paths):
                receipts.append(receipt)
        except Unreachable as error:
            outage = str(error)
    with site.database.writing() as session:
        delayed = _record(session, revision.series_uid, job, receipts, outage, folder)
    site.changed.set()
    if delayed:
        raise TryAgain


def _unsent(delivery: Delivery, folder: Path) -> list[Path]:
    return [folder / name for name in FILES.values() if name not in delivery.settled and (folder / name).exists()]


def _record(session: Session, series_uid: str, job: str, receipts: list[Receipt], outage: str, folder: Path) -> bool:
    """Whether to try again after a pause."""
    series = session.get(Series, series_uid, with_for_update=True)
    delivery = session.scalar(sa.select(Delivery).where(Delivery.job == job))
    if not series or not delivery:
        return False
    passing = [receipt for receipt in receipts if receipt.fate in STRIKES]
    if not outage:
        delivery.strikes += max((STRIKES[receipt.fate] for receipt in passing), default=0)
    if delivery.strikes >= MOST_STRIKES:
        passing = []
    delivery.settled = delivery.settled | {r.path.name: r.reason for r in receipts if r not in passing}
    given_up = [f"{name} was not stored, as {why}" for name, why in delivery.settled.items() if why]
    delay = outage or next((receipt.reason for receipt in passing), "")
    earlier, delivery.reason = delivery.reason, "; ".join([*given_up, *([f"{delay}; trying again"] if delay else [])])
    if not delay:
        delivery.job = None
        # The pictures were drawn meanwhile.
        if _unsent(delivery, folder):
            delivery.new_job()
    if stored := [receipt.path.name for receipt in receipts if receipt.fate is Fate.STORED]:
        audit(
            session,
            "sent",
            delivery.destination,
            series_uid,
            (f"revision {delivery.revision.number}: " if delivery.revision.number else "") + ", ".join(stored),
        )
        log.info("sent", series=series_uid, destination=delivery.destination, files=len(stored))
    if delivery.reason and delivery.reason != earlier:
        log.warning("not delivered", series=series_uid, destination=delivery.destination, reason=delivery.reason)
    reflect_deliveries(series)
    return bool(delay)
