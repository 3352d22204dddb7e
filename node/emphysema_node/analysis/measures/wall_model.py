"""Lumen and wall from radial profiles, by fitting a blurred ring.

A wall thinner than the scanner's blur looks wider and fainter than it is, but its integral is unchanged. With the
wall's density held at that of soft tissue, the integral gives its thickness.
"""

from functools import cache

import numpy as np
from scipy import special

from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.measures.wall_profiles import BEYOND_MM, RADII_MM
from emphysema_node.analysis.volume import Floats, Mask

WALL_HU = 20.0
# The blur is a Gaussian, less some of one this much wider: the overshoot of a sharp kernel.
WIDER = 1.7
# The parameters are the lumen's radius, the wall's thickness, the blur, the overshoot, and the lung's level in 1000 HU.
LOWEST = np.array([0.2, 0.05, 0.25, -0.5, -1.1])
HIGHEST = np.array([9.0, 4.0, 1.6, 2.0, -0.4])
# Small airways cannot tell their own blur, so all are drawn toward the tree's. These are HU of misfit for each unit.
PULL = np.array([0, 0, 300.0, 100.0, 0])
# Scanners cut off values below −1024 or −1000, which lifts any mean that is this low.
CLIPPED_HU = -960
ROUNDS = 12
WORST_MISFIT_HU = 35

_TABLE_STEP, _TABLE_REACH, _TABLE_RADIUS = 0.1, 4.5, 12.0


def fit_rings(profiles: Floats, crests_mm: Floats, air_hu: float) -> tuple[Floats, Floats, Mask]:
    """For each profile: the lumen's diameter, the wall's thickness, and whether the ring explains it."""
    weights = (crests_mm[:, None] + BEYOND_MM[1] + 0.4 >= RADII_MM) & (profiles > CLIPPED_HU)
    start = np.column_stack(np.broadcast_arrays(crests_mm - 0.5, 1.0, 0.65, 0.2, -0.85))
    free, _ = _least_squares(profiles, weights, np.clip(start, LOWEST, HIGHEST), start[0], PULL / 20, air_hu)
    wide = free[:, 0] >= np.percentile(free[:, 0], 50)
    found, misfit_hu = _least_squares(profiles, weights, free, np.median(free[wide], axis=0), PULL, air_hu)
    inside = ((found > LOWEST) & (found < HIGHEST))[:, :2].all(axis=1)
    return 2 * found[:, 0], found[:, 1], inside & (misfit_hu < WORST_MISFIT_HU)


def _least_squares(
    profiles: Floats, weights: Mask, start: Floats, usual: Floats, pull: Floats, air_hu: float
) -> tuple[Floats, Floats]:
    """Levenberg-Marquardt on all profiles at once."""

    def residuals(values: Floats) -> Floats:
        misfit = _ring(values, weights, air_hu, _disc_table()) - profiles * weights
        return np.concatenate([misfit, (values - usual) * pull], axis=1)

    values, now, damping = start, residuals(start), np.full(len(start), 0.01)
    for _ in range(ROUNDS):
        slopes = np.stack([(residuals(values + step) - now) / 0.005 for step in 0.005 * np.eye(len(LOWEST))], axis=1)
        normal = slopes @ slopes.transpose(0, 2, 1)
        normal += np.eye(len(LOWEST)) * (damping[:, None, None] * normal + 1)
        tried = np.clip(values - np.linalg.solve(normal, slopes @ now[..., None])[..., 0], LOWEST, HIGHEST)
        after = residuals(tried)
        better = (after**2).sum(axis=1) < (now**2).sum(axis=1)
        values, now = np.where(better[:, None], tried, values), np.where(better[:, None], after, now)
        damping *= np.where(better, 0.2, 6)
    return values, np.sqrt((now[:, : len(RADII_MM)] ** 2).sum(axis=1) / weights.sum(axis=1).clip(1))


@kernel
def _ring(values: Floats, weights: Mask, air_hu: float, table: Floats) -> Floats:
    """The model at those of `RADII_MM` that have weight, and 0 at the others."""
    model = np.zeros(weights.shape)
    for n in range(len(values)):
        inner, thickness, blur, overshoot, lung = values[n]
        for m in np.flatnonzero(weights[n]):
            model[n, m] = 1000 * lung
            for radius, height in ((inner + thickness, WALL_HU - 1000 * lung), (inner, air_hu - WALL_HU)):
                sharp, wide = _disc(radius, RADII_MM[m], blur, table), _disc(radius, RADII_MM[m], WIDER * blur, table)
                model[n, m] += height * ((1 + overshoot) * sharp - overshoot * wide)
    return model


@kernel
def _disc(radius: float, at: float, sigma: float, table: Floats) -> float:
    """A disc of height 1 under a Gaussian blur, at a distance from its centre."""
    y = min(radius / sigma / _TABLE_STEP, table.shape[0] - 1.001)
    x = min(max(((at - radius) / sigma + _TABLE_REACH) / _TABLE_STEP, 0), table.shape[1] - 1.001)
    j, i = int(y), int(x)
    near = table[j, i] + (x - i) * (table[j, i + 1] - table[j, i])
    far = table[j + 1, i] + (x - i) * (table[j + 1, i + 1] - table[j + 1, i])
    return float(near + (y - j) * (far - near))


@cache
def _disc_table() -> Floats:
    """By radius and by distance from the edge, in units of the blur. It is a noncentral chi-squared distribution."""
    radius, beyond = np.ogrid[0:_TABLE_RADIUS:_TABLE_STEP, -_TABLE_REACH:_TABLE_REACH:_TABLE_STEP]
    return np.asarray(special.chndtr(radius**2, 2, (radius + beyond) ** 2))
