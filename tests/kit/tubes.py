"""Airways of known size, as a scanner would show them."""

import numpy as np
from scipy import fft

from emphysema_node.analysis.segmentation.branches import Branch
from emphysema_node.analysis.volume import Grid, Volume

FINE_MM, SPACING_MM, SIZE = 0.2, (0.8, 0.6, 0.6), 156
KERNELS = {"soft": (0.55, 0.0, 25), "sharp": (0.35, 0.8, 60)}


def tube(lumen_mm, wall_mm, kernel, random, *, vessel=False):
    """Drawn on a fine grid, blurred as a scanner does (in the plane, and over a slice), sampled, and given noise."""
    way, aside = np.linalg.qr(random.normal(size=(3, 2)))[0].T.astype(np.float32)
    centre = (SIZE * FINE_MM / 2 + random.uniform(-0.4, 0.4, 3)).astype(np.float32)

    def distance_mm(through):
        z, y, x = (
            axis.astype(np.float32) * FINE_MM - at
            for axis, at in zip(np.ogrid[:SIZE, :SIZE, :SIZE], through, strict=True)
        )
        return np.sqrt(np.maximum(z * z + y * y + x * x - (z * way[0] + y * way[1] + x * way[2]) ** 2, 0))

    def within(distance, radius_mm):
        return np.clip((radius_mm - distance) / FINE_MM + 0.5, 0, 1)

    radius = distance_mm(centre)
    solid = within(radius, lumen_mm / 2 + wall_mm)
    if vessel:
        solid = np.maximum(solid, within(distance_mm(centre + aside * (lumen_mm + 0.8 * wall_mm)), lumen_mm / 2))
    hu = -860 + 880 * solid - 1020 * within(radius, lumen_mm / 2)
    sigma_mm, overshoot, noise_hu = KERNELS[kernel]
    z, y, x = np.meshgrid(
        *(2 * np.pi * f(SIZE, FINE_MM) for f in (fft.fftfreq, fft.fftfreq, fft.rfftfreq)), indexing="ij", sparse=True
    )
    plane = np.exp(-((y * y + x * x) * sigma_mm**2) / 2) * (1 + overshoot * (1 - np.exp(-(y * y + x * x) * 0.32)))
    hu = fft.irfftn(fft.rfftn(hu.astype(np.float32)) * (plane * np.exp(-((z * 0.43) ** 2) / 2)).astype(np.float32))[
        ::4, ::3, ::3
    ]
    hu = np.maximum(np.rint(hu + random.normal(0, noise_hu, hu.shape)), -1024).astype(np.int16)
    volume = Volume(hu, Grid(np.arange(len(hu)) * SPACING_MM[0], SPACING_MM[1:]), 1.0)
    # The centreline and the radius come from a rough mask.
    points = centre + random.uniform(-0.3, 0.3, 3) + np.linspace(-9, 9, 7)[:, None] * way
    return volume, Branch(points, lumen_mm / 2 * random.uniform(0.7, 1.1), [])
