"""Each tuned routine beside the obvious scipy or numpy version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from emphysema_node.analysis.segmentation.coarse import coarsen
from emphysema_node.analysis.segmentation.flood import flood
from emphysema_node.analysis.segmentation.morphology import components, smoothed
from emphysema_node.analysis.volume import Grid, Volume

seeds = st.integers(0, 10_000)


@given(seeds)
def test_coarsening_is_a_block_mean_that_keeps_padding_apart(seed):
    hu = np.random.default_rng(seed).integers(-1024, 1500, (8, 12, 12), dtype=np.int16)
    hu[:, 0, 0] = -3024
    coarse = coarsen(Volume(hu, Grid(np.arange(8) * 0.6, (0.7, 0.5)), 0.6))
    expected = hu.reshape(4, 2, 6, 2, 4, 3).mean(axis=(1, 3, 5))
    expected[:, 0, 0] = -3024
    assert np.abs(coarse.hu - expected).max() <= 0.51
    assert coarse.spacing_mm == pytest.approx((1.2, 1.4, 1.5))


@given(seeds, st.floats(0.05, 0.9))
def test_components_are_scipys(seed, share):
    mask = np.random.default_rng(seed).random((7, 9, 11)) < share
    parts, (labels, count) = components(mask, (10, 10, 10)), ndimage.label(mask)
    assert len(parts.volume_ml) == count + 1
    for number, box in enumerate(ndimage.find_objects(labels), start=1):
        own = labels == number
        label = parts.labels[own][0]
        assert np.array_equal(parts.mask([label]), own)
        assert parts.box(label) == box
        assert parts.volume_ml[label] == own.sum()
        assert parts.centres[label] == pytest.approx(ndimage.center_of_mass(own))


@given(seeds)
def test_a_flood_fills_exactly_what_joins_its_marker(seed):
    random = np.random.default_rng(seed)
    within, markers = random.random((6, 9, 9)) < 0.5, np.zeros((6, 9, 9), np.uint8)
    markers[3, 4, 4], within[3, 4, 4] = 2, True
    filled = flood(random.integers(-1000, 0, within.shape, dtype=np.int16), markers, within, floor_hu=-800)
    assert np.array_equal(filled == 2, ndimage.binary_propagation(markers > 0, mask=within))


@pytest.mark.parametrize("line", [5, 15, 24])
def test_floods_meet_on_the_bright_line_wherever_it_lies(line):
    hu, markers = np.full((3, 5, 30), -850, np.int16), np.zeros((3, 5, 30), np.uint8)
    hu[..., line], markers[..., 0], markers[..., -1] = -600, 1, 2
    filled = flood(hu, markers, np.ones(hu.shape, bool), floor_hu=-800)
    assert (filled[..., :line] == 1).all()
    assert (filled[..., line + 1 :] == 2).all()


def test_smoothing_is_a_gaussian_in_millimetres():
    hu = np.random.default_rng(0).integers(-1000, 0, (2, 40, 40), dtype=np.int16)
    expected = ndimage.gaussian_filter(hu.astype(float), (0, 2, 1), truncate=2, mode="mirror")
    assert np.abs(smoothed(hu, 1.0, (0.5, 1.0)) - expected).max() <= 0.51
