import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from emphysema_node.analysis.cores import MOST_THREADS, own_cores, usable_cores
from emphysema_node.workers import Workers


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
