"""A generated chest of known geometry: body, lungs, vessels, a branching airway, domes, holes and noise."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from emphysema_node.analysis.volume import AIR_HU, Floats, Grid, Labels, Volume
from emphysema_node.phantom.scene import LUNGS, Coordinates, Point, Scene, Truth, ellipsoid

TISSUE_HU = 40
BONE_HU = 700
FLOOR_HU = -1024
# Each lung is an ellipsoid, less the heart and less a paraboloid dome.
LUNG_CENTRE = (72.0, 5.0, -40.0)
LUNG_RADII = (60.0, 85.0, 185.0)
DOME_TOP_MM = -45.0
DOME_DROP_MM = 55.0
CARINA = (0.0, 5.0, 70.0)
WALL_MM = 1.8
GRAVITY_HU_PER_MM = 0.45
# A slice is the mean of sections this far apart, which gives it a scanner's partial volume.
SECTION_MM = 1.3

Bronchus = tuple[Floats, Floats, float]


@dataclass(frozen=True)
class Phantom:
    """`extras` paint on the chest before the airways do, and `final_extras` after."""

    pixel_mm: float = 0.9
    step_mm: float = 1.25
    field_mm: float = 380.0
    span_mm: tuple[float, float] = (-125.0, 185.0)
    scale: float = 1.0
    lean_degrees: float = 0.0
    lung_hu: float = -850.0
    blood_hu: float = 45.0
    noise_hu: float = 18.0
    holes: int = 60
    hole_radii_mm: tuple[float, float] = (5.0, 12.0)
    lungs: tuple[Truth, ...] = LUNGS
    extras: tuple[Callable[[Scene], None], ...] = ()
    final_extras: tuple[Callable[[Scene], None], ...] = ()
    seed: int = 0


@dataclass(frozen=True)
class Rendered:
    """The scan, the truth at each slice's middle, and the true volumes."""

    volume: Volume
    truth: Labels
    volume_ml: dict[Truth, float]
    holes_ml: float

    @property
    def emphysema_percent(self) -> float:
        return 100 * self.holes_ml / sum(self.volume_ml[lung] for lung in LUNGS)


def render(phantom: Phantom) -> Rendered:
    random = np.random.default_rng(phantom.seed)
    low_mm, high_mm = (end * phantom.scale for end in phantom.span_mm)
    z_mm = np.arange(low_mm, high_mm, phantom.step_mm).round(6)
    sections = math.ceil(phantom.step_mm / SECTION_MM)
    within = ((np.arange(sections) + 0.5) / sections - 0.5) * phantom.step_mm
    size = round(phantom.field_mm / phantom.pixel_mm)
    across = (np.arange(size) - (size - 1) / 2) * phantom.pixel_mm
    scene = Scene([(z_mm[:, None] + within).ravel(), across, across], phantom.scale, phantom.lean_degrees)
    _paint_chest(scene, phantom, random)

    voxel_ml = phantom.pixel_mm**2 * phantom.step_mm / sections / 1000
    volume_ml = {kind: voxel_ml * int(np.count_nonzero(scene.truth == kind)) for kind in Truth}
    holes_ml = voxel_ml * np.count_nonzero(np.isin(scene.truth[scene.hu == AIR_HU], LUNGS))
    hu = scene.hu.reshape(len(z_mm), sections, size, size).mean(axis=1)
    hu += phantom.noise_hu * random.standard_normal(hu.shape, np.float32)
    grid = Grid(z_mm, (phantom.pixel_mm, phantom.pixel_mm))
    volume = Volume(np.maximum(hu.round(), FLOOR_HU).astype(np.int16), grid, phantom.step_mm)
    return Rendered(volume, scene.truth[sections // 2 :: sections], volume_ml, holes_ml)


def _paint_chest(scene: Scene, phantom: Phantom, random: np.random.Generator) -> None:
    scene.ellipsoid((0, 8, -40), (160, 115, 900), TISSUE_HU)
    scene.ellipsoid((0, 80, 0), (14, 16, 2000), BONE_HU)
    for lung in phantom.lungs:
        _paint_lung(scene, lung, phantom.lung_hu)
    scene.ellipsoid((10, -28, 5), (42, 42, 52), phantom.blood_hu)
    # Gravity makes the lung denser toward the back.
    scene.hu += np.isin(scene.truth, LUNGS) * (GRAVITY_HU_PER_MM * scene.axes_mm[1][:, None]).astype(np.float32)
    for lung in phantom.lungs:
        hilum = np.array([side_sign(lung) * 40, 5, 30])
        for tip in _points_in_lung(lung, 90, 0, random):
            scene.tube(hilum + 0.6 * (tip - hilum), tip, random.uniform(0.7, 1.2), phantom.blood_hu, None, LUNGS)
        for centre in _points_in_lung(lung, phantom.holes // 2, phantom.hole_radii_mm[1] + 3, random):
            scene.ellipsoid(centre, [random.uniform(*phantom.hole_radii_mm)] * 3, AIR_HU, None, LUNGS)
    for extra in phantom.extras:
        extra(scene)
    tree = [(np.array([0, 5, 260.0]), np.array(CARINA), 9.0), *(b for lung in phantom.lungs for b in _bronchi(lung))]
    for start, end, radius in tree:
        scene.tube(start, end, radius + max(WALL_MM, 1.3 * phantom.pixel_mm / phantom.scale), 0)
    for start, end, radius in tree:
        scene.tube(start, end, radius, AIR_HU, Truth.AIRWAY)
    for extra in phantom.final_extras:
        extra(scene)


def side_sign(lung: Truth) -> int:
    return -1 if lung is Truth.RIGHT_LUNG else 1


def _centre(lung: Truth) -> Floats:
    return np.multiply(LUNG_CENTRE, (side_sign(lung), 1, 1))


def dome_mm(lung: Truth, x: Coordinates, y: Coordinates) -> Coordinates:
    """The diaphragm's height."""
    cx, cy, _ = _centre(lung).tolist()
    return np.asarray(DOME_TOP_MM - DOME_DROP_MM * (((x - cx) / LUNG_RADII[0]) ** 2 + ((y - cy) / LUNG_RADII[1]) ** 2))


def _paint_lung(scene: Scene, lung: Truth, hu: float) -> None:
    whole = ellipsoid(_centre(lung), LUNG_RADII)
    scene.paint(lambda x, y, z: whole(x, y, z) & (z > dome_mm(lung, x, y)), _centre(lung), LUNG_RADII, hu, lung)


def _points_in_lung(lung: Truth, count: int, margin_mm: float, random: np.random.Generator) -> Floats:
    points = _centre(lung) + random.uniform(-1, 1, (40 * count, 3)) * LUNG_RADII
    x, y, z = points.T.astype(np.float32)
    inside = ellipsoid(_centre(lung), np.subtract(LUNG_RADII, margin_mm))(x, y, z)
    return np.asarray(points[inside & (z > dome_mm(lung, x, y) + 2 * margin_mm)][:count])


def _bronchi(lung: Truth) -> Iterator[Bronchus]:
    """A main bronchus, two lobar ones, and two segmental ones from each of those."""

    def at(x: float, y: float, z: float) -> Floats:
        return np.array([side_sign(lung) * x, y, z])

    hilum = at(42, 12, 42)
    yield np.array(CARINA), hilum, 6.0
    lobes: list[tuple[Point, Point, Point]] = [
        ((64, 6, 62), (80, -14, 80), (76, 26, 86)),
        ((62, 24, 12), (88, 8, -12), (74, 50, -16)),
    ]
    for fork, *tips in lobes:
        yield hilum, at(*fork), 4.2
        yield from ((at(*fork), at(*tip), 2.6) for tip in tips)
