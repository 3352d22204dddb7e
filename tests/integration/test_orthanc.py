import json
import time

import pytest

from tests.kit import rewrites as r
from tests.kit.readback import dciodvfy_errors, masks_on, numbers_by_dcmqi
from tests.kit.real import ROOT, real_path
from tests.kit.servers import RESULTS, eventually, results_in


def all_results(orthanc, study):
    found = results_in(orthanc.http, study)
    return found if "DOC" in found else None


def test_a_real_ct_forwarded_by_orthanc_comes_back_as_segs_an_sr_and_a_report(orthanc, new_node, tmp_path):
    folder = real_path("lidc-0028")
    node = new_node(orthanc.peer, warm=True).start()
    study = orthanc.start(node.port).upload(folder.iterdir())
    orthanc.http.post("/modalities/emphysema/store", content=study).raise_for_status()
    found = eventually(lambda: all_results(orthanc, study), explain=node.log.read_text)
    assert {modality: len(instances) for modality, instances in found.items()} == {"SEG": 5, "SR": 1, "OT": 1, "DOC": 1}

    images, masks = r.load(folder), {}
    for instance in found["SEG"] + found["SR"]:
        path = tmp_path / instance
        path.write_bytes(orthanc.http.get(f"/instances/{instance}/file").content)
        assert not dciodvfy_errors(path)
        masks |= masks_on(images, path) if instance in found["SEG"] else {}
    lungs = masks["Right lung"] | masks["Left lung"]
    both = numbers_by_dcmqi(tmp_path / found["SR"][0], tmp_path / "sr.json")["Both lungs"]
    (scores,) = node.data.glob("results/*/scores.json")
    assert both["EI"] == json.loads(scores.read_text())["regions"]["both"]["emphysema_index_percent"]
    assert both["EI"] == pytest.approx(100 * masks["Emphysema"].sum() / lungs.sum(), abs=0.00051)
    below = sum((r.hu_of(image)[mask] < -950).sum() for image, mask in zip(images, lungs, strict=True))
    assert both["LAA950-RAW"] == pytest.approx(100 * below / lungs.sum(), abs=0.00051)


def assert_traffic_stops(orthanc, node, study):
    """For three times the rule's delay, nothing more moves."""
    before = node.query("SELECT count(*) FROM audit"), orthanc.http.get("/changes?last").json()["Last"]
    time.sleep(3)
    assert (node.query("SELECT count(*) FROM audit"), orthanc.http.get("/changes?last").json()["Last"]) == before
    assert sum(map(len, results_in(orthanc.http, study).values())) == RESULTS
    assert sum(event["files"] for event in node.events("sent")) == RESULTS


def is_stable(orthanc, study):
    return orthanc.http.get(f"/studies/{study}").json()["IsStable"]


def test_our_routing_rule_sends_chests_only_and_gets_one_set_of_results(orthanc, new_node, new_scan):
    node = new_node(orthanc.peer).start()
    orthanc.start(node.port, LuaScripts=[str(ROOT / "config/route-chest-ct.lua")], StableAge=1)
    orthanc.upload(new_scan(rewrite=r.setting(BodyPartExamined="HEAD", SeriesDescription="Brain")).paths)
    chest = new_scan(rewrite=r.setting(BodyPartExamined=None, SeriesDescription=None, StudyDescription="CT Thorax"))
    study = orthanc.upload(chest.paths)
    eventually(lambda: all_results(orthanc, study) and is_stable(orthanc, study), explain=node.log.read_text)
    time.sleep(1.5)
    assert_traffic_stops(orthanc, node, study)
    assert list(node.states()) == [chest.uid]


def test_a_rule_that_sends_back_the_whole_study_does_not_loop(orthanc, new_node, new_scan, tmp_path):
    (tmp_path / "all.lua").write_text("function OnStableStudy(id) RestApiPost('/modalities/emphysema/store', id) end")
    node, scan = new_node(orthanc.peer).start(), new_scan()
    study = orthanc.start(node.port, LuaScripts=[str(tmp_path / "all.lua")], StableAge=1).upload(scan.paths)

    def has_come_back():
        """The rule fires again after the last of our results, and sends everything."""
        jobs = orthanc.http.get("/jobs?expand").json()
        return any(
            job["State"] == "Success" and job["Content"]["InstancesCount"] == len(scan.paths) + RESULTS for job in jobs
        )

    eventually(has_come_back, explain=node.log.read_text)
    eventually(lambda: node.events("examined")[-1]["outcome"] == "unchanged" and is_stable(orthanc, study))
    eventually(lambda: all(job["State"] == "Success" for job in orthanc.http.get("/jobs?expand").json()))
    node.reaches(scan.uid, "delivered")
    assert_traffic_stops(orthanc, node, study)
    assert list(node.states()) == [scan.uid]
