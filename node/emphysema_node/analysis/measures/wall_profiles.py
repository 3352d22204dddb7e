"""How density runs from the middle of an airway out through its wall, averaged over its clean sectors."""

import numpy as np
from scipy import ndimage

from emphysema_node.analysis.sampling import across, samples
from emphysema_node.analysis.volume import Floats, Grid, Hu

RAYS = 24
STEP_MM = 0.2
RADII_MM = np.arange(0, 12, STEP_MM)
MOST_SECTIONS = 6
# Near a division, a cross-section cuts two airways.
MIDDLE = (0.3, 0.7)
# Beyond the wall's crest, this is where a vessel shows.
BEYOND_MM = (0.6, 2.6)
# A ray is clean if it is no brighter there than the darkest rays, plus this and the noise.
CLEAN_HU = 25
# Outside a wall that can be measured lies lung.
LUNG_HU = -660
FEWEST_RAYS = 0.2 * RAYS

_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
# A circle, its offset and its ellipticity.
_SHAPES = np.column_stack([np.ones(RAYS), *(part(n * _ANGLES) for n in (1, 2) for part in (np.cos, np.sin))])


def radial_profile(hu: Hu, grid: Grid, points_mm: Floats, radius_mm: float) -> tuple[Floats, float] | None:
    """HU at `RADII_MM` and the radius of the wall's crest; None if too little of the wall has lung behind it."""
    along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(points_mm, axis=0), axis=1))])
    count = int(np.clip(along[-1] * np.ptp(MIDDLE), 2, MOST_SECTIONS))
    at = np.linspace(*MIDDLE, count) * along[-1]
    before, centres, after = (
        np.column_stack([np.interp(at + d, along, axis) for axis in points_mm.T]) for d in (-4, 0, 4)
    )
    spokes = across((after - before) / np.linalg.norm(after - before, axis=1, keepdims=True).clip(1e-6), RAYS)
    outline = np.zeros((count, _SHAPES.shape[1]))
    outline[:, 0] = radius_mm + 0.6
    for reach_mm in (0.5 * radius_mm + 1.4, 1.0):
        centres += outline[:, 1:2] * spokes[:, 0] + outline[:, 2:3] * spokes[:, RAYS // 4]
        outline[:, 1:3] = 0
        rays = samples(hu, grid.index_of(centres[:, None, None] + spokes[:, :, None] * RADII_MM[:, None]))
        outline = _crests(rays, outline @ _SHAPES.T, reach_mm)
    crest_mm = float(outline[:, 0].mean())
    if not 0.5 < crest_mm < RADII_MM[-1] - BEYOND_MM[1] - 1:
        return None
    # Each ray is moved along itself, so that all crests coincide.
    places = (RADII_MM + (outline @ _SHAPES.T - crest_mm)[..., None] * np.minimum(RADII_MM / crest_mm, 1)) / STEP_MM
    rays = _along_rays(rays, places).reshape(-1, len(RADII_MM))
    beyond = rays[:, (crest_mm + BEYOND_MM[0] <= RADII_MM) & (crest_mm + BEYOND_MM[1] >= RADII_MM)].mean(axis=1)
    darkest, dark = np.percentile(beyond, [5, 30])
    clean = beyond <= dark + 2 * min(dark - darkest, CLEAN_HU) + CLEAN_HU
    profile = rays[clean].mean(axis=0)
    in_lung = np.interp(crest_mm + BEYOND_MM[1], RADII_MM, profile) < LUNG_HU
    return (profile, crest_mm) if in_lung and clean.sum() >= FEWEST_RAYS * count else None


def _along_rays(rays: Floats, places: Floats) -> Floats:
    whole = np.clip(places.astype(np.intp), 0, rays.shape[-1] - 2)
    low, high = (np.take_along_axis(rays, whole + n, axis=-1) for n in (0, 1))
    return np.asarray(low + np.clip(places - whole, 0, 1) * (high - low))


def _crests(rays: Floats, expected_mm: Floats, reach_mm: float) -> Floats:
    """For each section, the shape that fits the crests of its rays. A ray that runs on into a vessel has none."""
    calm = ndimage.gaussian_filter1d(rays, 0.25 / STEP_MM, axis=-1)
    peaks = np.zeros(rays.shape, bool)
    peaks[..., 1:-1] = (calm[..., 1:-1] >= calm[..., :-2]) & (calm[..., 1:-1] > calm[..., 2:])
    rise = calm - calm[..., :1]
    peaks &= (abs(RADII_MM - expected_mm[..., None]) <= reach_mm) & (rise > 40)
    peaks &= rise >= 0.5 * np.where(peaks, rise, 0).max(axis=-1, keepdims=True)
    index, found = peaks.argmax(axis=-1).clip(1)[..., None], peaks.any(axis=-1)
    inner, top, outer = (np.take_along_axis(calm, index + n, axis=-1)[..., 0] for n in (-1, 0, 1))
    crests_mm = STEP_MM * (
        index[..., 0] + np.clip((inner - outer) / np.minimum(2 * (inner - 2 * top + outer), -1e-9), -1, 1)
    )
    crests_mm, weights = np.where(found, crests_mm, expected_mm), found + 1e-3
    for _ in range(3):
        # The small penalty keeps the shape round where few rays have a crest.
        normal = np.einsum("sr,ri,rj->sij", weights, _SHAPES, _SHAPES) + np.diag([0, 0.2, 0.2, 1, 1])
        shape = np.linalg.solve(normal, ((weights * crests_mm) @ _SHAPES)[..., None])[..., 0]
        weights = found / (1 + ((crests_mm - shape @ _SHAPES.T) / 0.25) ** 2) + 1e-3
    return shape
