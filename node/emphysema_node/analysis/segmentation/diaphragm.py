"""The dome under each lung (Keller 2.3), as a map of heights.

Seen from below, a lung's underside is a landscape. The diaphragm is one hill in it; the heart and the chest wall
are other slopes, which rise away from that hill or stand clear above it.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from emphysema_node.analysis.segmentation.chest import Chest
from emphysema_node.analysis.segmentation.morphology import disc
from emphysema_node.analysis.volume import Floats, Indices, Labels, Mask

SMOOTHING_MM = 4.0
# A surface faces "strongly downward" up to this slope, about 72°.
STEEPEST = 3.0
# The dome lies in this lower share of its lung's height.
LOWER_SHARE = 0.6
# The heart and the chest wall climb to the edge of the lung's outline; a summit this far inside it is diaphragm.
SUMMIT_INSET_MM = 18.0
# How far the surface may rise above a paraboloid fitted to the dome before it is heart or mediastinum.
ABOVE_DOME_MM = 7.0
SPUR_MM = 6.0
SMALLEST_DOME_MM2 = 1500
SOFT_TISSUE_HU = 20


@dataclass(frozen=True)
class Dome:
    """Over the coarse grid's columns: which ones the dome spans, and the lung's underside along the stack in mm."""

    footprint: Mask
    floor_mm: Floats
    pixel_mm: tuple[float, float]


def find_dome(chest: Chest, lung: Mask) -> Dome | None:
    """The dome under one coarse lung, or None if no surface there is shaped like one."""
    coarse = chest.coarse
    pixel_mm = coarse.spacing_mm[1:]
    under = np.asarray(lung.any(axis=0))
    floor_mm = _underside_mm(chest, lung)
    y, x = np.indices(under.shape) * np.reshape(pixel_mm, (2, 1, 1))
    height = floor_mm + chest.volume.grid.rise[0] * y + chest.volume.grid.rise[1] * x
    levels = coarse.z_mm[lung.any(axis=(1, 2))]
    low = under & (floor_mm < levels[0] + LOWER_SHARE * (levels[-1] - levels[0]))
    surface = _blurred(height, under, pixel_mm)
    slope_y, slope_x = np.gradient(surface, *pixel_mm)
    gentle = low & (np.hypot(slope_y, slope_x) < STEEPEST)

    inland = cv2.erode(low.view(np.uint8), disc(SUMMIT_INSET_MM, pixel_mm)).view(bool)
    hills = under & inland.ravel()[_summits(np.where(under, surface, -np.inf), pixel_mm)]

    patch = _one_patch(gentle, pixel_mm)
    terms = np.stack([np.ones_like(y), y, x, y * y, y * x, x * x], axis=-1)
    for _ in range(5):
        if patch.sum() * np.prod(pixel_mm) < SMALLEST_DOME_MM2:
            return None
        fitted = terms @ np.linalg.lstsq(terms[patch], surface[patch])[0]
        fit_y, fit_x = np.gradient(fitted, *pixel_mm)
        # Beyond the costophrenic recess the floor climbs the chest wall, against the dome's own slope.
        against = slope_y * fit_y + slope_x * fit_x < -0.15 * np.hypot(fit_y, fit_x)
        patch = _one_patch(gentle & ~against & (surface - fitted < ABOVE_DOME_MM), pixel_mm)
    # A bulge of the diaphragm (an eventration) fits no paraboloid, but has a summit of its own.
    patch = _one_patch(patch | hills, pixel_mm)
    return Dome(patch & under, floor_mm, pixel_mm) if patch.any() else None


def paint_dome(chest: Chest, dome: Dome, lungs: Labels, side: int, out: Labels) -> None:
    """Mark the lung's voxels that lie on the dome: in each column, enough of them to meet the next column's."""
    fy, fx = chest.coarse.factor
    z_mm = chest.volume.grid.z_mm
    rows, columns = np.nonzero(dome.footprint.repeat(fy, axis=0).repeat(fx, axis=1))
    expected = np.searchsorted(z_mm, dome.floor_mm[rows // fy, columns // fx])
    reach = int(np.ceil(6 / chest.volume.grid.spacing_mm[0]))
    window = np.clip(expected[:, None] + np.arange(-reach, reach + 1), 0, len(z_mm) - 1)
    inside = lungs[window, rows[:, None], columns[:, None]] == side
    found = inside.any(axis=1)
    rows, columns, lowest = rows[found], columns[found], window[found, inside[found].argmax(axis=1)]
    floor = np.zeros(lungs.shape[1:], np.uint16)
    floor[rows, columns] = lowest
    highest = np.clip(cv2.dilate(floor, disc(0, (1, 1)))[rows, columns].astype(int) - 1, lowest, lowest + reach)
    for step in range(reach + 1):
        voxels = np.minimum(lowest + step, highest), rows, columns
        out[voxels] = np.where(lungs[voxels] == side, side, out[voxels])


def _underside_mm(chest: Chest, lung: Mask) -> Floats:
    """The height of the lung's floor in each column, finer than a slice: a grey voxel is partly lung."""
    coarse = chest.coarse
    step_mm = coarse.spacing_mm[0]
    lowest = lung.argmax(axis=0)
    own, below = (np.take_along_axis(coarse.hu, np.maximum(lowest - n, 0)[None], axis=0)[0] for n in (0, 1))
    aerated = np.clip((SOFT_TISSUE_HU - np.stack([own, below])) / (SOFT_TISSUE_HU - chest.lung_hu), 0, 1)
    return np.asarray(coarse.z_mm[lowest] + step_mm * (0.5 - aerated[0] - np.minimum(aerated[1], 0.5) * (lowest > 0)))


def _summits(surface: Floats, pixel_mm: tuple[float, float]) -> Indices:
    """For each column, the flat index of the point where the steepest way up from it ends."""
    here = np.arange(surface.size).reshape(surface.shape)
    uphill, steepest = here.copy(), np.zeros(surface.shape)
    for step in filter(any, product((-1, 0, 1), repeat=2)):
        with np.errstate(invalid="ignore"):
            gain = (np.roll(surface, step, (0, 1)) - surface) / np.hypot(*np.multiply(step, pixel_mm))
        uphill = np.where(gain > steepest, np.roll(here, step, (0, 1)), uphill)
        steepest = np.fmax(gain, steepest)
    for _ in range(max(surface.shape).bit_length() + 1):
        uphill = uphill.ravel()[uphill]
    return uphill


def _blurred(height: Floats, known: Mask, pixel_mm: tuple[float, float]) -> Floats:
    def blur(image: Floats) -> Floats:
        return np.asarray(
            cv2.GaussianBlur(image, (0, 0), SMOOTHING_MM / pixel_mm[1], sigmaY=SMOOTHING_MM / pixel_mm[0])
        )

    return blur(height * known) / np.maximum(blur(known.astype(float)), 1e-9)


def _one_patch(mask: Mask, pixel_mm: tuple[float, float]) -> Mask:
    """The largest piece, its spurs pruned and its holes filled."""
    pruned = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disc(SPUR_MM, pixel_mm))
    outlines, _ = cv2.findContours(pruned, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patch = np.zeros(mask.shape, np.uint8)
    if outlines:
        cv2.drawContours(patch, [max(outlines, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return patch.view(bool)
