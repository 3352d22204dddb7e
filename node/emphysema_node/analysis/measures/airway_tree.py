"""The airway tree's size and its walls, for the whole and for each generation (Keller 3.3)."""

import numpy as np

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.measures.catalog import Measure, Reading
from emphysema_node.analysis.measures.wall_model import fit_rings
from emphysema_node.analysis.measures.wall_profiles import radial_profile
from emphysema_node.analysis.segmentation.branches import Branch
from emphysema_node.analysis.verdicts import Caveat, Unmeasurable
from emphysema_node.analysis.volume import AIR_HU, Floats, Volume

THICKEST_MM = 1.5
SHORTEST_BRANCH_MM = 5.0
# The range of lumens over which the fit was checked is 2 to 10 mm; a little beyond it, it still holds.
LUMEN_RANGE_MM = (1.5, 14.0)
FEWEST_WALLS = 3
FEWEST_FOR_PI10 = 6
RATIO_GENERATION = 6


def tree_readings(volume: Volume, tree: Branch | None, air_hu: float | None) -> tuple[list[Reading], list[Caveat]]:
    branches, caveats = tree.subtree() if tree else [], []
    try:
        walls = measure_walls(volume, branches, max(air_hu or AIR_HU, AIR_HU))
        if np.isfinite(walls[0]).sum() < FEWEST_WALLS:
            raise Unmeasurable("too few branches have a wall that is clear of vessels")
    except Unmeasurable as reason:
        walls = np.full((2, len(branches)), np.nan)
        caveats.append(Caveat("airway_walls_unmeasured", f"Airway walls are null: {reason}."))
    generation = np.array([branch.generation for branch in branches])
    parts = {
        int(number): _values([b for b in branches if b.generation == number], walls[:, generation == number])
        for number in np.unique(generation)
    }
    whole, ratio = _values(branches, walls), catalog.AIRWAY_WALLS[-1]
    measured = [number for number, values in parts.items() if values[ratio] is not None]
    chosen = min(measured, key=lambda number: abs(number - RATIO_GENERATION), default=None)
    whole |= {ratio: None if chosen is None else parts[chosen][ratio], catalog.TREE_WALL_RATIO: whole[ratio]}
    whole[catalog.WALL_GENERATION] = chosen
    if not caveats and None in (value for values in (whole, *parts.values()) for value in values.values()):
        message = "Airway walls and Pi10 are null in generations with too few measurable branches."
        caveats.append(Caveat("airway_generations_unmeasured", message))
    sections: dict[tuple[str, ...], dict[Measure, float | None]] = {("airways",): whole}
    sections |= {("airways", "generations", str(n)): values for n, values in parts.items()}
    for branch in filter(lambda branch: branch.name, branches):
        sizes = (sum(each.length_mm for each in branch.subtree()), len(branch.subtree()))
        fed = dict(zip(catalog.AIRWAY_TREE, sizes, strict=True))
        sections["airways", "bronchi", branch.name] = {catalog.OWN_LENGTH: branch.length_mm, **fed}
    return [Reading(name, *pair) for name, values in sections.items() for pair in values.items()], caveats


def measure_walls(volume: Volume, branches: list[Branch], air_hu: float) -> Floats:
    """Rows of lumen diameter and wall thickness in mm, NaN for a branch that gives none. Raises `Unmeasurable`."""
    if (thickness_mm := max(volume.thickness_mm, volume.grid.spacing_mm[0])) > THICKEST_MM:
        raise Unmeasurable(f"slices are {thickness_mm:g} mm thick, and walls need {THICKEST_MM:g} mm or less")
    if volume.grid.upright < 0.995:
        raise Unmeasurable("the gantry was tilted")
    long = {n: branch for n, branch in enumerate(branches) if branch.length_mm >= SHORTEST_BRANCH_MM}
    tried = {n: radial_profile(volume.hu, volume.grid, b.points_mm, b.radius_mm) for n, b in long.items()}
    walls = np.full((2, len(branches)), np.nan)
    if found := {n: each for n, each in tried.items() if each}:
        profiles, crests_mm = map(np.array, zip(*found.values(), strict=True))
        lumen_mm, wall_mm, sound = fit_rings(profiles, crests_mm, float(air_hu))
        sound &= (lumen_mm >= LUMEN_RANGE_MM[0]) & (lumen_mm <= LUMEN_RANGE_MM[1])
        walls[:, list(found)] = np.where(sound, [lumen_mm, wall_mm], np.nan)
    return walls


def _values(branches: list[Branch], walls: Floats) -> dict[Measure, float | None]:
    size = (sum(branch.length_mm for branch in branches), len(branches)) if branches else (None, None)
    lumen_mm, wall_mm = walls[:, np.isfinite(walls[0])]
    wall_mm2 = np.pi * wall_mm * (lumen_mm + wall_mm)
    each = lumen_mm, wall_mm, 100 * wall_mm2 / (wall_mm2 + np.pi * lumen_mm**2 / 4), wall_mm / lumen_mm
    means = [float(values.mean()) if len(values) >= FEWEST_WALLS else None for values in each]
    pi10 = None
    # The line is read only within the perimeters that it was fitted on.
    if len(lumen_mm) >= FEWEST_FOR_PI10 and lumen_mm.min() < 10 / np.pi < lumen_mm.max():
        pi10 = float(np.polyval(np.polyfit(np.pi * lumen_mm, np.sqrt(wall_mm2), 1), 10))
    measures = (*catalog.AIRWAY_TREE, catalog.WALLS_MEASURED, *catalog.AIRWAY_WALLS, catalog.PI10)
    return dict(zip(measures, (*size, len(lumen_mm), *means, pi10), strict=True))
