"""Bringing the lungs to a reference noise level, so that a threshold counts disease and not the kernel.

Each slice is split into three frequency bands and a remainder. Each band is turned down until its spread in the
lung's core is that of a soft kernel at a routine dose. Holes that stand well clear of the noise get their edges back.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.segmentation.morphology import disc
from emphysema_node.analysis.volume import HIGHEST_LUNG_HU, LOWEST_HU, Floats, Hu, Indices, Labels, Mask, Volume

Plane = NDArray[np.float32]

# The Gaussians whose differences are the bands.
BAND_SIGMAS_MM = (0.7, 1.4, 2.8)
# The bands' robust deviations on routine soft reconstructions of 2.5 and 5 mm lie either side of these.
REFERENCE_HU = np.array([8.5, 9.0, 13.0])
# Disease also raises the coarser bands, so each may fall only by this power of the finest band's fall.
GAIN_POWERS = np.array([1.0, 0.62, 0.22])
CORE_DEPTH_MM = 4.0
# Noise changes along the chest (shoulders, tube current), so it is measured at this many levels.
LEVELS = 9
SLICES_PER_LEVEL = 3
FEWEST_CORE_PIXELS = 2000
# A normal deviate that is known to lie in its lower tail lies about this many deviations beyond the cut.
TAIL_DEPTH = 0.55
# The scanner's floor holds at least this share of the lung before it counts as clipping.
CLIPPED_SHARE = 0.001

# Depths below an edge at which an edge-enhancing kernel digs its trough, and one beyond it.
EDGE_HU = -450
RIM_SHELLS_MM = ((1.1, 1.6), (1.6, 2.1), (2.1, 2.6))
DEEPER_SHELL_MM = (3.2, 5.0)
# Between these overshoots the wall's share in the rim goes from none to all.
OVERSHOOT_RANGE_HU = (0, 20)
WALL_HU = 300
# Overshoot also shows that the kernel raises the broadest band, whose spread alone could be disease.
BROAD_GAIN_BY_OVERSHOOT = ((0, 45), (1.0, 0.8))

# A hole is at least this dark in its middle, and this much darker than the lung around it.
HOLE_HU = -955
HOLE_CONTRAST_HU = 90
HOLE_RIM_MM = 1.2
HOLE_SURROUND_MM = 9.0


@dataclass(frozen=True)
class Noise:
    """The finest band's robust deviation in the lung's core, and the gains applied to the three bands (medians)."""

    measured_hu: float
    remaining_hu: float
    overshoot_hu: float
    fine_gain: float = 1.0
    middle_gain: float = 1.0
    broad_gain: float = 1.0


@dataclass(frozen=True)
class NoiseProfile:
    """For each slice, the gains of the three bands; and what to take off voxels that lie on the scanner's floor."""

    noise: Noise
    gains: Floats
    wall_share: float
    floor_hu: int
    below_floor_hu: Floats


def measure_noise(volume: Volume, lungs: Labels, lung_hu: float) -> NoiseProfile:
    pixel_mm = volume.grid.pixel_mm
    filled = np.flatnonzero(lungs.any(axis=(1, 2)))
    groups = np.linspace(filled[0], filled[-1], LEVELS * SLICES_PER_LEVEL + 2)[1:-1].round().reshape(LEVELS, -1)
    overshoot_hu = _overshoot_hu(volume, lungs, groups[:, 1].astype(int))
    wall_share = float(np.interp(overshoot_hu, OVERSHOOT_RANGE_HU, (0, 1)))

    def sample(group: Floats) -> tuple[Floats, Hu]:
        bands, values = [], []
        for z in group.astype(int):
            core = cv2.erode(np.minimum(lungs[z], 1), disc(CORE_DEPTH_MM, pixel_mm)).view(bool)
            chosen = np.flatnonzero(core)
            chosen = chosen[:: len(chosen) // 8000 + 1]
            parts = _bands(_lung_only(volume.hu[z], lungs[z], lung_hu, wall_share=0), pixel_mm)
            bands.append([[band.ravel()[chosen] for band in _bands(part, pixel_mm)[:3]] for part in parts])
            values.append(volume.hu[z][core])
        return np.concatenate(bands, axis=-1), np.concatenate(values)

    samples = in_parallel(sample, groups)
    sizes = np.array([len(values) for _, values in samples])
    usable = np.flatnonzero(sizes >= min(FEWEST_CORE_PIXELS, sizes.max()))
    most_gain = float(np.interp(overshoot_hu, *BROAD_GAIN_BY_OVERSHOOT))
    solved = in_parallel(lambda level: _solve(samples[level][0], most_gain), usable)
    measured, remaining, gains = map(np.array, zip(*solved, strict=True))
    values = np.concatenate([values for _, values in samples])
    clipped = values.min() > -1100 and np.mean(values == values.min()) > CLIPPED_SHARE

    def along(levels: Floats) -> Floats:
        return np.asarray(np.interp(np.arange(len(lungs)), groups[usable].mean(axis=1), levels))

    return NoiseProfile(
        Noise(
            float(np.median(measured)),
            float(np.median(remaining)),
            max(overshoot_hu, 0.0),
            *np.median(gains, axis=0).tolist(),
        ),
        np.column_stack([along(band) for band in gains.T]),
        wall_share,
        int(values.min()),
        along(TAIL_DEPTH * measured * (1 - gains[:, 0]) * clipped),
    )


def normalized_slice(volume: Volume, lungs: Labels, lung_hu: float, profile: NoiseProfile, z: int) -> Hu:
    """It has meaning only inside the lungs."""
    pixel_mm, gains, result = volume.grid.pixel_mm, profile.gains[z], volume.hu[z].copy()
    x, y, width, height = cv2.boundingRect(lungs[z])
    if not width or gains[0] >= 1:
        return np.asarray(result)
    margin = round(2 * BAND_SIGMAS_MM[-1] / min(pixel_mm))
    window = slice(max(y - margin, 0), y + height + margin), slice(max(x - margin, 0), x + width + margin)
    plane = _lung_only(result[window], lungs[z][window], lung_hu, profile.wall_share)
    if profile.below_floor_hu[z]:
        plane[plane == profile.floor_hu] -= profile.below_floor_hu[z]
    # A sum of bands, each times its gain, is a sum of the blurs between them.
    weights = np.diff([0, *gains, 1]).tolist()
    calm = plane * weights[0]
    for weight, blur in zip(weights[1:], _blurs(plane, pixel_mm), strict=True):
        cv2.scaleAdd(blur, weight, calm, calm)
    _restore_holes(calm, lungs[z][window] > 0, 1 - float(gains[0]), pixel_mm)
    result[window] = np.rint(np.clip(calm, LOWEST_HU, HIGHEST_LUNG_HU, out=calm), out=calm)
    return np.asarray(result)


def _overshoot_hu(volume: Volume, lungs: Labels, slices: Indices) -> float:
    """How far the lung dips beside the pleura, below its level a little deeper. A soft kernel gives 0 or less."""
    pixel_mm = float(np.mean(volume.grid.pixel_mm))
    inside = lungs[slices] > 0
    aerated = (volume.hu[slices] < EDGE_HU).view(np.uint8)
    depth_mm = pixel_mm * np.stack([cv2.distanceTransform(plane, cv2.DIST_L2, 5) for plane in aerated])[inside]
    values = volume.hu[slices][inside]
    shells = [values[(depth_mm > low) & (depth_mm <= high)] for low, high in (*RIM_SHELLS_MM, DEEPER_SHELL_MM)]
    levels = [np.median(shell) if len(shell) > 100 else np.inf for shell in shells]
    return float(levels[-1] - min(levels[:-1])) if np.isfinite([levels[-1], min(levels[:-1])]).all() else -np.inf


def _lung_only(hu: Hu, lungs: Labels, lung_hu: float, wall_share: float) -> Plane:
    """The slice with all else drawn toward the lung's level, so that the chest wall cannot bleed into the rim.

    An edge-enhancing kernel has moved density from the rim into the wall; `wall_share` lets that much come back.
    """
    values = hu.astype(np.float32)
    plane: Plane = np.clip(values, lung_hu, WALL_HU) * wall_share + (1 - wall_share) * lung_hu
    cv2.copyTo(values, lungs, plane)
    return plane


def _blurs(plane: Plane, pixel_mm: tuple[float, float]) -> list[Plane]:
    blurs = []
    for sigma_mm in BAND_SIGMAS_MM:
        sigma_y, sigma_x = (sigma_mm / size for size in pixel_mm)
        window = (2 * round(2.7 * sigma_x + 0.5) + 1, 2 * round(2.7 * sigma_y + 0.5) + 1)
        blurs.append(np.asarray(cv2.GaussianBlur(plane, window, sigma_x, sigmaY=sigma_y), np.float32))
    return blurs


def _bands(plane: Plane, pixel_mm: tuple[float, float]) -> list[Plane]:
    """The three bands, finest first, and the remainder. They add up to the plane."""
    fine, middle, broad = _blurs(plane, pixel_mm)
    return [plane - fine, fine - middle, middle - broad, broad]


def _solve(responses: Floats, most_gain: float) -> tuple[float, float, Floats]:
    """The finest band's deviation before and after, and the gains.

    The bands overlap, so the gains are found by iteration. `responses[i, j]` is band j of part i at sampled pixels.
    """

    def deviations(gains: Floats) -> Floats:
        bands = np.einsum("i,ijk->jk", np.append(gains, 1).astype(np.float32), responses)
        # Vessels make long tails; the quartiles see only the parenchyma.
        low, high = np.sort(bands)[:, [bands.shape[1] // 4, 3 * bands.shape[1] // 4]].T
        return np.asarray(np.maximum(high - low, 1e-3) / 1.349)

    gains = np.ones(3)
    before = deviations(gains)
    least = np.minimum(REFERENCE_HU[0] / before[0], 1) ** GAIN_POWERS
    targets = np.maximum(REFERENCE_HU, before * least)
    if before[0] > REFERENCE_HU[0]:
        for _ in range(12):
            gains = np.maximum.accumulate(np.minimum(gains * targets / deviations(gains), most_gain))
    return float(before[0]), float(deviations(gains)[0]), gains


def _restore_holes(calm: Plane, lung: Mask, strength: float, pixel_mm: tuple[float, float]) -> None:
    """Smoothing lifts the rim of a hole above any threshold near air. Steepen the edge again, about its half height."""
    cores = ((calm < HOLE_HU) & lung).view(np.uint8)
    if not cores.any():
        return
    surround = (int(HOLE_SURROUND_MM / pixel_mm[1]) | 1, int(HOLE_SURROUND_MM / pixel_mm[0]) | 1)
    near = cv2.dilate(cores, disc(HOLE_RIM_MM, pixel_mm)).view(bool)
    rim = np.flatnonzero(near & lung)

    def local_mean(where: Mask) -> Floats:
        weight = where.astype(np.float32)
        total, count = (cv2.blur(image, surround).ravel()[rim] for image in (calm * weight, weight))
        return np.asarray(np.where(count > 1e-4, total / np.maximum(count, 1e-4), HOLE_HU))

    hole, around = local_mean(cores.view(bool)), local_mean(~near & (calm < -750))
    values = calm.ravel()[rim]
    pull = np.clip((around - hole - HOLE_CONTRAST_HU) / 20 + 1, 0, 1) * min(strength / 0.7, 1)
    calm.ravel()[rim] -= pull * (values < (hole + around) / 2 + 8) * np.maximum(values - hole, 0)
