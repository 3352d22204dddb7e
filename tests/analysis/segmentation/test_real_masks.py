import numpy as np
import pytest
import SimpleITK

from emphysema_node.analysis.verdicts import Refused
from emphysema_node.analysis.volume import LEFT, RIGHT
from tests.kit.chests import dice, on_whole_grid, part, thickened
from tests.kit.real import findings_of, real_findings, real_path, real_volume


@pytest.mark.parametrize("side", [RIGHT, LEFT])
def test_each_lung_matches_the_radiotherapy_contours(side):
    reference = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(real_path("lung1-001.lungs.nrrd"))) == side
    anatomy = real_findings("lung1-001").anatomy
    found = on_whole_grid(anatomy, anatomy.lungs, reference.shape) == side
    if side == LEFT:
        found[43] = reference[43] = False  # the contour is missing there
    aerated = real_volume("lung1-001").hu < -300
    assert dice(found, reference) >= 0.97
    assert dice(found & aerated, reference & aerated) >= 0.985


@pytest.mark.parametrize(
    ("name", "baseline_ml"),
    [("lidc-0028", 5208), ("lidc-0293", 4423), ("petctdx-a0001-soft", 5446), ("petctdx-a0001-sharp", 5466)],
)
def test_volumes_agree_with_the_baseline(name, baseline_ml):
    findings = real_findings(name)
    assert findings.value("regions", "both", "volume_ml") == pytest.approx(baseline_ml, rel=0.05)
    assert findings.anatomy.has_carina
    assert 25 < findings.value("airways", "volume_ml") < 80


def test_two_kernels_give_the_same_volume():
    soft, sharp = (real_findings(f"petctdx-a0001-{k}").value("regions", "both", "volume_ml") for k in ("soft", "sharp"))
    assert sharp == pytest.approx(soft, rel=0.01)


@pytest.mark.parametrize("thickness_mm", [2.5, 5.0, 10.0])
def test_thicker_slices_leave_ldhr_and_volume_alone(thickness_mm):
    thin, thick = real_findings("lidc-0293"), findings_of(thickened(real_volume("lidc-0293"), thickness_mm))
    assert thick.value("diaphragm", "ldhr") == pytest.approx(thin.value("diaphragm", "ldhr"), rel=0.05)
    for side in ("right", "left"):
        assert thick.value("regions", side, "volume_ml") == pytest.approx(
            thin.value("regions", side, "volume_ml"), rel=0.02
        )


def test_the_airways_pass_the_thin_back_wall_of_the_intermediate_bronchus():
    anatomy = real_findings("lidc-0293").anatomy
    z_mm = anatomy.chest.volume.grid.z_mm
    carina, middle = anatomy.trachea[:, 0].min(), int(anatomy.trachea[:, 2].mean())
    for half in (anatomy.airways[..., :middle], anatomy.airways[..., middle:]):
        assert z_mm[carina] - z_mm[np.flatnonzero(half.any(axis=(1, 2)))[0]] > 80


@pytest.mark.parametrize(
    ("name", "slices", "end"),
    [("neg-abdomen", slice(None), "apex"), ("lidc-0028", slice(0, 70), "apex"), ("lidc-0028", slice(70, None), "base")],
)
def test_part_of_a_chest_is_refused_for_its_coverage(name, slices, end):
    with pytest.raises(Refused, match=f"cut off.*{end}"):
        findings_of(part(real_volume(name), slices))
