"""Decoding on every core. The codecs hold the GIL, so threads cannot share that work; forked processes can."""

import mmap
import multiprocessing
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from emphysema_node.analysis.cores import own_cores
from emphysema_node.analysis.volume import Hu


def shared_volume(shape: tuple[int, int, int]) -> Hu:
    """An array that forked processes write to for us. Raises `MemoryError`."""
    try:
        return np.frombuffer(mmap.mmap(-1, 2 * int(np.prod(shape))), np.int16).reshape(shape)
    except OSError:
        raise MemoryError from None


def in_forks(work: Callable[[int], str | None], count: int, *, crashed: str) -> list[str | None]:
    """`work` for each index below `count`. If a process dies, all of its indices give `crashed`."""
    context, shares = multiprocessing.get_context("fork"), own_cores()

    def run(share: int, pipe: Connection[Any, Any]) -> None:
        pipe.send([work(index) for index in range(share, count, shares)])

    running = []
    for share in range(shares):
        ours, theirs = context.Pipe(duplex=False)
        with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            # Python warns of forking beside threads. The child takes no lock that one of them could hold.
            (process := context.Process(target=run, args=(share, theirs))).start()
        running.append((process, ours))
    results: list[str | None] = [crashed] * count
    for share, (process, ours) in enumerate(running):
        with ours, suppress(EOFError):
            results[share::shares] = ours.recv()
        process.join()
    return results
