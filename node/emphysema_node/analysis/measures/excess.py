"""The adaptive threshold's binomial test: is more of a place below the threshold than normal tissue would give?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.measures.regions import CHANNELS, channel
from emphysema_node.analysis.volume import Floats, Hu, Labels, Mask, Spacing

# The chance that normal lungs get any false alarm at all, over all the places tested (Bonferroni).
LEVEL = 0.05
# Places are counted in cells, and a cell is judged with its neighbours: about one secondary lobule.
CELL_MM = 3.0
NEIGHBOURHOOD_MM = 9.0
# A region is judged by how blocks of this size vary, which takes in gravity and anatomy as well as noise.
BLOCK_MM = 45.0
CORRELATION_MM = 4.0


@dataclass(frozen=True)
class Cells:
    """Counts for each of `CHANNELS`, on a grid of `size` voxels a cell: lung voxels, and those below the threshold."""

    voxels: NDArray[np.int16]
    below: NDArray[np.int16]
    size: tuple[int, int, int]
    size_mm: Floats


def voxels_per_sample(noise: Floats, known: Mask, spacing_mm: Spacing) -> float:
    """How many neighbouring voxels are worth one independent sample, from the autocorrelation of pure noise.

    Whether two voxels lie below a threshold is less correlated than their values, so this errs on the safe side.
    """
    inflation = 1.0
    for axis, step_mm in enumerate(spacing_mm):
        values, valid = np.moveaxis(noise * known, axis, 0), np.moveaxis(known, axis, 0)
        total = 1.0
        for lag in range(1, min(max(round(CORRELATION_MM / step_mm), 1) + 1, len(values))):
            pairs = int(np.count_nonzero(valid[lag:] & valid[:-lag]))
            correlation = (values[lag:] * values[:-lag]).sum() / max(pairs, 1) / np.mean(noise[known] ** 2)
            if correlation <= 0:
                break
            total += 2 * correlation
        inflation *= total
    return inflation


def count_cells(hu: Hu, lungs: Labels, lobes: Labels, threshold_hu: int, spacing_mm: Spacing) -> Cells:
    fz, fy, fx = (max(round(CELL_MM / step), 1) for step in spacing_mm)
    shape = -(-np.array(lungs.shape) // (fz, fy, fx))
    counts = np.zeros((shape[0], 2, CHANNELS, *shape[1:]), np.int16)

    def count(cell: int) -> None:
        for z in range(cell * fz, min((cell + 1) * fz, len(lungs))):
            _count(hu[z], lungs[z], lobes[z], threshold_hu, fy, fx, counts[cell])

    in_parallel(count, range(len(counts)))
    voxels, below = counts.transpose(1, 2, 0, 3, 4)
    return Cells(voxels, below, (fz, fy, fx), np.multiply((fz, fy, fx), spacing_mm))


def excess_mask(hu: Hu, lungs: Labels, threshold_hu: int, cells: Cells, normal_share: float, inflation: float) -> Mask:
    """The voxels below the threshold whose neighbourhood holds more such voxels than normal tissue would."""
    window = 2 * np.round((NEIGHBOURHOOD_MM / cells.size_mm - 1) / 2).astype(int) + 1
    voxels, below = (
        np.rint(ndimage.uniform_filter(count.sum(axis=0, dtype=np.float32), window, mode="constant") * window.prod())
        for count in (cells.voxels, cells.below)
    )
    tested = cells.voxels.any(axis=0)
    suspect = tested & (below > 2 * normal_share * voxels)
    passed = np.zeros(tested.shape, bool)
    passed[suspect] = _tail(below[suspect], voxels[suspect], normal_share, inflation) < LEVEL / tested.sum()

    mask = np.zeros(lungs.shape, bool)
    fz, fy, fx = cells.size

    def mark(z: int) -> None:
        if passed[z // fz].any():
            near = passed[z // fz].repeat(fy, axis=0).repeat(fx, axis=1)[: hu.shape[1], : hu.shape[2]]
            mask[z] = near & (hu[z] < threshold_hu) & (lungs[z] > 0)

    in_parallel(mark, range(len(mask)))
    return mask


def region_exceeds(
    cells: Cells, channels: list[int], span: slice, normal_share: float, inflation: float, regions: int
) -> bool:
    """The same test for a whole region, one of `regions` that are tested."""
    layers = slice(span.start // cells.size[0], -(-span.stop // cells.size[0]))
    blocks = []
    for count in (cells.voxels, cells.below):
        summed = count[channels, layers].sum(axis=0)
        for axis, size_mm in enumerate(cells.size_mm):
            summed = np.add.reduceat(summed, np.arange(0, summed.shape[axis], round(BLOCK_MM / size_mm)), axis=axis)
        blocks.append(summed.ravel().astype(float))
    voxels, below = blocks
    share = below.sum() / voxels.sum()
    spread = np.sum((below - share * voxels) ** 2) / max(voxels.sum() * share * (1 - share), 1e-9)
    return bool(_tail(below.sum(), voxels.sum(), normal_share, max(inflation, spread)) < LEVEL / regions)


def _tail(below: Floats, voxels: Floats, share: float, inflation: float) -> Floats:
    """The binomial chance of this many or more, at the effective sample size."""
    return np.asarray(special.betainc(np.maximum(below / inflation, 1e-9), (voxels - below) / inflation + 1, share))


@kernel
def _count(
    hu: Hu, lungs: Labels, lobes: Labels, threshold_hu: int, fy: int, fx: int, counts: NDArray[np.int16]
) -> None:
    for y in range(lungs.shape[0]):
        for column in range(counts.shape[3]):
            for x in range(column * fx, min((column + 1) * fx, lungs.shape[1])):
                if lungs[y, x]:
                    own = channel(lungs[y, x], lobes[y, x])
                    counts[0, own, y // fy, column] += 1
                    counts[1, own, y // fy, column] += hu[y, x] < threshold_hu
