"""How many cores we may use, and running array work on all of them."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from ctypes import c_int
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
# Whole-volume passes are bound by memory bandwidth; more threads than this only contend.
MOST_THREADS = 8

_busy_workers = c_int(1)


def cgroup_limit(*names: str) -> list[int]:
    """The numbers in the first of these cgroup files that exists; empty where there is no limit."""
    words = next(((CGROUP / name).read_text().split() for name in names if (CGROUP / name).exists()), [])
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


@cache
def usable_cores() -> int:
    """The cores of this machine, or the container's share of them."""
    cores = os.process_cpu_count() or 1
    quota = cgroup_limit("cpu.max") or cgroup_limit("cpu/cpu.cfs_quota_us") + cgroup_limit("cpu/cpu.cfs_period_us")
    return min(cores, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else cores


def share_cores(busy_workers: c_int) -> None:
    """For a worker process: its pool keeps this count, in shared memory."""
    global _busy_workers
    _busy_workers = busy_workers


def own_cores() -> int:
    """Our share of the cores at this moment. Where each core has a series of its own, threads only add cost."""
    return min(math.ceil(usable_cores() / max(_busy_workers.value, 1)), MOST_THREADS)


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over threads. It pays where `work` releases the GIL, as numpy, OpenCV and our kernels do."""
    if (threads := own_cores()) == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def beside[Result](work: Callable[[], Result]) -> Future[Result]:
    """Start work on a thread of its own, for a stage that cannot fill the cores alone."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=own_cores() == 1)
    return future
