import copy
import json

import numpy as np
import pytest

from emphysema_node.cohort.change import Yardstick, compare
from emphysema_node.cohort.history import history, priors_among
from emphysema_node.cohort.models import load_model
from emphysema_node.cohort.patients import Patient, same_patient
from emphysema_node.report.scores import inflation_change
from emphysema_node.report.table import scored_row, write_table
from tests.kit.breaths import COMPENSATED, breathed, scores_for
from tests.kit.chests import thickened, tiny
from tests.kit.readback import command
from tests.kit.real import findings_of, real_volume


@pytest.fixture(scope="module")
def scan():
    return scores_for(tiny().volume)


def changed(scores, date="20280101", **paths):
    """Keys are paths into the scores, with two underscores between their parts."""
    scores = copy.deepcopy(scores)
    for path, value in {"scan__study_date": date, **paths}.items():
        *sections, key = path.split("__")
        section = scores
        for name in sections:
            section = section[name]
        section[key] = value
    return scores


def test_a_breath_is_removed_and_lost_tissue_is_kept_by_the_sponge_model_and_by_a_fitted_one(tmp_path):
    volume = real_volume("lidc-0028")
    anatomy = findings_of(volume).anatomy

    def later(factor, tissue=1.0):
        return scores_for(breathed(volume, anatomy, factor, tissue), date="20260201")

    first, rows = scores_for(volume), []
    for number, second in enumerate([later(factor) for factor in (0.83, 0.9, 1.08, 1.17)] * 4):
        rows += [
            scored_row(each) | {"patient_id": f"P{number}", "series_instance_uid": f"{number}.{n}"}
            for n, each in enumerate((first, second))
        ]
    with (tmp_path / "scores.csv").open("w", newline="") as file:
        write_table(rows, file)
    assert command("fit", "inspiration", tmp_path / "scores.csv", "--out", tmp_path / "m.json").exit_code == 0

    loss = compare(first, later(1, 0.92), Yardstick()).measures
    for factor in (0.85, 1.15):
        breath, both = later(factor), later(factor, 0.92)
        for model in (None, load_model(tmp_path / "m.json")):
            comparison = compare(first, breath, Yardstick(model))
            assert ('model "m"' in comparison.compensation) == bool(model)
            for key in COMPENSATED:
                assert abs(comparison.measures[key].compensated_change) < 0.2 * abs(comparison.measures[key].change)
                assert compare(first, both, Yardstick(model)).measures[key].compensated_change / loss[key].change > 0.8


def test_the_sponge_model_gives_the_worked_example(scan):
    example = changed(scan, regions__both__perc15_hu=-930)
    assert -930 + inflation_change(example, "both", "perc15_hu", 5.5 / 5.0) == pytest.approx(-936.4, abs=0.05)


def test_a_change_has_a_yearly_rate_and_a_verdict_only_against_limits(scan):
    later = changed(scan, regions__both__perc15_hu=scan["regions"]["both"]["perc15_hu"] - 10)
    found = compare(scan, later, Yardstick()).measures["perc15_hu"]
    assert (found.change, found.compensated_change, found.beyond_limits) == (-10, -10, None)
    assert found.change_per_year == pytest.approx(-5, abs=0.01)
    verdicts = [compare(scan, later, Yardstick(limits={"perc15_hu": w})).measures["perc15_hu"] for w in (9, 11)]
    assert [each.beyond_limits for each in verdicts] == [True, False]


@pytest.mark.parametrize(
    ("difference", "words"),
    [
        ({"threshold_hu": -910}, "thresholds differ"),
        ({"scan__thickness_mm": 1.0}, "thickness"),
        ({"regions__both__volume_ml": 9000}, "volumes differ"),
        ({"warnings": [{"code": "contrast"}]}, "contrast"),
        ({"regions__right__volume_ml": None}, "removed"),
        ({"method__normalize_noise": False}, "normalized"),
    ],
)
def test_scans_that_cannot_fairly_be_compared_say_so_in_place_of_a_change(scan, difference, words):
    comparison = compare(scan, changed(scan, **difference), Yardstick())
    assert (comparison.comparable, comparison.measures) == (False, {})
    assert words in " ".join(comparison.reasons)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (("A7", "H", "19500101", "F"), ("A7", "H", "19500101", ""), True),
        (("A7", "", "", ""), ("A7", "", "", ""), True),
        (("A7", "H", "", "F"), ("A7", "", "", "F"), False),
        (("A7", "", "19500101", ""), ("A7", "", "", ""), False),
        (("A7", "", "", "F"), ("A7", "", "", "M"), False),
        (("A7", "", "", ""), ("a7", "", "", ""), False),
        *(((name, "", "", ""),) * 2 + (False,) for name in ("", "0000", "Anonymous", "UNKNOWN", "N/A", "123456")),
    ],
)
def test_who_is_the_same_patient(first, second, same):
    assert same_patient(Patient(*first), Patient(*second)) is same


def test_priors_go_by_study_date_and_the_latest_fair_one_is_compared(scan):
    scans = [changed(scan, date) for date in ("20240101", "20290101", "20200101", "")]
    scans += [changed(scan, "20250101", threshold_hu=-910), changed(scan, "20251201", patient__id="B")]
    priors = priors_among(scans, Patient(**scan["patient"]), ("20260101", ""))
    change = history(scan, priors, Yardstick())
    assert change["earlier_study_date"] == "20240101"
    assert [point["study_date"] for point in change["trend"]] == ["20200101", "20240101", "20260101"]
    assert [other["study_date"] for other in change["not_compared"]] == ["20250101"]


def test_the_compare_command(scan, tmp_path):
    volume = tiny().volume
    deeper = scores_for(breathed(volume, findings_of(volume).anatomy, 1.1), date="20270101")
    files = {"a": scan, "b": deeper, "other": changed(deeper, patient__id="B"), "cut": {"format": 1, "regions": {}}}
    for name, scores in (files | {"thick": scores_for(thickened(volume, 8), date="20270101")}).items():
        (tmp_path / name).write_text(json.dumps(scores))

    def run(first, second, *options):
        return command("compare", tmp_path / first, tmp_path / second, *options)

    found = json.loads(run("a", "b", "--json").stdout)
    assert found["volume_change_percent"] == pytest.approx(10, abs=0.5)
    assert (
        found["measures"]["mean_hu"]["change"] < -10 < -1 < -np.abs(found["measures"]["mean_hu"]["compensated_change"])
    )
    assert "no change is called real" in run("a", "b").stdout
    assert not json.loads(run("a", "thick", "--json").stdout)["comparable"]
    assert not json.loads(run("a", "other", "--json").stdout)["comparable"]
    assert json.loads(run("a", "other", "--json", "--same-patient").stdout)["comparable"]
    assert (run("b", "a").exit_code, run("a", "cut").exit_code) == (2, 2)
