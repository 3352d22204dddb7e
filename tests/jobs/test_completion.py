"""When a series counts as whole, and what a repeat or a late slice does."""

import time
from concurrent.futures import ThreadPoolExecutor

import pydicom
from pynetdicom import AE

from tests.kit import rewrites as r
from tests.kit.chests import routine, tiny
from tests.kit.servers import HOST, RESULTS, STEADY, eventually


def volume_in(report):
    items = report.ContentSequence[-2].ContentSequence[0].ContentSequence
    return next(float(item.MeasuredValueSequence[0].NumericValue) for item in items if item.ValueType == "NUM")


def test_however_a_series_arrives_it_is_scored_whole_once_and_without_the_quiet_period(
    new_node, archive, new_scan, database
):
    node = new_node(archive.peer, node={"quiet_seconds": 3600, **database}).start()
    whole, halves, interleaved, parallel = scans = [new_scan() for _ in range(4)]

    node.send(whole.paths)
    node.reaches(whole.uid, "delivered")
    node.send(whole.paths[::-1])

    node.send(halves.paths[:30])
    node.reaches(halves.uid, "waiting", "cut off")
    node.send(halves.paths[30:])

    # Every other slice is a regular stack of whole lungs; only the instance numbers show that more is to come.
    node.send(interleaved.paths[::2])
    node.reaches(interleaved.uid, "waiting", "gaps")
    node.send(interleaved.paths[1::2])

    with ThreadPoolExecutor(4) as senders:
        list(senders.map(node.send, [parallel.paths[start::4] for start in range(4)]))

    for scan in scans:
        node.reaches(scan.uid, "delivered")
    assert len(archive.received) == len(archive.uids()) == 4 * RESULTS
    assert len({volume_in(report) for report in archive.reports()}) == 1


def test_analysis_starts_early_but_nothing_leaves_before_the_series_has_settled(new_node, archive, new_scan):
    node, scan = new_node(archive.peer, node={"settle_seconds": 6}).start(), new_scan()
    arrivals = []
    archive.answer = lambda event: arrivals.append(time.time()) or 0
    node.send(scan.paths)
    node.reaches(scan.uid, "delivered")
    ((last_image_at,),) = node.query("SELECT last_image_at FROM series")
    assert min(arrivals) >= last_image_at + 6
    assert len(node.events("analysing")) == 1


def test_a_long_pause_inside_an_association_never_scores_half_a_chest(new_node, archive, new_scan, database):
    node, scan = new_node(archive.peer, node={"quiet_seconds": 1, **database}).start(), new_scan()
    sender = AE("PACS")
    sender.add_requested_context(pydicom.uid.CTImageStorage, pydicom.uid.ExplicitVRLittleEndian)
    association = sender.associate(HOST, node.port, ae_title="EMPHYSEMA", evt_handlers=STEADY)
    assert {association.send_c_store(path).Status for path in scan.paths[:35]} == {0}
    node.reaches(scan.uid, "refused", "cut off")
    assert not archive.reports()
    assert {association.send_c_store(path).Status for path in scan.paths[35:]} == {0}
    # The association stays open and idle, as some consoles leave it.
    node.reaches(scan.uid, "delivered")
    association.release()
    assert len(archive.reports()) == 1


def test_a_late_slice_makes_a_revision_only_if_it_changes_the_results(new_node, archive, new_scan, database):
    node = new_node(archive.peer, warm=True, node={"quiet_seconds": 3, **database}).start()
    scan = new_scan(routine(pixel_mm=2, step_mm=4, span_mm=(-160, 200)).volume)
    node.send(scan.paths[18:])
    sent_at = time.monotonic()
    node.reaches(scan.uid, "waiting", "reach the end")
    node.reaches(scan.uid, "delivered")
    assert time.monotonic() - sent_at > 2.5
    assert len(node.events("analysing")) == 1

    node.send(scan.paths[2:18])
    eventually(lambda: len(archive.received) == 2 * RESULTS)
    first, second = archive.reports()
    assert volume_in(second) > volume_in(first)
    predecessor = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert predecessor.ReferencedSOPInstanceUID == first.SOPInstanceUID
    for old, new in zip(archive.received[:RESULTS], archive.received[RESULTS:], strict=True):
        assert new.SeriesDescription.endswith(f"replaces #{old.SeriesNumber}")

    node.send(scan.paths[:2])
    eventually(lambda: node.events("examined")[-1]["outcome"] == "unchanged")
    node.reaches(scan.uid, "delivered")
    assert len(archive.received) == len(archive.uids()) == 2 * RESULTS


def test_a_study_gets_results_for_its_best_series_and_a_revision_for_a_clearly_better_one(
    new_node, archive, new_scan, database
):
    node = new_node(archive.peer, node={"workers": 2, **database}).start()

    def series(**changes):
        return new_scan(routine(pixel_mm=2, holes=6, **changes).volume, study="one")

    thick, medium, expired = series(step_mm=5), series(step_mm=2.5), series(step_mm=1.25, scale=0.85, lung_hu=-720)
    node.send(thick.paths + medium.paths)
    node.reaches(medium.uid, "delivered")
    assert medium.uid in node.reaches(thick.uid, "skipped", "Not clearly more suitable")
    node.send(expired.paths)
    node.reaches(expired.uid, "skipped")
    assert len(archive.reports()) == 1

    thin = series(step_mm=1.25)
    node.send(thin.paths)
    node.reaches(thin.uid, "delivered")
    assert [report.SeriesDescription for report in archive.reports()] == [
        "Emphysema scores of #2",
        "Emphysema scores of #4, replaces #9005",
    ]


def test_settings_can_ask_for_all_series_and_rule_some_out(new_node, archive, new_scan):
    node = new_node(archive.peer, selection={"series": "all", "description_lacks": ["expir"]}).start()
    first, second = new_scan(study="one"), new_scan(tiny(1).volume, study="one")
    unwanted = new_scan(study="one", rewrite=r.setting(SeriesDescription="EXPIRATION"))
    node.send(first.paths + second.paths + unwanted.paths)
    node.reaches(first.uid, "delivered")
    node.reaches(second.uid, "delivered")
    node.reaches(unwanted.uid, "skipped", "selection.description_lacks")
    assert len(archive.reports()) == 2
