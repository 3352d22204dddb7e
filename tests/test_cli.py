import os
import re
import shutil
import subprocess

import cv2
import pytest

from emphysema_node.phantom.images import ct_images
from tests.kit import rewrites as r
from tests.kit.chests import routine, tiny
from tests.kit.readback import BIN, Analysis, command, numbers_by_dcmqi
from tests.kit.real import ROOT, real_path
from tests.kit.servers import RESULTS


def test_thresholds_and_percentiles_come_from_the_settings_and_the_command_line(new_scan, tmp_path):
    (tmp_path / "node.toml").write_text("[analysis]\nextra_percentiles = [5]\nthreshold_hu = -900")
    options = ("--config", tmp_path / "node.toml", "--threshold", -960, "--extra-threshold", -856, "--percentile", 10)
    analysis = Analysis(new_scan().paths[0].parent, tmp_path / "out", *options)
    scores = analysis.scores
    assert (scores["threshold_hu"], scores["method"]["thresholds_hu"], scores["method"]["percentiles"]) == (
        -960,
        [-950, -910, -856],
        [10, 15, 5],
    )
    left = scores["regions"]["left"]
    assert left["perc5_hu"] < left["perc10_hu"] < left["perc15_hu"]
    assert left["emphysema_index_percent"] < left["laa950_percent"] < left["laa856_percent"]
    assert float(analysis.rows[0]["left_as_scanned_laa856_percent"]) == left["as_scanned"]["laa856_percent"]
    assert (
        numbers_by_dcmqi(analysis.folder / "report.sr.dcm", tmp_path / "sr")["Left lung"]["PERC5"] == left["perc5_hu"]
    )


@pytest.mark.parametrize("options", [("--threshold", 950), ("--extra-percentile", 0), ("--unknown",), ("absent",)])
def test_wrong_usage_exits_2(options, tmp_path):
    assert Analysis(tmp_path, tmp_path / "out", *options).status == 2


def test_an_empty_folder_exits_3(tmp_path):
    analysis = Analysis(tmp_path, tmp_path / "out")
    assert (analysis.status, analysis.rows) == (3, [])


def test_a_cohort_is_scored_in_workers_and_a_second_run_resumes(tmp_path):
    volume = routine(pixel_mm=1.5, step_mm=4).volume
    for name, part in (("a", slice(None)), ("b", slice(None)), ("half", slice(40))):
        r.saved(ct_images(volume, study=name)[part], tmp_path / "in" / name)
    first = Analysis(tmp_path / "in", tmp_path / "out")
    assert (first.status, sorted(row["status"] for row in first.rows)) == (3, ["refused", "scored", "scored"])
    rows, (kept, lost) = first.rows, (folder / "scores.json" for folder in first.folders)
    written_at = kept.stat().st_mtime_ns
    lost.unlink()

    again = Analysis(tmp_path / "in", tmp_path / "out")
    assert (again.status, again.rows, kept.stat().st_mtime_ns) == (3, rows, written_at)
    assert lost.exists()

    changed = Analysis(tmp_path / "in/a", tmp_path / "out", "--threshold", -940)
    assert sorted(row["threshold_hu"] for row in changed.rows) == ["", "-940", "-950"]


def test_no_cell_of_the_table_is_a_formula(tmp_path):
    hostile = r.setting(SpecificCharacterSet="ISO_IR 192", PatientID="=1+1", SeriesDescription='@SUM(A1),"Lunge" weiß')
    r.saved(ct_images(tiny().volume), tmp_path / "in", hostile)
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    (row,) = analysis.rows
    assert (row["patient_id"], row["series_description"]) == ("'=1+1", '\'@SUM(A1),"Lunge" weiß')
    assert float(row["perc15_hu"]) == analysis.scores["regions"]["both"]["perc15_hu"] < 0


def test_the_contact_sheet_has_a_row_for_each_series(new_scan, tmp_path):
    folders = [new_scan().paths[0].parent for _ in range(2)]
    assert command("contact-sheet", *folders, "--out", tmp_path / "sheet.png").exit_code == 0
    height, width, _ = cv2.imread(str(tmp_path / "sheet.png")).shape
    assert width == 3 * height


def run_demo(program, folder, *arguments):
    environment = os.environ | {"TMPDIR": str(folder)}
    return subprocess.run(
        [*program, "demo", *arguments], capture_output=True, text=True, cwd=folder, env=environment, check=False
    )


# The container test also runs the demo from a wheel, so compiling every kernel once more is left to the thorough run.
@pytest.mark.parametrize("from_wheel", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_the_demo_gives_the_phantoms_scores_outside_the_checkout(from_wheel, tmp_path):
    if from_wheel:
        build = [BIN / "python", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
        subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
        shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    # With -m, the unpacked wheel in the working directory comes before the checkout.
    result = run_demo([BIN / "python", "-m", "emphysema_node"], tmp_path)
    assert result.returncode == 0, result.stderr
    assert any(tmp_path.glob("emphysema_node/analysis/segmentation/__pycache__/*.nbi")) == from_wheel
    assert len(list(tmp_path.glob("emphysema-node-demo-*/archive/*.dcm"))) == RESULTS
    lungs_ml, holes_percent = map(float, re.search(r"(\d+) mL of lung, ([\d.]+)%", result.stderr).groups())
    volume_ml, index = map(float, re.search(r"Both lungs +(\d+) +([\d.]+)", result.stdout).groups())
    assert volume_ml == pytest.approx(lungs_ml, rel=0.02)
    assert index == pytest.approx(holes_percent, abs=0.5)


@pytest.mark.thorough
def test_the_demo_on_a_real_ct_that_is_no_chest_says_why(tmp_path):
    result = run_demo([BIN / "emphysema-node"], tmp_path, real_path("neg-abdomen"))
    assert result.returncode == 3
    assert "cut off" in result.stderr
