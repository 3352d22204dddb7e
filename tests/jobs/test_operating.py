"""The operator's commands, retention, and the stored data of earlier releases."""

import json
import os
import sqlite3
import stat
from contextlib import suppress
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from emphysema_node.config import load_settings
from emphysema_node.jobs.site import open_site
from emphysema_node.jobs.tables import Base
from emphysema_node.phantom.images import ct_images, save_images
from tests.kit import rewrites as r
from tests.kit.chests import tiny
from tests.kit.servers import HOST, RESULTS, eventually

STORED = Path(__file__).with_name("stored")
ERIKA = r.setting(PatientName="Zaubermann^Erika", PatientID="ZM-4711")


def test_jobs_resend_rerun_audit_and_erase(new_node, archive, new_scan, database):
    node, scan, other = new_node(archive.peer, node=database).start(), new_scan(rewrite=ERIKA), new_scan()
    for each in (scan, other):
        node.send(each.paths)
        node.reaches(each.uid, "delivered")
    listed = json.loads(node.command("jobs", "--json", "--state", "Delivered").stdout)
    assert [job["series"] for job in listed] == [other.uid, scan.uid]
    assert "Nothing has failed" in node.command("retry", scan.uid).stderr

    node.command("resend", scan.uid)
    eventually(lambda: len(archive.received) == 3 * RESULTS)
    assert len(archive.uids()) == 2 * RESULTS

    node.kill()
    node.settings["analysis"] = {"threshold_hu": -930}
    node.start().command("rerun", scan.uid)
    eventually(lambda: len(archive.uids()) == 3 * RESULTS)
    node.reaches(scan.uid, "delivered")
    assert "PredecessorDocumentsSequence" in archive.reports()[-1]

    trail = json.loads(node.command("audit", "--json", "--series", scan.uid).stdout)[::-1]
    assert (trail[0]["action"], trail[0]["party"], trail[0]["detail"]) == (
        "received",
        f"PACS at {HOST}",
        f"{len(scan.paths)} images",
    )
    assert {"sent", "resend", "rerun"} <= {entry["action"] for entry in trail}

    assert node.command("erase", "ZM-4711", input="n\n").exit_code == 1
    assert scan.uid in node.states()
    assert node.command("erase", "ZM-4711", "--yes").exit_code == 0
    assert list(node.states()) == [other.uid]
    for path in [node.log, *(path for path in node.data.rglob("*") if path.is_file())]:
        with suppress(FileNotFoundError):
            assert not any(word in path.read_bytes() for word in (b"Zaubermann", b"ZM-4711")), path
            assert path == node.log or not stat.S_IMODE(path.stat().st_mode) & 0o077
    assert stat.S_IMODE(node.data.stat().st_mode) == 0o700


def test_images_and_result_files_expire_but_scores_stay_and_a_repeat_is_still_known(
    new_node, archive, new_scan, database
):
    retention = dict.fromkeys(("images_hours", "unscored_images_hours", "results_hours"), 0)
    node = new_node(archive.peer, node={"quiet_seconds": 1, **database}, retention=retention).start()
    scan, half = new_scan(), new_scan()
    node.send(scan.paths + half.paths[:30])
    node.reaches(scan.uid, "delivered")
    node.reaches(half.uid, "refused")
    eventually(lambda: not [name for _, _, names in os.walk(node.data) for name in names if name.endswith(".dcm")])
    (scores,) = node.data.glob("results/*/scores.json")
    assert json.loads(scores.read_text())["series_instance_uid"] == scan.uid
    assert "expired" in node.command("resend", scan.uid).stderr

    node.kill()
    node.settings["retention"] = {}
    node.start().send(scan.paths)
    eventually(lambda: node.events("examined")[-1]["outcome"] == "restored")
    assert len(archive.reports()) == 1
    assert node.command("resend", scan.uid).exit_code == 0
    eventually(lambda: len(archive.reports()) == 2)
    assert archive.reports()[0].SOPInstanceUID == archive.reports()[1].SOPInstanceUID


def test_a_backup_of_a_running_node_finishes_its_work_elsewhere(new_node, new_archive, new_scan, tmp_path):
    archive = new_archive()
    node, scored, partial = new_node(archive.peer).start(), new_scan(), new_scan()
    node.send(scored.paths + partial.paths[:30])
    node.reaches(scored.uid, "sending", "does not answer")
    assert node.command("backup", tmp_path / "copy").exit_code == 0
    assert node.command("backup", tmp_path / "copy").exit_code == 1
    node.kill()

    archive.start()
    restored = new_node(archive.peer, node={"data_dir": str(tmp_path / "copy")}).start()
    restored.send(partial.paths[30:])
    restored.reaches(scored.uid, "delivered")
    restored.reaches(partial.uid, "delivered")
    assert len(archive.received) == 2 * RESULTS


def test_check_echoes_every_peer(new_node, archive, new_archive):
    assert new_node(archive.peer).command("check").exit_code == 0
    result = new_node(archive.peer, new_archive("DOWN").peer).command("check")
    assert result.exit_code == 1
    assert [line.split()[0] + line.split()[3] for line in result.stdout.splitlines()[1:]] == [
        "PACSanswers",
        "DOWNFAILED:",
    ]


def test_a_second_node_on_the_same_folder_or_port_says_so(new_node, archive):
    node = new_node(archive.peer).start("healthz")
    for changes, key in (({"data_dir": str(node.data)}, "node.data_dir"), ({"port": node.port}, "node.port")):
        second = new_node(archive.peer, node=changes).start(until=None)
        assert second.process.wait(60) == 2
        assert key in second.log.read_text()


def test_the_migrations_build_the_tables_that_the_code_declares(new_node, archive, database):
    site = open_site(load_settings(new_node(archive.peer, node=database).config))
    with site.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.mark.parametrize("release", sorted(path.name for path in STORED.glob("[0-9]*")))
def test_a_data_folder_of_an_earlier_release_opens_whole_and_its_work_goes_on(release, new_node, archive):
    """See stored/README.md."""
    node = new_node(archive.peer)
    node.data.mkdir()
    for dump in (STORED / release).glob("*.sql"):
        with sqlite3.connect(node.data / f"{dump.stem}.sqlite") as connection:
            connection.executescript(dump.read_text())
    before = node.states()
    by_state = {state: uid for uid, (state, _) in before.items()}
    ((scores, fingerprint),) = node.query(
        "SELECT scores, fingerprint FROM revisions WHERE series_uid = :uid", uid=by_state["sending"]
    )
    save_images(ct_images(tiny().volume, study="stored", series=1), node.data / "spool" / by_state["waiting"])
    results = node.data / "results" / fingerprint
    results.mkdir(parents=True)
    save_images(ct_images(tiny().volume)[:1], results)[0].rename(results / "report.sr.dcm")

    node.start()
    node.reaches(by_state["waiting"], "delivered")
    node.reaches(by_state["sending"], "delivered")
    assert len(archive.received) == RESULTS + 1
    assert all(node.states()[by_state[state]] == before[by_state[state]] for state in ("delivered", "refused"))
    assert node.query("SELECT scores FROM revisions WHERE fingerprint = :f", f=fingerprint) == [(scores,)]
