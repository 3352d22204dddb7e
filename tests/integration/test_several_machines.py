"""Receivers and workers as separate processes, on PostgreSQL and one spool."""

import os
import signal

import pytest

from tests.kit.chests import routine
from tests.kit.servers import RESULTS, eventually, storescu


@pytest.fixture
def cluster(new_node, archive, postgres, tmp_path):
    shared = {"database_url": postgres.new_database(), "data_dir": str(tmp_path / "shared"), "takeover_seconds": 4}

    def start(*roles):
        nodes = [new_node(archive.peer, role=role, node=shared).start(until=None) for role in roles]
        for node in nodes:
            eventually(lambda node=node: node.status("readyz") == 200, explain=node.log.read_text)
        return nodes

    return start


def the_one_analysing(workers, scan):
    return eventually(lambda: [w for w in workers if any(e["series"] == scan.uid for e in w.events("analysing"))])[0]


def test_killing_a_receiver_and_a_worker_and_restarting_the_database_loses_nothing(
    cluster, archive, postgres, new_scan
):
    first, second, *workers = cluster("receiver", "receiver", "worker", "worker")
    split, interrupted, *others = scans = [new_scan(), new_scan(routine().volume), *(new_scan() for _ in range(4))]
    first.send(split.paths[:30])
    second.send(split.paths[30:])
    first.reaches(split.uid, "delivered")

    first.send(interrupted.paths)
    the_one_analysing(workers, interrupted).kill()
    first.send(others[0].paths)
    first.kill()
    second.send(others[1].paths)
    postgres.stop()
    assert second.status("readyz") == 503
    assert "OutOfResources" in storescu(second.port, others[2].paths[:1], "-v").stderr
    postgres.start()
    second.send(others[2].paths + others[3].paths)

    for scan in scans:
        second.reaches(scan.uid, "delivered")
    assert len(archive.uids()) == len(scans) * RESULTS
    assert not second.events("analysing")


def test_a_worker_that_was_given_up_and_comes_back_does_no_harm(cluster, archive, new_scan):
    receiver, *workers = cluster("receiver", "worker", "worker")
    scan = new_scan(routine().volume)
    receiver.send(scan.paths)
    frozen = the_one_analysing(workers, scan)
    os.killpg(frozen.process.pid, signal.SIGSTOP)
    receiver.reaches(scan.uid, "delivered")
    os.killpg(frozen.process.pid, signal.SIGCONT)

    next(worker for worker in workers if worker is not frozen).kill()
    later = new_scan()
    receiver.send(later.paths)
    receiver.reaches(later.uid, "delivered")
    assert len(archive.received) == len(archive.uids()) == 2 * RESULTS
    assert receiver.query("SELECT count(*) FROM revisions") == [(2,)]
