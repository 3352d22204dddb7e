"""Turning rows that are due into workflows, and taking over from processes that have died.

A job is first written to our tables and then handed to DBOS under the same ID, so a crash between the two loses
nothing and doubles nothing.
"""

import time
import uuid

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from emphysema_node.jobs.intake import end_transfers_of
from emphysema_node.jobs.priors import revise_stale
from emphysema_node.jobs.site import Site
from emphysema_node.jobs.tables import Delivery, Executor, Fetch, Job, Revision, Series, State
from emphysema_node.jobs.workflows import Workflows
from emphysema_node.logs import log

BATCH = 200


def dispatch(site: Site, workflows: Workflows) -> float | None:
    """Start what is due. Returns the time at which the next series will be."""
    now = time.time()
    revise_stale(site)
    _queue_due(site, now)
    hand_over(site, workflows)
    with site.database.reading() as session:
        return session.scalar(sa.select(sa.func.min(Series.due_at)).where(Series.due_at > now))


def hand_over(site: Site, workflows: Workflows, *, again: bool = False) -> None:
    """With `again`, also the jobs that DBOS should know already: after a restore from backup it does not."""
    tables: list[type[Job]] = [Delivery, Series, Revision, Fetch]
    for table in tables:
        # "> ''" means "is not null", in a form for which SQLite uses the index.
        waiting = sa.select(table).where(table.job > "", sa.true() if again else ~table.enqueued)
        with site.database.reading() as session:
            orders = [workflows.order_of(row) for row in session.scalars(waiting)]
        for order in orders:
            workflows.enqueue(order)
        for order in orders:
            with site.database.writing() as session:
                session.execute(sa.update(table).where(table.job == order.job).values(enqueued=True))


def _queue_due(site: Site, now: float) -> None:
    """Where only a study's best series is wanted, its series take turns, likeliest first."""
    due = sa.select(Series.uid, Series.study_uid, Series.rank).where(Series.due_at <= now)
    one_at_a_time = site.settings.selection.series == "best"
    if one_at_a_time:
        sibling = aliased(Series)
        due = due.where(~sa.exists().where(sibling.study_uid == Series.study_uid, sibling.job.is_not(None)))
    with site.database.reading() as session:
        found = sorted(session.execute(due.order_by(Series.due_at).limit(BATCH)), key=lambda row: row.rank)
    chosen: dict[str, str] = {}
    for row in found:
        chosen.setdefault(row.study_uid if one_at_a_time else row.uid, row.uid)
    for uid in chosen.values():
        queued = {"state": State.QUEUED, "changed_at": now, "due_at": None, "job": uuid.uuid4().hex, "enqueued": False}
        with site.database.writing() as session:
            session.execute(sa.update(Series).where(Series.uid == uid, Series.due_at <= now).values(queued))


class Pulse:
    """Says that this process lives, and takes over the work of one that has been silent for too long."""

    def __init__(self, site: Site, workflows: Workflows, executor: str) -> None:
        self._site, self._workflows, self._executor = site, workflows, executor
        # When we last saw each heartbeat change, by our own clock: the machines' clocks need not agree.
        self._heard: dict[str, tuple[float, float]] = {}

    def beat(self) -> None:
        heard, self._heard = self._heard, {}  # if the database is down, nobody's silence counts
        with self._site.database.writing() as session:
            session.merge(Executor(name=self._executor, seen_at=time.time()))
            others = session.scalars(sa.select(Executor).where(Executor.name != self._executor)).all()
        now = time.monotonic()
        for other in others:
            seen_at, since = heard.get(other.name, (other.seen_at, now))
            self._heard[other.name] = (other.seen_at, since if seen_at == other.seen_at else now)
            if now - self._heard[other.name][1] > self._site.settings.node.takeover_seconds:
                self._take_over(other)

    def _take_over(self, dead: Executor) -> None:
        """Should it only have been paused, its job IDs no longer match when it wakes, or it repeats the same UIDs."""
        self._workflows.take_over(dead.name)
        end_transfers_of(self._site, dead.name)
        with self._site.database.writing() as session:
            session.execute(sa.delete(Executor).where(Executor.name == dead.name, Executor.seen_at == dead.seen_at))
        log.warning("took over", executor=dead.name)
