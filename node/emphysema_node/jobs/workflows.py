"""The durable workflows, and the queues that DBOS runs them from.

Steps retry in memory, without limit: a restart therefore tries again at once, and never counts against a series.
A workflow's only argument is its job ID, so DBOS stores nothing about patients.
"""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass

from dbos import DBOS, DBOSConfig, SetEnqueueOptions, SetWorkflowID

from emphysema_node import NAME
from emphysema_node.faults import fault_of
from emphysema_node.jobs.analysing import analyse
from emphysema_node.jobs.delivering import deliver
from emphysema_node.jobs.drawing import draw
from emphysema_node.jobs.priors import fetch_priors
from emphysema_node.jobs.site import Site, TryAgain
from emphysema_node.jobs.tables import Delivery, Fetch, Job, Revision, Series
from emphysema_node.logs import log
from emphysema_node.workers import Workers

# DBOS resumes only workflows of its own version. Ours have one step each, so every release can resume them.
WORKFLOW_VERSION = "1"
SQLITE_FILE = "workflows.sqlite"
ASSOCIATIONS_PER_DESTINATION = 3
LONGEST_PAUSE_SECONDS = 60
POLL_SECONDS = 0.5
# About how long DBOS takes to record that a workflow has ended, and so to free its place in the queue.
RECORDING_SECONDS = 0.04


@dataclass(frozen=True)
class Order:
    table: type[Job]
    job: str
    queue: str
    priority: int


class Workflows:
    """A process with no `workers` only enqueues."""

    def __init__(self, site: Site, executor: str, workers: Workers | None, worker_count: int) -> None:
        url = site.database.url
        if not site.database.shared:
            url = url.set(database=str(site.spool.root / SQLITE_FILE))
        config: DBOSConfig = {
            "name": NAME,
            "system_database_url": url.render_as_string(hide_password=False),
            "application_version": WORKFLOW_VERSION,
            "executor_id": executor,
            "log_level": "ERROR",
            "use_listen_notify": False,
        }
        DBOS(config=config)
        self._destinations = site.settings.destinations
        self._workflows: dict[type[Job], Callable[[str], None]] = {
            Series: _durable("analyse", lambda job: analyse(site, workers, job) if workers else None, "analysis"),
            Revision: _durable("draw", lambda job: draw(site, workers, job) if workers else None, "drawing"),
            Delivery: _durable("deliver", lambda job: deliver(site, job)),
            Fetch: _durable("fetch", lambda job: fetch_priors(site, job)),
        }
        # The empty name is for destinations that have left the settings, whose jobs fail with that reason.
        titles = (*self._destinations, "")
        queues = {
            f"{kind} {title}": ASSOCIATIONS_PER_DESTINATION
            for kind in ("delivery to", "fetch from")
            for title in titles
        }
        queues |= dict.fromkeys(("analysis", "drawing"), worker_count)
        DBOS.listen_queues(list(queues) if workers else [])
        DBOS.launch()
        for name, concurrency in queues.items():
            DBOS.register_queue(
                name,
                worker_concurrency=concurrency,
                polling_interval_sec=POLL_SECONDS,
                on_conflict="always_update" if workers else "never_update",
            )

    def order_of(self, row: Job) -> Order:
        """Each peer has its own queues, so a dead one holds up no other. Priors give way to new scans."""
        match row:
            case Delivery(destination=title) | Fetch(archive=title):
                kind = "delivery to" if isinstance(row, Delivery) else "fetch from"
                queue = f"{kind} {title if title in self._destinations else ''}"
            case _:
                queue = "analysis" if isinstance(row, Series) else "drawing"
        return Order(type(row), str(row.job), queue, 1 + (isinstance(row, Series) and row.is_prior))

    def enqueue(self, order: Order) -> None:
        with SetWorkflowID(order.job), SetEnqueueOptions(priority=order.priority):
            DBOS.enqueue_workflow(order.queue, self._workflows[order.table], order.job)
        DBOS.wake_queue(order.queue)

    @staticmethod
    def take_over(executor: str) -> None:
        DBOS.recover_workflows([executor])

    @staticmethod
    def forget_finished() -> None:
        """Our own tables keep the history."""
        done = DBOS.list_workflows(status="SUCCESS", limit=2000, load_input=False, load_output=False)
        DBOS.delete_workflows([workflow.workflow_id for workflow in done])


def _durable(name: str, attempt: Callable[[str], None], wakes: str = "") -> Callable[[str], None]:
    """`wakes` is a queue whose next job should not wait for the next poll."""

    def logged(error: BaseException) -> bool:
        if not isinstance(error, TryAgain):
            log.error(f"{name} interrupted", fault=fault_of(error))
        return True

    @DBOS.step(
        name=f"{name}_step",
        retries_allowed=True,
        max_attempts=sys.maxsize,
        max_interval_seconds=LONGEST_PAUSE_SECONDS,
        should_retry=logged,
    )
    def step(job: str) -> None:
        attempt(job)

    @DBOS.workflow(name=name, max_recovery_attempts=None)
    def workflow(job: str) -> None:
        step(job)
        if wakes:
            threading.Timer(RECORDING_SECONDS, DBOS.wake_queue, [wakes]).start()

    return workflow
