"""The durable workflows, and the queues that DBOS runs them from.

Steps retry in memory, without limit: a restart therefore tries again at once, and never counts against a series.
A workflow's only argument is its job ID, so DBOS stores nothing about patients.
"""

import sys
from collections.abc import Callable

from dbos import DBOS, DBOSConfig, SetWorkflowID

from emphysema_node import NAME
from emphysema_node.faults import fault_of
from emphysema_node.jobs.analysing import TryAgain, analyse
from emphysema_node.jobs.delivering import Undelivered, deliver
from emphysema_node.jobs.site import Site
from emphysema_node.logs import log
from emphysema_node.workers import Workers

# DBOS resumes only workflows of its own version. Ours have one step each, so every release can resume them.
WORKFLOW_VERSION = "1"
SQLITE_FILE = "workflows.sqlite"
ANALYSIS_QUEUE = "analysis"
ASSOCIATIONS_PER_DESTINATION = 3
LONGEST_PAUSE_SECONDS = 60
POLL_SECONDS = 0.5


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
        self._analyse = _durable("analyse", lambda job: analyse(site, workers, job) if workers else None)
        self._deliver = _durable("deliver", lambda job: deliver(site, job))
        # The empty name is for destinations that have left the settings, whose deliveries fail with that reason.
        queues = {_queue(title): ASSOCIATIONS_PER_DESTINATION for title in (*self._destinations, "")}
        queues[ANALYSIS_QUEUE] = worker_count
        DBOS.listen_queues(list(queues) if workers else [])
        DBOS.launch()
        for name, concurrency in queues.items():
            DBOS.register_queue(
                name,
                worker_concurrency=concurrency,
                polling_interval_sec=POLL_SECONDS,
                on_conflict="always_update" if workers else "never_update",
            )

    def enqueue_analysis(self, job: str) -> None:
        _enqueue(ANALYSIS_QUEUE, self._analyse, job)

    def enqueue_delivery(self, job: str, destination: str) -> None:
        _enqueue(_queue(destination if destination in self._destinations else ""), self._deliver, job)

    @staticmethod
    def take_over(executor: str) -> None:
        DBOS.recover_workflows([executor])

    @staticmethod
    def forget_finished() -> None:
        """Our own tables keep the history."""
        done = DBOS.list_workflows(status="SUCCESS", limit=2000, load_input=False, load_output=False)
        DBOS.delete_workflows([workflow.workflow_id for workflow in done])


def _queue(destination: str) -> str:
    """Each destination has its own queue, so a dead one holds up no other."""
    return f"delivery to {destination}"


def _enqueue(queue: str, workflow: Callable[[str], None], job: str) -> None:
    with SetWorkflowID(job):
        DBOS.enqueue_workflow(queue, workflow, job)
    DBOS.wake_queue(queue)


def _durable(name: str, attempt: Callable[[str], None]) -> Callable[[str], None]:
    def logged(error: BaseException) -> bool:
        if not isinstance(error, TryAgain | Undelivered):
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

    return workflow
