"""Connected parts of a mask, found on its runs along x. A chest has a hundredth as many runs as voxels."""

import numpy as np

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.volume import Indices, Labels, Mask


def runs_of(mask: Mask) -> tuple[Indices, Indices]:
    """The flat index at which each run starts, and its length. No run goes past the end of its row."""
    return _runs(np.ascontiguousarray(mask).reshape(-1, mask.shape[-1]).view(np.uint8))


@kernel
def _runs(rows: Labels) -> tuple[Indices, Indices]:
    width, counts = rows.shape[1], np.zeros(len(rows), np.intp)
    for n in range(len(rows)):
        row, count = rows[n], np.int32(rows[n, 0])
        for x in range(width - 1):
            count += row[x + 1] > row[x]
        counts[n] = count
    starts, lengths, run = np.empty(counts.sum(), np.intp), np.empty(counts.sum(), np.intp), 0
    for n in range(len(rows)):
        row, x = rows[n], 0
        for _ in range(counts[n]):
            while not row[x]:
                x += 1
            start = x
            while x < width and row[x]:
                x += 1
            starts[run], lengths[run] = n * width + start, x - start
            run += 1
    return starts, lengths


def joined(voxels: Indices, columns: int) -> tuple[Indices, Indices]:
    """The runs of rising flat indices."""
    first = np.flatnonzero((np.diff(voxels, prepend=-2) > 1) | (voxels % columns == 0))
    return voxels[first], np.diff(first, append=len(voxels))


@kernel
def number_parts(starts: Indices, lengths: Indices, rows: int, columns: int) -> Indices:
    """For each run, the number of its part, from 0 in order of appearance. Voxels that share a face are connected."""
    parents = np.arange(len(starts))
    for step in (columns, rows * columns):
        behind = 0
        for n in range(len(starts)):
            if step == columns and rows > 1 and starts[n] % (rows * columns) < columns:
                continue
            while starts[behind] + lengths[behind] <= starts[n] - step:
                behind += 1
            other = behind
            while starts[other] < starts[n] + lengths[n] - step:
                first, second = n, other
                while parents[first] != first or parents[second] != second:
                    parents[first], parents[second] = parents[parents[first]], parents[parents[second]]
                    first, second = parents[first], parents[second]
                parents[max(first, second)] = min(first, second)
                other += 1
    numbers, count = np.empty(len(starts), np.intp), 0
    for n in range(len(starts)):
        numbers[n] = count if parents[n] == n else numbers[parents[n]]
        count += parents[n] == n
    return numbers
