"""Phantom chests with the anatomy and disease that the real series lack, and ways to degrade any volume."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from emphysema_node.analysis.volume import Grid, Volume
from emphysema_node.phantom.chest import Phantom, dome_mm, render
from emphysema_node.phantom.scene import LUNGS, Truth, ellipsoid

RIGHT, LEFT = LUNGS
ROUTINE = Phantom(pixel_mm=1.25, step_mm=2.5, field_mm=360)
# The least that is still a chest, for tests of everything but the masks.
TINY = Phantom(pixel_mm=2.0, step_mm=4.0, field_mm=264, scale=0.8, holes=20)


@cache
def tiny(seed=0):
    return render(replace(TINY, seed=seed))


def routine(**changes):
    return render(replace(ROUTINE, **changes))


def touching_lungs(scene):
    """The lungs meet behind the sternum and again in front of the spine, with no visible line between them."""
    for sign, lung in ((-1, RIGHT), (1, LEFT)):
        for centre, radii in (((sign * 24, -48, 78), (32, 14, 22)), ((sign * 24, 46, 0), (30, 10, 30))):
            shape = ellipsoid(centre, radii)
            scene.paint(lambda x, y, z, s=shape, sign=sign: s(x, y, z) & (x * sign >= 0), centre, radii, -850, lung)


def bowel_gas(scene):
    """A stomach bubble and a loop of colon, each 3 mm under a dome, and air in the oesophagus."""
    for lung, centre, radii in ((LEFT, (70, 0, -62), (34, 38, 36)), (RIGHT, (-80, -25, -68), (18, 26, 22))):
        shape = ellipsoid(centre, radii)
        scene.paint(lambda x, y, z, s=shape, n=lung: s(x, y, z) & (z < dome_mm(n, x, y) - 3), centre, radii, -1000)
    scene.tube((2, 27, 200), (4, 48, -30), 6, -1000, over=[Truth.OTHER])


def head_and_belly(scene):
    """A mouth that opens the trachea to the room, sinuses, and a litre of colon."""
    scene.tube((0, 5, 260), (0, -150, 275), 13, -1000)
    for x in (-28, 28):
        scene.ellipsoid((x, -50, 320), (18, 20, 20), -1000)
    for start, end in (
        ((-95, -20, -330), (-95, -20, -160)),
        ((-95, -20, -160), (95, -20, -150)),
        ((95, -20, -150), (90, 0, -330)),
    ):
        scene.tube(start, end, 27, -1000)


def couch_and_blanket(scene):
    scene.paint(lambda x, y, z: (abs(x) < 170) & (y > 121) & (y < 172), (0, 146, 0), (170, 27, 900), 150)
    scene.paint(lambda x, y, z: (abs(x) < 166) & (y > 125) & (y < 168), (0, 146, 0), (170, 27, 900), -900)
    scene.paint(
        lambda x, y, z: abs((x / 172) ** 2 + ((y - 8) / 130) ** 2 - 1) < 0.025, (0, -50, 0), (178, 90, 900), -200
    )


def bullae(scene):
    """The upper half of the right lung is air, and a bulla sits on the left dome."""
    scene.paint(lambda x, y, z: z > 25, (-72, 5, 90), (70, 90, 70), -1000, None, [RIGHT])
    scene.ellipsoid((80, 10, -38), (24, 24, 24), -1000, None, [LEFT])


def tumour_and_effusion(scene):
    scene.ellipsoid((-112, 10, 40), (24, 26, 28), 30)
    scene.paint(lambda x, y, z: y > 62, (72, 75, 0), (70, 30, 200), 10, over=[LEFT])


def consolidation(scene):
    """Patches that fill a third of the left lung."""
    for centre in np.random.default_rng(1).uniform((20, -70, -80), (130, 85, 130), (420, 3)):
        scene.ellipsoid(centre, (9, 9, 9), -150, over=[LEFT, Truth.OTHER])


def blocked_bronchus(scene):
    scene.ellipsoid((20, 8, 57), (10, 12, 12), 30)


def herniated_lung(scene):
    """With the left lung gone, the right one reaches across behind the sternum."""
    scene.ellipsoid((-10, -52, 70), (62, 20, 40), -850, RIGHT)


def tracheal_tube(scene):
    scene.tube((0, 5, 300), (0, 5, 110), 5.5, 120, None)
    scene.tube((0, 5, 300), (0, 5, 100), 3.8, -1000, None)
    scene.tube((0, 5, 150), (0, 5, 151), 9, 0, None, [Truth.OTHER])


def metal(scene):
    """A pacemaker with its streaks, and a clip in the lung."""
    angle = np.arctan2(scene.axes_mm[1][:, None] + 85, scene.axes_mm[2] - 70)
    reach = np.hypot(scene.axes_mm[1][:, None] + 85, scene.axes_mm[2] - 70) + 20
    scene.hu[abs(scene.axes_mm[0] - 90) < 15] += (np.sin(24 * angle) * 6000 / reach).astype(np.float32)
    scene.ellipsoid((70, -85, 90), (20, 5, 16), 20000)
    scene.ellipsoid((-80, 20, 20), (3, 3, 3), 20000)


def head():
    """A skull with sinuses, mastoids and a pharynx, and no lungs."""

    def paint(scene):
        scene.hu[:] = -1000
        scene.ellipsoid((0, 0, 40), (78, 98, 130), 900)
        scene.ellipsoid((0, 0, 40), (71, 91, 123), 35)
        for centre, radii in (((-25, -55, 0), (17, 20, 20)), ((25, -55, 0), (17, 20, 20)), ((0, -5, -45), (12, 9, 40))):
            scene.ellipsoid(centre, radii, -1000)

    return routine(lungs=(), final_extras=(paint,)).volume


def thickened(volume, thickness_mm):
    count = round(thickness_mm / volume.grid.spacing_mm[0])
    whole = len(volume.hu) // count * count
    hu = volume.hu[:whole].reshape(-1, count, *volume.hu.shape[1:]).mean(axis=1, dtype=np.float32)
    z_mm = volume.grid.z_mm[:whole].reshape(-1, count).mean(axis=1)
    return Volume(hu.round().astype(np.int16), Grid(z_mm, volume.grid.pixel_mm), thickness_mm)


def sharpened(volume, amount, noise_hu, *, grain_mm=0.35, seed=0):
    """As a sharper kernel would: unsharp masking, band-passed noise, and the scanner's floor."""
    random, pixel_mm, hu = np.random.default_rng(seed), volume.grid.pixel_mm[0], np.empty_like(volume.hu)
    for z, stored in enumerate(volume.hu):
        plane = np.maximum(stored, -1024).astype(np.float32)
        plane += amount * (plane - cv2.GaussianBlur(plane, (0, 0), 0.9 / pixel_mm))
        noise = cv2.GaussianBlur(random.standard_normal(plane.shape, np.float32), (0, 0), grain_mm / pixel_mm)
        noise -= cv2.GaussianBlur(noise, (0, 0), 1.5 / pixel_mm)
        hu[z] = np.where(stored < -1500, stored, np.maximum(np.rint(plane + noise * noise_hu / noise.std()), -1024))
    return replace(volume, hu=hu)


def part(volume, slices=slice(None), rows=slice(None), columns=slice(None)):
    return volume.crop((slices, rows, columns))


def on_whole_grid(anatomy, mask, shape):
    whole = np.zeros(shape, mask.dtype)
    whole[anatomy.chest.box] = mask
    return whole


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))
