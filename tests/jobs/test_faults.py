"""Kills, outages and bad series, against real processes."""

import os
import shutil
import signal
import subprocess
import threading

import psutil
import pytest
from pydicom.uid import ImplicitVRLittleEndian, SegmentationStorage

from tests.kit.chests import routine
from tests.kit.servers import ENVIRONMENT, HOST, RESULTS, dcmtk, eventually, storescu


def analysing(node, scan, times=1):
    """Wait until a worker has been handed the series this often. Returns its process ID."""
    return eventually(lambda: [e for e in node.events("analysing") if e["series"] == scan.uid][times - 1 :])[0]["pid"]


def test_a_kill_at_each_stage_loses_and_doubles_nothing(new_node, archive, new_scan, database):
    node, scan = (
        new_node(archive.peer, warm=True, node={"quiet_seconds": 3600, "settle_seconds": 8, **database}).start(),
        new_scan(),
    )

    def restart():
        node.kill()
        node.start("healthz")

    # While receiving: what was answered stays, so only the rest is sent again.
    sender = subprocess.Popen(
        [dcmtk("storescu"), "-v", "-aet", "PACS", "-aec", "EMPHYSEMA", HOST, str(node.port), *scan.paths],
        stderr=subprocess.STDOUT,
        stdout=subprocess.PIPE,
        text=True,
        env=ENVIRONMENT,
    )
    answered = 0
    for line in sender.stdout:
        answered += "Received Store Response (Success)" in line
        if answered == 10:
            node.kill()
    sender.wait()
    assert 10 <= answered < len(scan.paths)
    node.start("healthz").send(scan.paths[answered:])

    node.reaches(scan.uid, "waiting")
    restart()

    # More often than a series has tries. A frozen worker holds the job open.
    for _ in range(4):
        node.workers()[0].suspend()
        node.reaches(scan.uid, "analysing")
        restart()
    archive.stop()
    analysing(node, scan)
    node.kill()

    halfway = threading.Event()

    def die_after_two(event):
        if len(archive.received) == 2 and not halfway.is_set():
            node.kill()
            halfway.set()
        return 0

    archive.answer = die_after_two
    archive.start()
    node.start(until=None)
    assert halfway.wait(120)
    node.start("healthz").reaches(scan.uid, "delivered")
    assert len(archive.uids()) == RESULTS


def test_sigterm_finishes_the_association_and_exits_0(new_node, archive, new_scan):
    node, scan = new_node(archive.peer).start(), new_scan()
    workers = node.workers()
    sending = threading.Thread(target=node.send, args=(scan.paths,))
    sending.start()
    eventually(lambda: list(node.data.glob("spool/*/*.dcm")))
    os.killpg(node.process.pid, signal.SIGTERM)
    assert node.process.wait(30) == 0
    sending.join()
    assert len(list(node.data.glob("spool/*/*.dcm"))) == len(scan.paths)
    eventually(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))
    node.start().reaches(scan.uid, "delivered")


def test_workers_do_not_outlive_a_killed_node(new_node, archive):
    node = new_node(archive.peer).start()
    (worker,) = node.workers()
    node.process.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 30)


@pytest.mark.parametrize(
    ("blow", "words"),
    [
        (signal.SIGSEGV, "crashed (Segmentation fault)"),
        pytest.param(signal.SIGSTOP, "took more than 8 s", marks=pytest.mark.thorough),
    ],
)
def test_a_series_that_crashes_or_hangs_its_worker_is_set_aside_and_can_be_retried(
    blow, words, new_node, archive, new_scan
):
    node = new_node(archive.peer, warm=True, node={"analysis_timeout_seconds": 8}).start()
    bad, good = new_scan(routine().volume), new_scan()
    node.send(bad.paths)
    for attempt in (1, 2, 3):
        os.kill(analysing(node, bad, attempt), blow)
        if attempt == 1:
            node.send(good.paths)
    node.reaches(bad.uid, "failed", words)
    node.reaches(good.uid, "delivered")
    node.kill()
    node.settings["node"]["analysis_timeout_seconds"] = 600
    assert node.command("retry", bad.uid).exit_code == 0
    node.start().reaches(bad.uid, "delivered")


@pytest.mark.thorough
def test_a_series_that_exhausts_its_worker_is_set_aside(new_node, archive, new_scan):
    node = new_node(archive.peer, warm=True).start()
    (worker,) = node.workers()
    node.settings["node"]["worker_memory_mb"] = worker.memory_info().rss // 2**20 + 90
    node.kill()
    large, small = new_scan(routine(pixel_mm=0.7, step_mm=1.25, holes=0).volume), new_scan()
    node.start().send(large.paths)
    node.reaches(large.uid, "failed", "MB of memory")
    node.send(small.paths)
    node.reaches(small.uid, "delivered")


def test_a_worker_that_died_while_idle_costs_no_try(new_node, archive, new_scan):
    node, scan = new_node(archive.peer).start(), new_scan()
    node.workers()[0].kill()
    node.send(scan.paths)
    node.reaches(scan.uid, "delivered")
    assert not node.events("analysis failed")


def test_a_dead_destination_holds_up_no_other_and_gets_its_results_when_it_is_back(
    new_node, archive, new_archive, new_scan, database
):
    dead = new_archive("DEAD")
    console = {"ae_title": "CT01", "host": HOST, "send_results_to": ["DEAD", "PACS"]}
    node, scans = new_node(archive.peer, dead.peer, console, node=database).start(), [new_scan() for _ in range(5)]
    for scan in scans:
        node.send(scan.paths, calling="CT01")
    eventually(lambda: sum(event["files"] for event in node.events("sent")) == 5 * RESULTS)
    eventually(lambda: node.query("SELECT count(job) FROM deliveries WHERE destination = 'PACS'") == [(0,)])
    node.reaches(scans[0].uid, "sending", "DEAD: it does not answer")
    node.kill()
    node.start("healthz")
    dead.start()
    for scan in scans:
        node.reaches(scan.uid, "delivered")
    assert len(dead.received) == len(archive.received) == 5 * RESULTS
    assert dead.uids() == archive.uids()


def test_an_archive_that_aborts_or_is_full_gets_only_what_it_lacks(new_node, archive, new_scan):
    answers = iter([0, "abort", 0, 0xA700, 0xC001])

    def answer(event):
        if (status := next(answers, 0)) == "abort":
            event.assoc.abort(block=False)
            return 0xC000
        return status

    archive.answer = answer
    node, scan = new_node(archive.peer).start(), new_scan()
    node.send(scan.paths)
    assert node.reaches(scan.uid, "delivered") == ""
    assert len(archive.received) == len(archive.uids()) == RESULTS


def test_an_archive_that_refuses_segs_gets_the_rest_and_the_segs_show_as_failed(
    new_node, new_archive, new_scan, database
):
    archive = new_archive(refuses=[SegmentationStorage]).start()
    node, scan = new_node(archive.peer, node=database).start(), new_scan()
    node.send(scan.paths)
    node.reaches(scan.uid, "undelivered", "lung.seg.dcm was not stored, as it does not accept Segmentation")
    assert len(archive.received) == RESULTS - 4
    assert "undelivered" in node.command("jobs").stdout

    archive.stop()
    archive.refuses = ()
    archive.start()
    assert node.command("retry", scan.uid).exit_code == 0
    node.reaches(scan.uid, "delivered")
    assert len(archive.received) == len(archive.uids()) == RESULTS


def test_an_archive_that_takes_only_the_default_syntax_gets_the_same_objects(new_node, archive, new_archive, new_scan):
    old = new_archive("OLD", syntaxes=[ImplicitVRLittleEndian]).start()
    console = {"ae_title": "CT01", "host": HOST, "send_results_to": ["OLD", "PACS"]}
    node, scan = new_node(archive.peer, old.peer, console).start(), new_scan()
    node.send(scan.paths, calling="CT01")
    node.reaches(scan.uid, "delivered")
    assert old.uids() == archive.uids()
    assert [dataset.original_encoding for dataset in old.received] == [(True, True)] * RESULTS
    assert old.reports()[0].ContentSequence == archive.reports()[0].ContentSequence


def test_a_filling_disk_is_answered_with_a700_and_the_node_recovers_unaided(new_node, archive, new_scan, tmp_path):
    # The reserve is set just under the free space, so a small file stands for a full disk.
    reserve_mb = shutil.disk_usage(tmp_path).free // 2**20 - 3000
    node, scan = new_node(archive.peer, node={"min_free_mb": reserve_mb}).start(), new_scan()
    filler = tmp_path / "filler"
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, 6000 * 2**20)
    try:
        assert "OutOfResources" in storescu(node.port, scan.paths[:1], "-v").stderr
        assert (node.status("readyz"), node.status("healthz")) == (503, 200)
        assert not list(node.data.glob("spool/*/*"))
    finally:
        filler.unlink()
    eventually(lambda: node.status("readyz") == 200)
    node.send(scan.paths)
    node.reaches(scan.uid, "delivered")
