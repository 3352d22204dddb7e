"""What every part of the node works on."""

import threading
import time
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from emphysema_node.config import Settings
from emphysema_node.jobs.database import Database
from emphysema_node.jobs.spool import Spool
from emphysema_node.jobs.tables import AuditEntry


class TryAgain(Exception):
    """Has DBOS run the step again, after a pause."""


@dataclass(frozen=True)
class Site:
    """Setting `changed` has this process's dispatcher look at the tables at once."""

    settings: Settings
    spool: Spool
    database: Database
    changed: threading.Event = field(default_factory=threading.Event)
    started_at: float = field(default_factory=time.time)


def open_site(settings: Settings) -> Site:
    return Site(settings, Spool(settings.node), Database(settings.node))


def audit(session: Session, action: str, party: str, series_uid: str | None, detail: str = "") -> AuditEntry:
    entry = AuditEntry(at=time.time(), action=action, party=party, series_uid=series_uid, detail=detail)
    session.add(entry)
    return entry
