import math
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from emphysema_node.analysis.cores import MOST_THREADS, own_cores, usable_cores
from emphysema_node.workers import WorkerFailed, Workers


@pytest.mark.parametrize(
    ("limits", "words"), [((0.5, 2**30), "took more than 0.5 s"), ((60, 2**20), "needed more than 1 MB")]
)
def test_a_worker_past_its_time_or_memory_is_stopped_and_replaced(limits, words, cleanup):
    workers, used = Workers(1, timeout_seconds=limits[0], most_bytes=limits[1], warm=False), []
    cleanup.callback(workers.stop)
    for _ in range(2):
        with pytest.raises(WorkerFailed, match=words):
            workers.run(time.sleep, 30, started=used.append)
    assert len(set(used)) == 2


def test_a_worker_has_all_cores_alone_and_half_of_them_beside_another(cleanup, tmp_path):
    workers = Workers(2, timeout_seconds=60, most_bytes=2**30, warm=False)
    cleanup.callback(workers.stop)
    # Reading a pipe keeps the other worker busy until the test writes to it.
    os.mkfifo(pipe := tmp_path / "pipe")
    started = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(workers.run, Path.read_bytes, pipe, started=lambda _: started.set())
        assert started.wait(60)
        beside_another = workers.run(own_cores)
        pipe.write_bytes(b"")
    assert beside_another == min(math.ceil(usable_cores() / 2), MOST_THREADS)
    assert workers.run(own_cores) == min(usable_cores(), MOST_THREADS)
