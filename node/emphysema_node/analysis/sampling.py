"""Reading a volume between its voxels, for kernels."""

import numpy as np

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.volume import Floats, Hu

OUTSIDE_HU = 0.0


@kernel
def sample(hu: Hu, z: float, y: float, x: float) -> float:
    """Linear interpolation at an index. Beyond the volume lies tissue."""
    if not (0 <= z < hu.shape[0] - 1 and 0 <= y < hu.shape[1] - 1 and 0 <= x < hu.shape[2] - 1):
        return OUTSIDE_HU
    k, j, i = np.uint64(z), np.uint64(y), np.uint64(x)
    up, back, left, one = z - k, y - j, x - i, np.uint64(1)
    a = hu[k, j, i] + left * (hu[k, j, i + one] - hu[k, j, i])
    b = hu[k, j + one, i] + left * (hu[k, j + one, i + one] - hu[k, j + one, i])
    c = hu[k + one, j, i] + left * (hu[k + one, j, i + one] - hu[k + one, j, i])
    d = hu[k + one, j + one, i] + left * (hu[k + one, j + one, i + one] - hu[k + one, j + one, i])
    low, high = a + back * (b - a), c + back * (d - c)
    return low + up * (high - low)  # type: ignore[no-any-return]


def samples(hu: Hu, indices: Floats) -> Floats:
    """The last axis of `indices` holds z, y and x."""
    return _samples(hu, np.ascontiguousarray(indices).reshape(-1, 3)).reshape(indices.shape[:-1])


@kernel
def _samples(hu: Hu, indices: Floats) -> Floats:
    values = np.empty(len(indices))
    for n in range(len(values)):
        values[n] = sample(hu, indices[n, 0], indices[n, 1], indices[n, 2])
    return values


def across(directions: Floats, count: int) -> Floats:
    """For each of (n, 3) unit vectors, `count` unit vectors evenly spaced round it."""
    helper = np.eye(3)[np.abs(directions).argmin(axis=1)]
    first = np.cross(directions, helper)
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return np.asarray(np.cos(angles) * first[:, None] + np.sin(angles) * np.cross(directions, first)[:, None])
