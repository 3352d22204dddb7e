import numpy as np
import pytest
from scipy import ndimage

from emphysema_node.analysis.measures.clusters import cluster_volumes_ml, power_law, power_law_2d, sampled_slices
from emphysema_node.analysis.runs import joined

DISSERTATION = [10] * 5 + [50] * 2 + [100]


def test_the_dissertations_example_gives_0_851():
    law = power_law(np.array(DISSERTATION + [1] * 40))
    assert law.exponent == pytest.approx(0.851, abs=0.0005)
    assert law.clusters == 8


def test_the_example_drawn_on_a_slice_gives_the_same():
    plane = np.zeros((16, 100), bool)
    for row, size in enumerate(DISSERTATION):
        plane[2 * row, :size] = True
    assert power_law_2d([plane, np.zeros_like(plane)]).exponent == pytest.approx(0.851, abs=0.0005)


@pytest.mark.parametrize("exponent", [0.6, 1.0, 1.6, 2.5])
def test_a_simulated_power_law_is_recovered(exponent):
    # The few largest clusters sway any one sample's slope, so the estimator is judged over many.
    samples = np.floor(2 * np.random.default_rng(1).random((25, 50_000)) ** (-1 / exponent)).astype(np.int64)
    laws = [power_law(sizes) for sizes in samples]
    assert np.median([law.exponent for law in laws]) == pytest.approx(exponent, rel=0.06)
    assert np.median([law.r_squared for law in laws]) > 0.98


@pytest.mark.parametrize("sizes", [[], [1] * 50, [2] * 20 + [3] * 5, [2, 5, 9]])
def test_too_few_clusters_give_no_slope(sizes):
    assert power_law(np.array(sizes, int)) is None


def test_cluster_volumes_are_scipys_with_each_slices_own_voxel():
    mask, voxel_ml = np.random.default_rng(2).random((9, 20, 20)) < 0.25, np.arange(1.0, 10)
    mask[0] = False
    labels, count = ndimage.label(mask)
    expected = ndimage.sum_labels(np.broadcast_to(voxel_ml[:, None, None], mask.shape), labels, range(1, count + 1))
    assert sorted(
        cluster_volumes_ml(*joined(np.flatnonzero(mask), mask.shape[2]), mask.shape, voxel_ml)
    ) == pytest.approx(sorted(expected))


def test_slices_are_counted_from_the_apex():
    assert sampled_slices(np.arange(120.0), slice(10, 111)) == [90, 70, 50]
