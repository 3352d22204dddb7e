import numpy as np
import pytest

from emphysema_node.analysis.measures.noise import measure_noise, normalized_slice
from emphysema_node.analysis.volume import Grid, Volume
from tests.kit.chests import sharpened
from tests.kit.real import findings_of, real_findings, real_volume

STRENGTHS = [(0, 50), *(pytest.param(*pair, marks=pytest.mark.thorough) for pair in ((0.7, 20), (1.5, 40))), (2.5, 70)]


def both(findings, *path):
    return findings.value("regions", "both", *path)


def assert_same_scores(first, second):
    assert both(first, "emphysema_index_percent") == pytest.approx(both(second, "emphysema_index_percent"), abs=1)
    assert both(first, "perc15_hu") == pytest.approx(both(second, "perc15_hu"), abs=4)


def test_a_soft_and_a_sharp_reconstruction_of_one_scan_agree():
    soft, sharp = real_findings("petctdx-a0001-soft"), real_findings("petctdx-a0001-sharp")
    assert both(sharp, "as_scanned", "laa910_percent") - both(soft, "as_scanned", "laa910_percent") > 20
    assert_same_scores(soft, sharp)


@pytest.mark.parametrize(("amount", "noise_hu"), STRENGTHS)
def test_simulated_kernels_agree_with_the_soft_one(amount, noise_hu):
    sharp = findings_of(sharpened(real_volume("petctdx-a0001-soft"), amount, noise_hu))
    assert_same_scores(real_findings("petctdx-a0001-soft"), sharp)


@pytest.mark.parametrize(("amount", "noise_hu"), [(0, 0), *STRENGTHS])
def test_real_emphysema_survives(amount, noise_hu):
    scanned = both(real_findings("lidc-0028"), "as_scanned", "laa950_percent")
    findings = findings_of(sharpened(real_volume("lidc-0028"), amount, noise_hu))
    assert 0.8 * scanned <= both(findings, "laa950_percent") <= scanned


def normalized(hu, lungs, noise_hu, grain_mm):
    volume = Volume(hu.astype(np.int16), Grid(np.arange(len(hu)) * 1.25, (0.7, 0.7)), 1.25)
    noisy = sharpened(volume, 0, noise_hu, grain_mm=grain_mm)
    profile = measure_noise(noisy, lungs, -860)
    return np.stack([normalized_slice(noisy, lungs, -860, profile, z) for z in range(len(lungs))])


@pytest.mark.parametrize("diameter_mm", [4, 6, 10, 20])
@pytest.mark.parametrize("grain_mm", [0.01, 0.4])
def test_holes_keep_their_volume_at_low_dose_noise(diameter_mm, grain_mm):
    axes = np.meshgrid(np.arange(50) * 1.25, np.arange(200) * 0.7, np.arange(200) * 0.7, indexing="ij", sparse=True)
    pitch = 2.5 * diameter_mm + 5.13
    holes = sum((axis % pitch - pitch / 2) ** 2 for axis in axes) < diameter_mm**2 / 4
    found = normalized(np.where(holes, -1000, -860), np.ones(holes.shape, np.uint8), 50, grain_mm) < -950
    assert np.mean(found[holes]) >= 0.9
    assert found.sum() <= 1.1 * holes.sum()


def test_the_chest_wall_does_not_bleed_into_the_rim():
    lungs = np.zeros((30, 120, 120), np.uint8)
    lungs[:, 10:110, 10:110] = 1
    calm = normalized(np.where(lungs, -860, 40), lungs, 70, 0.35)
    assert calm[:, 10, 10:110].mean() == pytest.approx(-860, abs=10)
    assert np.mean(calm[lungs > 0] < -950) < 0.001
