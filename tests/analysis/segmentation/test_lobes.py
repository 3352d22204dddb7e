"""Lobes and the airway graph."""

from functools import partial

import numpy as np
import pytest

from emphysema_node.analysis.segmentation.anatomy import segment
from emphysema_node.analysis.segmentation.lobes import LABELS, find_lobes
from emphysema_node.phantom.fissures import paint_fissures, true_lobes
from emphysema_node.phantom.images import ct_images
from tests.kit import rewrites as r
from tests.kit.chests import dice, on_whole_grid, routine
from tests.kit.fissures import distances_mm
from tests.kit.readback import Analysis, dciodvfy_errors, masks_on, numbers_by_dcmqi
from tests.kit.real import real_findings


def lobed(present=None, **changes):
    truth = []
    extras = (partial(paint_fissures, present=present),)
    chest = routine(
        step_mm=1.25,
        field_mm=290,
        scale=0.85,
        extras=extras,
        final_extras=(lambda s: truth.append(true_lobes(s)),),
        **changes,
    )
    return chest.volume, truth[0]


@pytest.mark.parametrize(
    ("present", "changes", "seen"),
    [
        (lambda x, y, z: abs(x) > 55, {"seed": 1, "lean_degrees": 5}, (55, 90)),
        (lambda x, y, z: np.sin(x / 14) * np.sin((y + z) / 18) < 0.35, {"seed": 2, "noise_hu": 40}, (50, 90)),
    ],
)
def test_curved_partly_missing_fissures_give_a_dice_of_0_97(present, changes, seen):
    volume, truth = lobed(present, **changes)
    anatomy = segment(volume)
    lobes = find_lobes(anatomy)
    found = on_whole_grid(anatomy, lobes.labels, truth.shape)
    assert min(dice(found == label, truth == label) for label in LABELS.values()) >= 0.97
    assert all(seen[0] < share < seen[1] for share in lobes.seen_percent.values())


def test_a_lung_without_fissures_keeps_its_thirds_and_the_other_gets_every_measure_by_lobe(tmp_path):
    images = ct_images(lobed(lambda x, y, z: x > 0)[0])
    r.saved(images, tmp_path / "in")
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    regions, masks = analysis.scores["regions"], masks_on(images, analysis.folder / "lobe.seg.dcm")
    assert list(masks) == ["Left upper lobe", "Left lower lobe"]
    assert "The right lung is not divided into lobes" in str(analysis.scores["warnings"])
    assert not [error for path in analysis.folder.glob("*.dcm") for error in dciodvfy_errors(path)]
    lobe, low = regions["left_lower_lobe"], masks_on(images, analysis.folder / "emphysema.seg.dcm")["Emphysema"]
    assert lobe.keys() == regions["left_lower_third"].keys()
    assert lobe["volume_ml"] + regions["left_upper_lobe"]["volume_ml"] == pytest.approx(
        regions["left"]["volume_ml"], abs=0.01
    )
    assert lobe["emphysema_index_percent"] == pytest.approx(100 * low[masks["Left lower lobe"]].mean(), abs=0.00051)
    report = numbers_by_dcmqi(analysis.folder / "report.sr.dcm", tmp_path / "sr")
    assert report["Left lower lobe"]["EI"] == float(analysis.rows[0]["left_lower_lobe_emphysema_index_percent"])
    # The phantom's tree has three divisions.
    generations = analysis.scores["airways"]["generations"]
    assert {number: each["branches"] for number, each in generations.items()} == {"0": 1, "1": 2, "2": 4, "3": 8}
    # From the carina at 70 mm to 20 mm above the apex, which is at 145 mm; all at a scale of 0.85.
    assert generations["0"]["length_mm"] == pytest.approx(0.85 * 75 + 20, rel=0.15)


def test_a_real_thin_series_has_its_tree_named_and_its_lobes_on_the_fissures():
    findings = real_findings("lidc-0293")
    branches = findings.anatomy.tree.subtree()
    assert len(branches) >= 100
    assert {branch.name for branch in branches} >= {"trachea", "right_main", "left_main", *LABELS}
    assert findings.value("airways", "wall_generation") == 6
    assert findings.lobes.found == tuple(LABELS)
    assert np.median(distances_mm("lidc-0293", findings)) < 2


def test_thick_slices_give_no_lobes_and_say_why():
    findings = real_findings("petctdx-a0001-soft")
    assert not findings.lobes.found
    assert "slices are 5 mm thick" in findings.lobes.caveats[0].message
