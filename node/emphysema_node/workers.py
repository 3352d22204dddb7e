"""Analysis in child processes, so that a series which crashes, hangs or swells takes nothing else down."""

import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, cast

import psutil

from emphysema_node.analysis.cores import cgroup_limit, share_cores, usable_cores
from emphysema_node.faults import fault_of
from emphysema_node.tuning import tune_process

# What one worker needs for a thin-slice chest, with room to spare.
WORKER_BYTES = 1500 * 2**20
# Kept back for the process that runs the workers.
RESERVED_BYTES = 400 * 2**20
WATCH_SECONDS = 0.1
# Work that fails this often in a worker is set aside.
MOST_TRIES = 3


class WorkerFailed(Exception):
    """The work itself is at fault. The message completes "the analysis …"."""


def usable_bytes() -> int:
    """The memory of this machine, or the container's share of it, less our own."""
    limits = cgroup_limit("memory.max", "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limits]) - RESERVED_BYTES


def default_workers() -> int:
    return max(min(usable_cores(), usable_bytes() // WORKER_BYTES), 1)


class Workers:
    """A fixed number of processes, each replaced when it fails. `warm` has them load everything before any work."""

    def __init__(self, count: int, *, timeout_seconds: float, most_bytes: float, warm: bool) -> None:
        self._timeout_seconds, self._most_bytes = timeout_seconds, most_bytes
        self._busy, self._counting = multiprocessing.RawValue(c_int, 0), threading.Lock()
        self._all = [_Worker(warm, self._busy) for _ in range(count)]
        # Last in, first out: a quiet node keeps using the same process.
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._all:
            self._idle.put(worker)

    @property
    def ready(self) -> bool:
        return any(worker.ready.is_set() for worker in self._all)

    def run[Result](
        self, work: Callable[..., Result], *arguments: object, started: Callable[[int], None] | None = None
    ) -> Result:
        """Call a module's function in a worker, and `started` with its process ID.

        Raises `WorkerFailed`, or `OSError` if the fault is the machine's, such as a full disk.
        """
        worker = self._idle.get()
        self._count_busy()
        try:
            return cast(Result, worker.run(work, arguments, started, self._timeout_seconds, self._most_bytes))
        finally:
            self._idle.put(worker)
            self._count_busy()

    def _count_busy(self) -> None:
        with self._counting:
            self._busy.value = len(self._all) - self._idle.qsize()

    def stop(self) -> None:
        for worker in self._all:
            worker.stop()


class _Worker:
    def __init__(self, warm: bool, busy: c_int) -> None:
        self.ready = threading.Event()
        self._warm, self._busy, self._stopped = warm, busy, False
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.ready.clear()
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._warm, self._busy), daemon=True)
        self._process.start()
        theirs.close()
        self._greeting = threading.Thread(target=self._await_greeting, daemon=True)
        self._greeting.start()

    def _await_greeting(self) -> None:
        with suppress(EOFError, OSError):
            self._pipe.recv()
            self.ready.set()

    def _replace(self) -> None:
        self._process.kill()
        self._process.join()
        self._greeting.join()
        self._pipe.close()
        if self._stopped:
            raise InterruptedError("stopping")
        self._start()

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()

    def run(
        self,
        work: Callable[..., object],
        arguments: tuple[object, ...],
        started: Callable[[int], None] | None,
        timeout_seconds: float,
        most_bytes: float,
    ) -> object:
        if not self._process.is_alive():
            self._replace()
        self._greeting.join()
        if not self.ready.is_set():
            raise ChildProcessError("the worker did not start")
        assert self._process.pid
        if started:
            started(self._process.pid)
        try:
            self._pipe.send((work, arguments))
            self._watch(psutil.Process(self._process.pid), timeout_seconds, most_bytes)
            result, error = self._pipe.recv()
        except EOFError, OSError, psutil.Error:
            self._process.join(1)
            code = self._process.exitcode or 0
            self._replace()
            raise WorkerFailed(f"crashed ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})") from None
        except WorkerFailed:
            self._replace()
            raise
        if error:
            raise error
        return result

    def _watch(self, process: psutil.Process, timeout_seconds: float, most_bytes: float) -> None:
        # Time is counted in watches, so that a machine that was paused does not blame the series.
        for _ in range(round(timeout_seconds / WATCH_SECONDS) + 1):
            if self._pipe.poll(WATCH_SECONDS):
                return
            if process.memory_info().rss > most_bytes:
                raise WorkerFailed(f"needed more than {most_bytes / 2**20:.0f} MB of memory")
        raise WorkerFailed(f"took more than {timeout_seconds:g} s")


def _serve(pipe: Connection[Any, Any], warm: bool, busy: c_int) -> None:
    tune_process()
    share_cores(busy)
    # The parent ends it like a daemon, but it may fork to decode.
    multiprocessing.current_process().daemon = False
    # Signals to the whole group are the parent's to act on.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Answering senders comes first, and if memory runs out the kernel should take this process.
    os.nice(5)
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("900")
    if warm:
        from emphysema_node.warm_up import warm_up

        warm_up()
    pipe.send(None)
    with suppress(EOFError):
        while True:
            work, arguments = pipe.recv()
            try:
                pipe.send((work(*arguments), None))
            except OSError as error:
                pipe.send((None, OSError(error.errno, error.strerror)))
            except Exception as error:  # noqa: BLE001  reported to the parent
                pipe.send((None, WorkerFailed(f"failed ({fault_of(error)})")))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
