"""The five lobes, where the fissures and the bronchi agree on them. A wrong lobe is worse than none."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.kernel import kernel
from emphysema_node.analysis.measures.catalog import LOBES
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.segmentation.fissures import Fissure, find_fissure
from emphysema_node.analysis.segmentation.plates import RISE_MM, find_plates, frame_around
from emphysema_node.analysis.verdicts import Caveat, Unmeasurable
from emphysema_node.analysis.volume import RIGHT, SIDES, Floats, Labels, Mask

# Each lobe's label.
LABELS = {name: label for label, name in enumerate(LOBES, start=1)}
THICKEST_MM = 3.0
# The usual normals as z and y, toward the upper lobe, and how far from the lung's middle a fissure is looked for.
OBLIQUE, HORIZONTAL = (0.66, -np.sqrt(1 - 0.66**2)), (1.0, 0.0)
REACH_MM = 85
# The least of a boundary on which its fissure must be seen: with the lobar bronchi to confirm it, and without.
LEAST_SEEN_PERCENT = {True: 25, False: 45}
LEAST_BRONCHI_INSIDE = 0.85
# Of its lung.
SMALLEST_LOBE_SHARE = {"upper": 0.12, "middle": 0.04, "lower": 0.15}
# Nearer to their origin than this, bronchi run in the hilum, between the lobes.
HILAR_MM = 12


@dataclass(frozen=True)
class Lobes:
    """`labels` follow `LABELS`, and are 0 in a lung whose lobes are not in `found`."""

    labels: Labels
    found: tuple[str, ...]
    seen_percent: dict[str, float]
    caveats: tuple[Caveat, ...]


def find_lobes(anatomy: Anatomy) -> Lobes:
    labels = np.zeros(anatomy.lungs.shape, np.uint8)
    seen_percent: dict[str, float] = {}

    def one_lung(name: str) -> Caveat | None:
        try:
            fissures = _fissures(anatomy, name, seen_percent)
        except Unmeasurable as reason:
            return Caveat("lobes_unmeasured", f"The {name} lung is not divided into lobes: {reason}.")
        _paint(anatomy, name, fissures, labels)
        return None

    names = [name for name, side in SIDES.items() if side in anatomy.sections_mm2]
    caveats = dict(zip(names, in_parallel(one_lung, names), strict=True))
    found = tuple(lobe for lobe in LOBES for name in names if lobe.startswith(name) and not caveats[name])
    return Lobes(labels, found, seen_percent, tuple(filter(None, caveats.values())))


def _fissures(anatomy: Anatomy, name: str, seen_percent: dict[str, float]) -> list[Fissure]:
    """The oblique fissure and, on the right, the horizontal one. Raises `Unmeasurable`."""
    volume, side = anatomy.chest.volume, SIDES[name]
    if (thickness_mm := max(volume.thickness_mm, volume.grid.spacing_mm[0])) > THICKEST_MM:
        raise Unmeasurable(f"slices are {thickness_mm:g} mm thick, and fissures need {THICKEST_MM:g} mm or less")
    lung_mm, bronchi = _sampled_mm(anatomy, side), _bronchi_mm(anatomy, name)
    confirmed, nowhere = all(map(len, bronchi.values())), np.empty((0, 3))
    upper, middle, lower = (bronchi.get(lobe, nowhere) if confirmed else nowhere for lobe in SMALLEST_LOBE_SHARE)
    searches = [("oblique", OBLIQUE, np.concatenate([upper, middle]), lower), ("horizontal", HORIZONTAL, upper, middle)]
    fissures: list[Fissure] = []
    for kind, normal, above, below in searches[: len(bronchi) - 1]:
        frame = frame_around(lung_mm, normal, REACH_MM)
        plates = find_plates(
            anatomy.smooth, volume.grid, anatomy.lungs, side, frame, anatomy.chest.lung_hu, normal[0] * thickness_mm
        )
        allowed = plates.inside.copy()
        if fissures:
            cells = np.argwhere(allowed).astype(float)
            allowed[allowed] = fissures[0].above_mm(frame.points_mm(cells * (1, 1, RISE_MM))) > 2
        fissure = find_fissure(plates, allowed, above, below)
        seen_percent[f"{name}_{kind}"] = share = fissure.seen_percent if fissure else 0.0
        if not fissure or share < LEAST_SEEN_PERCENT[confirmed]:
            doubt = "" if confirmed else ", and the lobar bronchi were not all found"
            raise Unmeasurable(f"the {kind} fissure is seen on only {share:.0f}% of its course{doubt}")
        fissures.append(fissure)
    for lobe, points_mm in bronchi.items():
        if (share := float(np.mean(_lobe_of(lung_mm, fissures) == lobe))) < SMALLEST_LOBE_SHARE[lobe]:
            raise Unmeasurable(f"the {lobe} lobe would hold only {100 * share:.0f}% of it")
        if confirmed and np.mean(_lobe_of(points_mm, fissures) == lobe) < LEAST_BRONCHI_INSIDE:
            raise Unmeasurable(f"the bronchi of the {lobe} lobe do not lie within its fissures")
    return fissures


def _lobe_of(points_mm: Floats, fissures: list[Fissure]) -> NDArray[np.str_]:
    oblique, last = (fissures[n].above_mm(points_mm) > 0 for n in (0, -1))
    return np.where(oblique, np.where(last, "upper", "middle"), "lower")


def _sampled_mm(anatomy: Anatomy, side: int) -> Floats:
    coarse = anatomy.chest.coarse
    z, y, x = 3 * np.array(np.nonzero(anatomy.coarse_lungs[::3, ::3, ::3] == side))
    return np.column_stack([coarse.z_mm[z], y * coarse.spacing_mm[1], x * coarse.spacing_mm[2]])


def _bronchi_mm(anatomy: Anatomy, name: str) -> dict[str, Floats]:
    """For each lobe of a lung, points along its bronchi beyond the hilum."""
    named = {branch.name: branch for branch in anatomy.tree.subtree()} if anatomy.tree else {}
    found = {}
    for lobe in (lobe for lobe in SMALLEST_LOBE_SHARE if lobe != "middle" or SIDES[name] == RIGHT):
        found[lobe] = np.empty((0, 3))
        if root := named.get(f"{name}_{lobe}_lobe"):
            points = np.concatenate([branch.points_mm for branch in root.subtree()])[::2]
            found[lobe] = points[np.linalg.norm(points - root.points_mm[0], axis=1) > HILAR_MM]
    return found


def _paint(anatomy: Anatomy, name: str, fissures: list[Fissure], labels: Labels) -> None:
    grid, (_, rows, columns) = anatomy.chest.volume.grid, labels.shape
    starts = np.stack(np.broadcast_arrays(grid.z_mm[:, None], np.arange(rows) * grid.pixel_mm[0], 0.0), axis=-1)
    x_mm = np.arange(columns, dtype=float)[:, None] * (0, 0, grid.pixel_mm[1])
    surfaces = []
    for fissure in (fissures[0], fissures[-1]):
        # Every row of voxels runs along a frame's first axis, so heights are resampled along that once.
        cells = fissure.frame.place(x_mm)[:, 0]
        heights_mm = np.array([np.interp(cells, np.arange(len(line)), line) for line in fissure.heights_mm.T])
        surfaces.append((fissure.frame.place(starts), heights_mm))
    upper, middle, lower = (LABELS.get(f"{name}_{lobe}_lobe", 0) for lobe in SMALLEST_LOBE_SHARE)
    _divide(anatomy.lungs, SIDES[name], *surfaces[0], *surfaces[1], (upper, middle or upper, lower), labels)


@kernel
def _row_above(heights_mm: Floats, cell: float, height_mm: float, above: Mask) -> None:
    first = int(min(max(cell, 0), len(heights_mm) - 2))
    near, far, share = heights_mm[first], heights_mm[first + 1], cell - first
    for x in range(len(above)):
        above[x] = height_mm > near[x] + share * (far[x] - near[x])


@kernel
def _divide(
    lungs: Labels,
    side: int,
    oblique_rows: Floats,
    oblique_mm: Floats,
    last_rows: Floats,
    last_mm: Floats,
    names: tuple[int, int, int],
    labels: Labels,
) -> None:
    over_oblique, over_last = np.empty(lungs.shape[2], np.bool_), np.empty(lungs.shape[2], np.bool_)
    for z in range(lungs.shape[0]):
        for y in range(lungs.shape[1]):
            row, out = lungs[z, y], labels[z, y]
            _row_above(oblique_mm, oblique_rows[z, y, 1], oblique_rows[z, y, 2], over_oblique)
            _row_above(last_mm, last_rows[z, y, 1], last_rows[z, y, 2], over_last)
            for x in range(len(row)):
                if row[x] == side:
                    out[x] = (names[0] if over_last[x] else names[1]) if over_oblique[x] else names[2]
