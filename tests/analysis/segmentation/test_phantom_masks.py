from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import ndimage

from emphysema_node.analysis.verdicts import Refused
from emphysema_node.phantom.chest import LUNG_CENTRE, Phantom, dome_mm, render
from emphysema_node.phantom.scene import LUNGS, Truth
from tests.kit import chests
from tests.kit.chests import LEFT, RIGHT, dice, on_whole_grid, part, routine
from tests.kit.real import findings_of


def codes(findings):
    return {caveat.code for caveat in findings.caveats}


def assert_masks_match(chest, findings, *, least_dice=0.98, lungs=LUNGS):
    anatomy, shape = findings.anatomy, chest.truth.shape
    found, airways = on_whole_grid(anatomy, anatomy.lungs, shape), on_whole_grid(anatomy, anatomy.airways, shape)
    assert set(anatomy.sections_mm2) == set(lungs)
    for lung in lungs:
        assert dice(found == lung, chest.truth == lung) >= least_dice
    # Air that is neither lung nor airway is gas, and would read as emphysema.
    gas = (chest.truth == Truth.OTHER) & (chest.volume.hu < -950)
    assert chest.volume.grid.volume_ml(gas & (found > 0)) < 1
    assert chest.volume.grid.volume_ml(airways & np.isin(chest.truth, LUNGS)) < 1
    return found, airways


def test_volumes_and_index_match_the_geometry():
    chest = render(Phantom())
    findings = findings_of(chest.volume)
    for name, lung in (("right", RIGHT), ("left", LEFT)):
        assert findings.value("regions", name, "volume_ml") == pytest.approx(chest.volume_ml[lung], rel=0.02)
        for third in ("upper", "middle", "lower"):
            volume_ml = findings.value("regions", f"{name}_{third}_third", "volume_ml")
            assert volume_ml == pytest.approx(chest.volume_ml[lung] / 3, rel=0.02)
    assert findings.value("regions", "both", "emphysema_index_percent") == pytest.approx(
        chest.emphysema_percent, abs=0.5
    )
    assert codes(findings) <= {"fractal_unmeasured", "airway_generations_unmeasured", "lobes_unmeasured"}
    _, airways = assert_masks_match(chest, findings, least_dice=0.99)
    below_the_neck = chest.volume.grid.z_mm < 150
    assert dice(airways[below_the_neck], chest.truth[below_the_neck] == Truth.AIRWAY) > 0.95


@settings(max_examples=12, phases=[Phase.generate])
@given(
    st.builds(
        Phantom,
        pixel_mm=st.floats(1.0, 1.4),
        step_mm=st.sampled_from([1.5, 2.0, 2.5, 3.0, 5.0, 7.5]),
        field_mm=st.just(440),
        span_mm=st.just((-140, 190)),
        scale=st.floats(0.8, 1.1),
        lean_degrees=st.floats(-8, 8),
        lung_hu=st.floats(-890, -680),
        noise_hu=st.floats(5, 90),
        holes=st.integers(0, 400),
        seed=st.integers(0, 1000),
    )
)
def test_each_mask_holds_to_the_geometry_of_a_random_chest(phantom):
    chest = render(phantom)
    findings = findings_of(chest.volume)
    _, airways = assert_masks_match(chest, findings, least_dice=0.97)
    below_the_neck = chest.volume.grid.z_mm < 140 * phantom.scale
    assert dice(airways[below_the_neck], chest.truth[below_the_neck] == Truth.AIRWAY) > 0.8

    diaphragm = on_whole_grid(findings.anatomy, findings.anatomy.diaphragm, chest.truth.shape)
    lean = np.radians(phantom.lean_degrees)
    for lung in LUNGS:
        slices, *in_plane = np.nonzero(diaphragm == lung)
        y, x = (np.array(in_plane) - (diaphragm.shape[1] - 1) / 2) * phantom.pixel_mm / phantom.scale
        z = chest.volume.grid.z_mm[slices] / phantom.scale
        x, z = np.cos(lean) * x - np.sin(lean) * z, np.cos(lean) * z + np.sin(lean) * x
        assert np.percentile(abs(z - dome_mm(lung, x, y)), 95) < phantom.step_mm + 4
        assert np.ptp(x) > 100
        assert np.ptp(y) > 140
        assert abs(x).mean() == pytest.approx(LUNG_CENTRE[0], abs=8)


@pytest.mark.parametrize("step_mm", [1.25, 5.0])
def test_the_domes_proportions_are_those_of_the_paraboloid(step_mm):
    # A paraboloid's area is spread evenly over its heights, so trimming 2% at each end leaves 96% of the drop. It meets
    # the ellipsoid at 0.90 of its 55 mm, and the lung runs from there (−94.5 mm) to 145 mm, less 9 mm of trimmed tips.
    findings = findings_of(routine(step_mm=step_mm, holes=0).volume)
    assert findings.value("diaphragm", "right", "dome_height_mm") == pytest.approx(0.96 * 0.9 * 55, rel=0.06)
    assert findings.value("diaphragm", "right", "ldhr") == pytest.approx(230.5 / (0.96 * 0.9 * 55), rel=0.07)
    coronal, sagittal = (findings.value("diaphragm", "right", key) for key in ("der_coronal", "der_sagittal"))
    assert sagittal / coronal == pytest.approx(85 / 60, rel=0.05)


@pytest.mark.parametrize(("step_mm", "scale"), [(5.0, 0.8), (7.5, 0.8), (7.5, 1.0)])
def test_thick_slices_reach_every_lobar_bronchus(step_mm, scale):
    chest = routine(step_mm=step_mm, scale=scale, pixel_mm=0.9)
    _, airways = assert_masks_match(chest, findings_of(chest.volume), least_dice=0.97)
    slices, *in_plane = np.nonzero(airways)
    y, x = (np.array(in_plane) - (airways.shape[1] - 1) / 2) * 0.9
    found = np.column_stack([abs(x), y, chest.volume.grid.z_mm[slices]]) / scale
    for side in (x < 0, x > 0):
        for midway in ((53, 9, 52), (52, 18, 27)):
            assert np.linalg.norm(found[side] - midway, axis=1).min() < 6


CASES = {
    "touching lungs": {"extras": (chests.touching_lungs,)},
    "touching lungs, thick": {"extras": (chests.touching_lungs,), "step_mm": 7.0},
    "bowel gas": {"extras": (chests.bowel_gas,)},
    "bowel gas, 5 mm": {"extras": (chests.bowel_gas,), "step_mm": 5.0},
    "bowel gas, 10 mm": {"extras": (chests.bowel_gas,), "step_mm": 10.0},
    "bowel gas, noisy": {"extras": (chests.bowel_gas,), "step_mm": 5.0, "noise_hu": 80},
    "head to thigh": {"final_extras": (chests.head_and_belly,), "span_mm": (-450, 380), "step_mm": 5.0},
    "couch and blanket": {"extras": (chests.couch_and_blanket,)},
    "bullae": {"extras": (chests.bullae,)},
    "bullae and gas": {"extras": (chests.bullae, chests.bowel_gas), "step_mm": 5.0},
    "tumour and effusion": {"extras": (chests.tumour_and_effusion,)},
    "blocked bronchus": {"final_extras": (chests.blocked_bronchus,)},
    "blocked bronchus, touching": {"extras": (chests.touching_lungs,), "final_extras": (chests.blocked_bronchus,)},
    "tracheal tube": {"final_extras": (chests.tracheal_tube,), "pixel_mm": 0.9},
    "metal": {"final_extras": (chests.metal,)},
    "field touches the ribs": {"field_mm": 262},
    "half-millimetre slices": {"step_mm": 0.5, "scale": 0.8, "field_mm": 280},
    "very low dose": {"noise_hu": 160, "pixel_mm": 0.8},
    "severe emphysema": {"lung_hu": -945, "holes": 500},
}


@pytest.mark.parametrize("case", CASES)
def test_the_lungs_are_found_despite(case):
    chest = routine(**CASES[case])
    findings = findings_of(chest.volume)
    found, _ = assert_masks_match(chest, findings, least_dice=0.97)
    holes = np.isin(chest.truth, LUNGS) & (chest.volume.hu < -975)
    assert np.mean(found[holes] > 0) > 0.97
    wrong_side = (found > 0) & np.isin(chest.truth, LUNGS) & (found != chest.truth)
    assert chest.volume.grid.volume_ml(wrong_side) < 15
    assert len(findings.anatomy.domes) == 2


def test_a_round_field_that_touches_the_lungs_is_not_read_as_air():
    chest = routine(field_mm=262)
    y, x = np.ogrid[:210, :210]
    chest.volume.hu[:, np.hypot(y - 104.5, x - 104.5) > 105] = -3024
    assert_masks_match(chest, findings_of(chest.volume))


@pytest.mark.parametrize(("lung", "extras"), [(RIGHT, (chests.herniated_lung,)), (LEFT, (chests.bowel_gas,))])
def test_one_lung_is_scored_and_the_other_is_null(lung, extras):
    chest = routine(lungs=(lung,), extras=extras)
    findings = findings_of(chest.volume)
    assert_masks_match(chest, findings, lungs=(lung,))
    there, gone = ("right", "left") if lung is RIGHT else ("left", "right")
    assert "one_lung" in codes(findings)
    assert findings.value("regions", "both", "volume_ml") == findings.value("regions", there, "volume_ml")
    assert {reading.value for reading in findings.readings if gone in "".join(reading.section)} == {None}


def test_an_airway_that_opens_into_a_bulla_does_not_swallow_it():
    def bulla(scene):
        scene.ellipsoid((-88, -22, 88), (15, 15, 15), -1000, RIGHT)

    chest = routine(pixel_mm=0.9, step_mm=1.25, final_extras=(bulla,))
    _, airways = assert_masks_match(chest, findings_of(chest.volume))
    # The other segmental bronchi are still reached.
    tree = chest.truth == Truth.AIRWAY
    tree[chest.volume.grid.z_mm > 100] = False
    assert np.mean(airways[ndimage.binary_erosion(tree)]) > 0.97


@pytest.mark.parametrize(
    ("code", "changes"),
    [
        ("thick_slices", {"step_mm": 5.0}),
        ("sharp_or_noisy", {"noise_hu": 90, "pixel_mm": 0.8}),
        ("contrast", {"blood_hu": 250}),
        ("blood_off_nominal", {"blood_hu": 80}),
        ("expiration", {"lung_hu": -700, "scale": 0.85}),
        ("dense_lung", {"extras": (chests.consolidation,)}),
        ("clipped_tip", {"span_mm": (-88, 185)}),
        ("clipped_tip", {"span_mm": (-125, 130)}),
    ],
)
def test_what_limits_a_result_is_named_and_nothing_else(code, changes):
    # This phantom has no fissures, few clusters, and slices too thick for airway walls.
    nulls = {"fractal_unmeasured", "adaptive_unmeasured", "lobes_unmeasured", "airway_walls_unmeasured"}
    assert codes(findings_of(routine(**changes).volume)) - nulls == {code}


def test_air_far_from_its_nominal_value_is_named():
    volume = routine().volume
    shifted = replace(volume, hu=np.where(volume.hu < -500, volume.hu + 70, volume.hu).astype(np.int16))
    assert "air_off_nominal" in codes(findings_of(shifted))


def scaled(volume, slope, intercept):
    return replace(volume, hu=(volume.hu * slope + intercept).astype(np.int16))


def resized(volume, factor):
    return replace(volume, grid=replace(volume.grid, z_mm=volume.grid.z_mm * factor))


@pytest.mark.parametrize(
    ("make", "code", "words"),
    [
        (lambda chest: chests.head(), "no_lungs", "No lungs"),
        (lambda chest: part(chest, slice(0, 62)), "lungs_cut_off", "apex"),
        (lambda chest: part(chest, slice(62, None)), "lungs_cut_off", "base"),
        (lambda chest: part(chest, slice(0, 30)), "lungs_cut_off", "apex"),
        (lambda chest: part(chest, columns=slice(70, 218)), "lungs_cut_off", "field of view"),
        (lambda chest: part(chest, columns=slice(0, 146)), "lungs_cut_off", "field of view"),
        (lambda chest: scaled(chest, 1, 1024), "not_hu", "Hounsfield"),
        (lambda chest: scaled(chest, 1, -1024), "not_hu", "Hounsfield"),
        (lambda chest: scaled(chest, 0.5, 0), "not_hu", "Hounsfield"),
        (lambda chest: scaled(chest, 2, 0), "not_hu", "Hounsfield"),
        (lambda chest: scaled(chest, 1, -200), "not_hu", "Hounsfield"),
        (lambda chest: resized(chest, 2.5), "implausible_masks", "tall"),
        (lambda chest: replace(chest, hu=chest.hu[::-1, :, ::-1].copy()), "implausible_masks", "toward the feet"),
    ],
)
def test_what_is_not_a_whole_chest_in_hu_is_refused_for_the_true_reason(make, code, words):
    with pytest.raises(Refused, match=words) as refusal:
        findings_of(make(routine().volume))
    assert refusal.value.code == code
