"""Lumen and wall from radial profiles, by fitting a blurred ring.

A wall thinner than the scanner's blur looks wider and fainter than it is, but its integral is unchanged. With the
wall's density held at that of soft tissue, the integral gives its thickness.
"""

from functools import cache

import numpy as np
from scipy import ndimage, special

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
    reach = int(np.flatnonzero(weights.any(axis=0)).max(initial=0)) + 1

    def residuals(values: Floats) -> Floats:
        misfit = (_ring(values, RADII_MM[:reach], air_hu) - profiles[:, :reach]) * weights[:, :reach]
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
    return values, np.sqrt((now[:, :reach] ** 2).sum(axis=1) / weights.sum(axis=1).clip(1))


def _ring(values: Floats, radii_mm: Floats, air_hu: float) -> Floats:
    inner, thickness, blur, overshoot, lung = values.T[..., None]

    def disc(radius: Floats) -> Floats:
        return (1 + overshoot) * _disc(radius, radii_mm, blur) - overshoot * _disc(radius, radii_mm, WIDER * blur)

    return np.asarray(1000 * lung + (WALL_HU - 1000 * lung) * disc(inner + thickness) + (air_hu - WALL_HU) * disc(inner))


def _disc(radius: Floats, at: Floats, sigma: Floats) -> Floats:
    """A disc of height 1 under a Gaussian blur, at a distance from its centre."""
    places = np.broadcast_arrays(radius / sigma / _TABLE_STEP, ((at - radius) / sigma + _TABLE_REACH) / _TABLE_STEP)
    return np.asarray(ndimage.map_coordinates(_disc_table(), places, order=1, mode="nearest"))


@cache
def _disc_table() -> Floats:
    """By radius and by distance from the edge, in units of the blur. It is a noncentral chi-squared distribution."""
    radius, beyond = np.ogrid[0:_TABLE_RADIUS:_TABLE_STEP, -_TABLE_REACH:_TABLE_REACH:_TABLE_STEP]
    return np.asarray(special.chndtr(radius**2, 2, (radius + beyond) ** 2))
