"""Starting the node's parts, and stopping them."""

import fcntl
import itertools
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

import sqlalchemy as sa
import uvicorn

from emphysema_node import __version__
from emphysema_node.config import BadSettings, Settings
from emphysema_node.faults import fault_of
from emphysema_node.jobs.dispatch import Pulse, dispatch, hand_over
from emphysema_node.jobs.expiry import expire, sweep_orphans
from emphysema_node.jobs.intake import Intake, end_transfers_of
from emphysema_node.jobs.site import Site, open_site
from emphysema_node.jobs.workflows import Workflows
from emphysema_node.logs import log, start_logging
from emphysema_node.network.listener import Listener
from emphysema_node.network.tls import client_context
from emphysema_node.web.app import create_app
from emphysema_node.workers import Workers, default_workers, usable_bytes

Role = Literal["all", "receiver", "worker"]

# How soon a change by another process is noticed.
DISPATCH_SECONDS = 0.5
EXPIRY_SECONDS = 5
SWEEP_SECONDS = 600


def serve(settings: Settings, role: Role) -> None:
    """Run until SIGTERM or SIGINT. Raises `BadSettings` if the node cannot start."""
    node, stop = settings.node, threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    if role != "all" and not node.database_url:
        raise BadSettings("node.database_url: separate receivers and workers need PostgreSQL")
    if role != "worker" and not settings.peers:
        raise BadSettings("peers: none is listed, so nobody could connect")
    client_context(settings.tls)
    models = len(settings.knowledge.estimators)
    start_logging()
    with _explained("node.data_dir"):
        site = open_site(settings)
        executor = _claim_name(site, role)
    with _explained("web.port"):
        family = socket.AF_INET6 if ":" in settings.web.host else socket.AF_INET
        web_socket = socket.create_server((settings.web.host, settings.web.port), family=family)

    end_transfers_of(site, executor)
    listener = workers = None
    if role != "worker":
        with _explained("node.port"):
            listener = Listener(settings, partial(Intake, site, executor))
    count = node.workers or default_workers()
    if role != "receiver":
        most_bytes = node.worker_memory_mb * 2**20 if node.worker_memory_mb else usable_bytes()
        workers = Workers(
            count, timeout_seconds=node.analysis_timeout_seconds, most_bytes=most_bytes, warm=node.warm_up
        )
    workflows = Workflows(site, executor, workers, count)
    hand_over(site, workflows, again=True)
    chores = _start_chores(site, workflows, executor)

    def alive() -> dict[str, bool]:
        return {"dispatcher": all(c.is_alive() for c in chores), "listener": not listener or listener.listening}

    def ready() -> dict[str, bool]:
        return {
            "database": _answers(site),
            "disk": site.spool.spare_bytes() > 0,
            "workers": not workers or workers.ready,
        }

    web = uvicorn.Server(
        uvicorn.Config(create_app(site, alive, ready), log_config=None, access_log=False, server_header=False)
    )
    threading.Thread(target=web.run, args=([web_socket],), daemon=True).start()
    running = {"role": role, "executor": executor, "workers": count if workers else 0, "models": models}
    log.info("started", version=__version__, port=node.port, **running)

    stop.wait()
    if listener:
        listener.stop()
    if workers:
        workers.stop()
    log.info("stopped")
    # All that is under way is durable and resumes at the next start; a retry may be asleep for a minute.
    os._exit(0)


@contextmanager
def _explained(key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadSettings(f"{key}: {error.strerror or error}") from None


def _claim_name(site: Site, role: Role) -> str:
    """A name that no running process has and that this one has again after a restart, so it resumes its own work."""
    shared = site.database.shared
    for name in (f"{socket.gethostname()}-{role}-{n}" for n in itertools.count(1)) if shared else ["local"]:
        # The descriptor stays open, and so the lock held, for as long as the process lives.
        descriptor = os.open(site.spool.root / f"{name}.lock", os.O_CREAT | os.O_RDWR)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
        else:
            return name
    raise BadSettings("node.data_dir: another node is running on this folder")


def _start_chores(site: Site, workflows: Workflows, executor: str) -> list[threading.Thread]:
    def dispatch_and_pause() -> None:
        site.changed.clear()
        due_at = dispatch(site, workflows)
        site.changed.wait(min(due_at - time.time(), DISPATCH_SECONDS) if due_at else DISPATCH_SECONDS)

    def tidy() -> None:
        expire(site)
        workflows.forget_finished()

    chores = [(dispatch_and_pause, 0.0), (tidy, EXPIRY_SECONDS), (partial(sweep_orphans, site), SWEEP_SECONDS)]
    if site.database.shared:
        chores.append((Pulse(site, workflows, executor).beat, site.settings.node.takeover_seconds / 6))
    threads = [threading.Thread(target=_repeat, args=chore, daemon=True) for chore in chores]
    for thread in threads:
        thread.start()
    return threads


def _repeat(chore: Callable[[], None], pause_seconds: float) -> None:
    while True:
        try:
            chore()
        except Exception as error:  # noqa: BLE001  the database or the disk is away; it will be back
            log.error("chore failed", fault=fault_of(error))
            time.sleep(1)
        time.sleep(pause_seconds)


def _answers(site: Site) -> bool:
    try:
        with site.database.reading() as session:
            return bool(session.scalar(sa.select(1)))
    except sa.exc.SQLAlchemyError:
        return False
