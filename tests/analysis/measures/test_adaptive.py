import numpy as np
import pytest
from scipy import ndimage, optimize, special, stats

from emphysema_node.analysis.measures import excess
from emphysema_node.analysis.measures.adaptive import fit_threshold
from emphysema_node.analysis.measures.density import BINS_HU, Histogram
from emphysema_node.analysis.measures.gamma_mixture import LungLikelihood, Mixture
from emphysema_node.phantom.scene import Truth
from tests.kit.chests import routine
from tests.kit.real import findings_of, real_findings

SHIFT = -1120.0
# Mean, shape and weight; air first.
MIXTURES = {
    "mild": [(-990, 25, 0.05), (-900, 40, 0.35), (-850, 45, 0.4), (-750, 20, 0.15), (-500, 20, 0.05)],
    "severe": [(-990, 25, 0.3), (-900, 50, 0.3), (-850, 45, 0.3), (-700, 20, 0.1)],
    "noisy": [(-985, 8, 0.1), (-850, 20, 0.6), (-800, 20, 0.2), (-600, 15, 0.1)],
}


def gamma(mean, shape):
    return stats.gamma(shape, loc=SHIFT, scale=(mean - SHIFT) / shape)


def draw(components, count, random):
    return np.concatenate([gamma(m, a).rvs(int(w * count), random_state=random) for m, a, w in components]).round()


@pytest.mark.parametrize("clipped_share", [0, 1 / 3])
@pytest.mark.parametrize("name", MIXTURES)
def test_the_equal_error_threshold_of_a_known_mixture_is_recovered(name, clipped_share):
    (air_mean, air_shape, air_weight), *tissue = components = MIXTURES[name]
    air, random = gamma(air_mean, air_shape), np.random.default_rng(3)

    def tissue_below(hu):
        return sum(weight * gamma(mean, shape).cdf(hu) for mean, shape, weight in tissue) / (1 - air_weight)

    true_hu = optimize.brentq(lambda hu: air.sf(hu) - tissue_below(hu), -1100, -500)
    floor = round(air.ppf(clipped_share))
    trachea = np.maximum(air.rvs(20_000, random_state=random).round(), floor).astype(np.int16)
    lung = np.maximum(draw(components, 1_000_000, random), floor).astype(int)
    found = fit_threshold(trachea, Histogram(np.bincount(lung - BINS_HU[0], minlength=len(BINS_HU)).astype(float)))
    assert found.threshold_hu == pytest.approx(true_hu, abs=3)
    assert found.error_percent == pytest.approx(100 * air.sf(true_hu), abs=1)
    assert found.air_missed_at_950_percent == pytest.approx(100 * air.sf(-950.5), abs=1)
    assert found.air_weight_percent == pytest.approx(100 * air_weight, abs=2)
    assert found.lung_fit_distance < 0.01


def test_the_histogram_em_agrees_with_the_papers_equations_on_voxels():
    x = draw(MIXTURES["mild"], 4000, np.random.default_rng(4))
    means = np.array([-990.0, -950, -900, -850, -800, -750, -700, -600, -500, -400]) - SHIFT
    weights, shapes = np.full(10, 0.1), np.array([25.0] + [2.0] * 9)
    for _ in range(60):
        joint = weights * stats.gamma.pdf(x[:, None], shapes, loc=SHIFT, scale=means / shapes)
        posterior = joint / joint.sum(axis=1, keepdims=True)
        ratio = (x[:, None] - SHIFT) / means
        sides = (posterior * (ratio - np.log(ratio))).sum(axis=0) / posterior.sum(axis=0) - 1
        shapes[1:] = [optimize.brentq(lambda a, s=s: np.log(a) - special.digamma(a) - s, 1e-3, 1e6) for s in sides[1:]]
        weights = posterior.mean(axis=0)

    # An empty first bin, so that nothing is censored.
    hu = np.arange(x.min() - 1, x.max() + 1)
    air = Mixture(np.ones(1), np.array([-990.0]), np.array([25.0]), SHIFT)
    fitted = LungLikelihood(hu, np.bincount((x - hu[0]).astype(int)).astype(float), air).expectation_maximization(60)
    assert fitted.weights == pytest.approx(weights, abs=1e-5)
    assert fitted.shapes == pytest.approx(shapes, rel=1e-3)


@pytest.mark.parametrize("grain", [(0, 0, 0), (0.5, 1.0, 1.0), (1.0, 1.6, 1.6)])
def test_normal_tissue_with_correlated_noise_raises_false_alarms_at_no_more_than_the_stated_level(grain):
    spacing_mm, lungs, runs = (1.25, 0.7, 0.7), np.ones((36, 72, 72), np.uint8), 60
    local = regional = 0
    for seed in range(runs):
        noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(lungs.shape), grain, mode="wrap")
        unit = np.sqrt(np.sum(ndimage.gaussian_filter(np.pad([[[1.0]]], 10), grain) ** 2))
        hu = np.rint(-860 + 40 * noise / unit).astype(np.int16)
        share = stats.norm.cdf(-912.5, -860, 40)
        inflation = excess.voxels_per_sample(noise[:, :20, :20], np.ones((36, 20, 20), bool), spacing_mm)
        cells = excess.count_cells(hu, lungs, 0 * lungs, -912, spacing_mm)
        local += excess.excess_mask(hu, lungs, -912, cells, share, inflation).any()
        regional += excess.region_exceeds(cells, [0], slice(0, 36), share, inflation, 1)
    # The most alarms that a true rate of LEVEL gives in 99 of 100 such experiments.
    assert max(local, regional) <= stats.binom.ppf(0.99, runs, excess.LEVEL)
    assert local <= excess.LEVEL * runs


def test_real_emphysema_stands_out_from_healthy_lungs():
    healthy = [
        real_findings(n).value("regions", "both", "adaptive_percent") for n in ("lidc-0293", "petctdx-a0001-soft")
    ]
    findings = real_findings("lidc-0028")
    assert max(healthy) < 5
    assert findings.value("regions", "both", "adaptive_percent") >= max(5, 2 * max(healthy))
    assert findings.value("regions", "right_upper_third", "adaptive_exceeds_normal")
    assert not real_findings("lidc-0293").value("regions", "both", "adaptive_exceeds_normal")
    assert np.mean(findings.adaptive.mask[findings.emphysema]) > 0.85


def test_without_a_trachea_it_is_null_with_a_reason_and_the_rest_goes_on():
    def fill(scene):
        scene.hu[scene.truth == Truth.AIRWAY] = 20

    chest = routine(final_extras=(fill,))
    findings = findings_of(chest.volume)
    assert findings.value("adaptive", "threshold_hu") is None
    assert findings.value("regions", "both", "adaptive_percent") is None
    assert any("trachea" in c.message for c in findings.caveats if c.code == "adaptive_unmeasured")
    assert findings.value("regions", "both", "emphysema_index_percent") == pytest.approx(
        chest.emphysema_percent, abs=0.5
    )


def test_noiseless_air_cannot_be_fitted_and_says_so():
    findings = findings_of(routine(noise_hu=0).volume)
    assert findings.adaptive is None
    assert any("uniform" in caveat.message for caveat in findings.caveats)
