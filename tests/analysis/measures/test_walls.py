"""Wall measures on tubes of known size."""

import numpy as np
import pytest

from emphysema_node.analysis.measures.airway_tree import measure_walls, tree_readings
from emphysema_node.analysis.segmentation.branches import Branch
from emphysema_node.analysis.volume import Volume
from tests.kit.tubes import KERNELS, tube


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("lumen_mm", [2, 3, 5, 10])
def test_lumen_is_within_0_2_mm_and_wall_within_0_15_mm(lumen_mm, kernel):
    random = np.random.default_rng(lumen_mm)
    for wall_mm, vessel in ((0.5, False), (1, False), (1, True), (2, False)):
        volume, branch = tube(lumen_mm, wall_mm, kernel, random, vessel=vessel)
        ((lumen,), (wall,)) = measure_walls(volume, [branch], -1000)
        assert lumen == pytest.approx(lumen_mm, abs=0.2)
        assert wall == pytest.approx(wall_mm, abs=0.15)


def test_the_three_wall_measures_follow_their_definitions_and_thick_slices_give_null():
    volume, branch = tube(4, 1, "soft", np.random.default_rng(0))
    branch.children = [Branch(branch.points_mm, branch.radius_mm, [], generation=6) for _ in range(3)]
    whole = {r.measure.key: r.value for r in tree_readings(volume, branch, None)[0] if r.section == ("airways",)}
    assert (whole["branches"], whole["length_mm"], whole["wall_generation"]) == (4, pytest.approx(72), 6)
    assert whole["wall_to_lumen_ratio"] == pytest.approx(1 / 4, abs=0.03)
    assert whole["wall_area_percent"] == pytest.approx(100 * (1 - 4**2 / 6**2), abs=3)

    readings, (caveat,) = tree_readings(Volume(volume.hu, volume.grid, 2.5), branch, None)
    assert {r.value for r in readings if r.measure.key in ("pi10_mm", "wall_area_percent")} == {None}
    assert "2.5 mm thick" in caveat.message
