import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emphysema_node.analysis.measures.density import Histograms
from emphysema_node.analysis.measures.regions import Region
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.volume import Grid
from tests.kit.chests import routine, tiny
from tests.kit.real import findings_of


@given(st.integers(0, 10_000), st.integers(-1000, -700), st.integers(1, 99))
def test_histogram_measures_equal_their_definitions_on_the_voxels(seed, threshold_hu, percent):
    random = np.random.default_rng(seed)
    hu = random.normal(-880, 60, (5, 10, 10)).astype(np.int16)
    lungs = random.integers(0, 3, hu.shape, dtype=np.uint8)
    histogram = Histograms(hu.__getitem__, lungs, 0 * lungs, Grid(np.arange(5) * 2.0, (0.5, 0.8))).of(
        Region("left", (2,), np.ones(5))
    )
    values = hu[lungs == 2]
    assert histogram.volume_ml == pytest.approx(values.size * 0.0008)
    assert histogram.mass_g == pytest.approx(np.sum(values + 1000.0) * 0.0008 / 1000)
    assert histogram.percent_below(threshold_hu) == pytest.approx(100 * np.mean(values < threshold_hu))
    allowed = [tau for tau in range(-1200, -500) if 100 * np.sum(values < tau) <= percent * values.size]
    assert histogram.percentile_hu(percent) == max(allowed)


@pytest.mark.parametrize(
    ("thickness_mm", "threshold_hu"), [(0.5, -950), (4.9, -950), (4.9999, -910), (5, -910), (10, -910)]
)
def test_thickness_picks_the_threshold(thickness_mm, threshold_hu):
    assert Method().index_threshold_hu(thickness_mm) == threshold_hu


def test_without_normalization_the_headline_is_as_scanned():
    findings = findings_of(tiny().volume, normalize_noise=False, threshold_hu=-930, extra_thresholds_hu=(-930,))
    for key in ("laa950_percent", "laa910_percent", "laa930_percent", "perc15_hu", "mean_hu"):
        assert findings.value("regions", "both", key) == findings.value("regions", "both", "as_scanned", key)
    assert findings.value("regions", "left", "emphysema_index_percent") == findings.value(
        "regions", "left", "laa930_percent"
    )
    assert findings.value("noise", "fine_gain") == 1


def test_one_apical_hole_sets_the_distribution():
    def hole(scene):
        scene.ellipsoid((-72, 5, 110), (20, 20, 20), -1000, None)

    chest = routine(holes=0, step_mm=1.25, extras=(hole,))
    findings, hole_ml = findings_of(chest.volume), 4 / 3 * np.pi * 2**3
    third_ml = findings.value("regions", "right", "volume_ml") / 3
    assert findings.value("regions", "both", "largest_cluster_ml") == pytest.approx(hole_ml, rel=0.05)
    assert findings.value("regions", "right", "upper_minus_lower_percent") == pytest.approx(
        100 * hole_ml / third_ml, rel=0.05
    )
    assert findings.value("regions", "left", "largest_cluster_ml") == 0
    assert findings.value("regions", "right_upper_third", "adaptive_exceeds_normal")
    assert not findings.value("regions", "left", "adaptive_exceeds_normal")
    assert findings.value("regions", "both", "fractal_d_3d") is None
    assert any("3D is null" in caveat.message for caveat in findings.caveats)
