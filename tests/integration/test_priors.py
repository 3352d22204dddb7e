"""Change between scans, through Orthanc and from the node's own records."""

import pytest

from tests.kit import rewrites as r
from tests.kit.breaths import breathed
from tests.kit.chests import tiny
from tests.kit.readback import dciodvfy_errors, numbers_by_dcmqi
from tests.kit.real import findings_of
from tests.kit.servers import HOST, RESULTS, eventually, results_in


@pytest.fixture
def visit(new_scan):
    def make(date, volume=None, **tags):
        return new_scan(volume, rewrite=r.setting(**{"PatientID": "K-31", "StudyDate": date, **tags}))

    return make


def remarks(report):
    return " ".join(item.TextValue for item in report.ContentSequence[-1].ContentSequence)


def test_priors_are_fetched_from_orthanc_without_results_and_the_change_comes_back_in_the_sr(
    orthanc, new_node, visit, tmp_path
):
    volume = tiny().volume
    prior, current = visit("20240101"), visit("20260101", breathed(volume, findings_of(volume).anatomy, 1.1))
    node = new_node(
        orthanc.peer | {"fetch_priors": True}, change={"limits": {"mean_hu": 5}, "limits_source": "a trial"}
    )
    earlier = orthanc.start(node.start().port).upload(prior.paths)
    for unwanted in (
        visit("20250101", BodyPartExamined="HEAD", SeriesDescription="Brain"),
        visit("20250102", PatientBirthDate="19400101"),
        visit("20250103", PatientID="K-310"),
        visit("20270101"),
    ):
        orthanc.upload(unwanted.paths[:12])
    study = orthanc.upload(current.paths)
    orthanc.http.post("/modalities/emphysema/store", content=study).raise_for_status()
    eventually(
        lambda: sum(map(len, results_in(orthanc.http, study).values())) == 2 * RESULTS, explain=node.log.read_text
    )
    assert set(node.states()) == {prior.uid, current.uid}
    assert results_in(orthanc.http, earlier) == {}

    changes = []
    for instance in results_in(orthanc.http, study)["SR"]:
        (tmp_path / "sr").write_bytes(orthanc.http.get(f"/instances/{instance}/file").content)
        assert not dciodvfy_errors(tmp_path / "sr")
        if change := numbers_by_dcmqi(tmp_path / "sr", tmp_path / "sr.json").get("Change: both lungs"):
            changes.append(change)
            assert b"Limits of agreement come from a trial" in (tmp_path / "sr").read_bytes()
    (change,) = changes
    assert change["MLD-D"] < -10
    assert change["MLD-DC"] == pytest.approx(0, abs=1)
    assert change["MLD-DY"] == pytest.approx(change["MLD-D"] / 2, abs=0.05)


def test_priors_go_by_study_date_and_archive_and_a_failed_query_costs_nothing(
    new_node, archive, new_archive, visit, database
):
    elsewhere = new_archive("OTHER").start()
    console = {"ae_title": "CT01", "host": HOST, "send_results_to": ["PACS"]}
    node = new_node(archive.peer | {"fetch_priors": True}, elsewhere.peer, console, node=database).start()
    for scan, sender in ((visit("20250101"), "OTHER"), (visit("20260101"), "CT01")):
        node.send(scan.paths, calling=sender)
        node.reaches(scan.uid, "delivered")
    assert "does not accept" in eventually(lambda: node.events("priors not fetched"))[0]["reason"]
    node.send(visit("20230101").paths)
    eventually(lambda: len(archive.received) == 3 * RESULTS)
    first, earliest, revised = archive.reports()
    assert "Since" not in remarks(first) + remarks(earliest)
    assert "Since the scan of 2023-01-01" in remarks(revised)
    assert (revised.StudyInstanceUID, len(elsewhere.reports())) == (first.StudyInstanceUID, 1)
