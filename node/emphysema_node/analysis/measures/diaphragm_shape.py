"""How flat the diaphragm is (Keller 2.3). A flatter dome raises every ratio."""

from dataclasses import dataclass

import numpy as np

from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.verdicts import Unmeasurable
from emphysema_node.analysis.volume import Floats

# Extents leave out this share at each end, so that no stray voxel or thin spur sets one.
TRIMMED_PERCENT = 2
# Below this the ratios divide by noise.
LOWEST_DOME_MM = 5.0


@dataclass(frozen=True)
class DiaphragmShape:
    ldhr: float
    der_coronal: float
    der_sagittal: float
    der_mean: float
    dome_height_mm: float
    lung_height_mm: float


def dome_shape(anatomy: Anatomy, side: int) -> DiaphragmShape:
    if side not in anatomy.domes:
        raise Unmeasurable("no dome-shaped surface was found under the lung")
    dome, grid = anatomy.domes[side], anatomy.chest.volume.grid
    y, x = np.array(np.nonzero(dome.footprint)) * np.reshape(dome.pixel_mm, (2, 1))
    dome_mm = _extent(dome.floor_mm[dome.footprint] + grid.rise[0] * y + grid.rise[1] * x)
    if dome_mm < LOWEST_DOME_MM:
        raise Unmeasurable("the dome is flat, so a ratio to its height has no meaning")
    # The lung's height leaves out a thousandth of its volume at each end.
    below = np.concatenate([[0], np.cumsum(anatomy.sections_mm2[side] * grid.voxel_ml)])
    lung_mm = float(np.ptp(np.interp([0.001, 0.999], below / below[-1], grid.edges_mm)))
    coronal, sagittal = (
        _extent(axis) * np.sqrt(1 - rise**2) / dome_mm for axis, rise in ((x, grid.rise[1]), (y, grid.rise[0]))
    )
    return DiaphragmShape(lung_mm / dome_mm, coronal, sagittal, (coronal + sagittal) / 2, dome_mm, lung_mm)


def _extent(values: Floats) -> float:
    return float(np.ptp(np.percentile(values, [TRIMMED_PERCENT, 100 - TRIMMED_PERCENT])))
