"""From a volume to everything that we say about it."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np

from emphysema_node.analysis.cores import beside
from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.measures.adaptive import Adaptive, adapt
from emphysema_node.analysis.measures.airway_tree import tree_readings
from emphysema_node.analysis.measures.catalog import Measure, Reading
from emphysema_node.analysis.measures.density import Histogram, Histograms
from emphysema_node.analysis.measures.diaphragm_shape import DiaphragmShape, dome_shape
from emphysema_node.analysis.measures.noise import Noise, measure_noise, normalized_slice
from emphysema_node.analysis.measures.references import find_references
from emphysema_node.analysis.measures.regions import find_regions
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.quality import check_values, scan_caveats
from emphysema_node.analysis.scoring import RegionScorer
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.segmentation.checks import check_masks
from emphysema_node.analysis.segmentation.lobes import Lobes, find_lobes
from emphysema_node.analysis.verdicts import Caveat, Unmeasurable
from emphysema_node.analysis.volume import SIDES, Floats, Hu, Mask


@dataclass(frozen=True)
class Findings:
    """Masks lie on the grid of `anatomy.chest.volume`."""

    anatomy: Anatomy
    lobes: Lobes
    method: Method
    threshold_hu: int
    emphysema: Mask
    adaptive: Adaptive | None
    readings: tuple[Reading, ...]
    caveats: tuple[Caveat, ...]
    # Each region as scanned and as scored; and the volume of each cluster of `emphysema`.
    scanned: dict[str, Histogram]
    scored: dict[str, Histogram]
    cluster_ml: Floats

    def value(self, *path: str) -> float | None:
        """A reading by its path in scores.json."""
        return next(found.value for found in self.readings if (*found.section, found.measure.key) == path)


def measure(anatomy: Anatomy, method: Method) -> Findings:
    """Check the masks and take every measure. Raises `Refused`."""
    caveats = check_masks(anatomy)
    references = find_references(anatomy)
    check_values(references)
    volume, lungs = anatomy.chest.volume, anatomy.lungs
    airways = beside(lambda: tree_readings(volume, anatomy.tree, references.air_hu))
    lobes = find_lobes(anatomy)
    regions = find_regions(anatomy, lobes)
    scanned = Histograms(volume.hu.__getitem__, lungs, lobes.labels, volume.grid)
    both = scanned.of(regions["both"])

    threshold_hu = method.index_threshold_hu(volume.thickness_mm)
    adapted = beside(lambda: adapt(anatomy, lobes.labels, references, both, regions.values()))
    scored, emphysema, noise = _scored(anatomy, lobes, method, threshold_hu)
    caveats += scan_caveats(anatomy, references, noise, both, method)

    try:
        adaptive = adapted.result()
    except Unmeasurable as reason:
        adaptive = None
        caveats.append(Caveat("adaptive_unmeasured", f"The adaptive threshold is null: {reason}."))

    airway_readings, airway_caveats = airways.result()
    scorer = RegionScorer(anatomy, lobes.labels, regions, method, threshold_hu, scanned, scored, emphysema, adaptive)
    readings = [
        *scorer.readings(),
        Reading(("emphysema",), catalog.VOLUME, volume.grid.volume_ml(emphysema)),
        *_fields(("adaptive",), catalog.ADAPTIVE, adaptive and adaptive.threshold),
        *_diaphragm(anatomy, caveats),
        Reading(("airways",), catalog.VOLUME, volume.grid.volume_ml(anatomy.airways) or None),
        *airway_readings,
        *(
            Reading(("fissures",), m, lobes.seen_percent.get(m.key.removesuffix("_seen_percent")))
            for m in catalog.FISSURES
        ),
        *_fields(("noise",), catalog.NOISE, noise),
        *_fields(("calibration",), catalog.CALIBRATION, references),
    ]
    caveats += [*lobes.caveats, *airway_caveats, *_other_nulls(readings, regions)]
    return Findings(
        anatomy,
        lobes,
        method,
        threshold_hu,
        emphysema,
        adaptive,
        tuple(readings),
        tuple(caveats),
        {name: scanned.of(region) for name, region in regions.items()},
        {name: scored.of(region) for name, region in regions.items()},
        scorer.cluster_ml["both"],
    )


def _scored(anatomy: Anatomy, lobes: Lobes, method: Method, threshold_hu: int) -> tuple[Histograms, Mask, Noise]:
    """The histograms behind the headline scores, their voxels below the threshold, and what was done about noise."""
    volume, lungs, lung_hu = anatomy.chest.volume, anatomy.lungs, anatomy.chest.lung_hu
    profile, emphysema = measure_noise(volume, lungs, lung_hu), np.empty(lungs.shape, bool)

    def slice_at(z: int) -> Hu:
        plane = normalized_slice(volume, lungs, lung_hu, profile, z) if method.normalize_noise else volume.hu[z]
        np.logical_and(plane < threshold_hu, lungs[z], out=emphysema[z])
        return plane

    untouched = Noise(profile.noise.measured_hu, profile.noise.measured_hu, profile.noise.overshoot_hu)
    noise = profile.noise if method.normalize_noise else untouched
    return Histograms(slice_at, lungs, lobes.labels, volume.grid), emphysema, noise


def _fields(section: tuple[str, ...], measures: Iterable[Measure], holder: object) -> list[Reading]:
    return [Reading(section, item, None if holder is None else getattr(holder, item.key)) for item in measures]


def _diaphragm(anatomy: Anatomy, caveats: list[Caveat]) -> list[Reading]:
    shapes = {}
    for name, side in SIDES.items():
        try:
            shapes[name] = dome_shape(anatomy, side)
        except Unmeasurable as reason:
            caveats.append(Caveat("diaphragm_unmeasured", f"The {name} diaphragm's shape is null: {reason}."))
    mean = DiaphragmShape(*np.mean([astuple(shape) for shape in shapes.values()], axis=0)) if shapes else None
    each = [reading for name in SIDES for reading in _fields(("diaphragm", name), catalog.DIAPHRAGM, shapes.get(name))]
    return _fields(("diaphragm",), catalog.DIAPHRAGM, mean) + each


def _other_nulls(readings: list[Reading], regions: Iterable[str]) -> list[Caveat]:
    null = [reading for reading in readings if reading.value is None]
    caveats = []
    for dimensions, (exponent, *_) in catalog.FRACTAL.items():
        if names := [r.section[1].replace("_", " ") for r in null if r.measure is exponent and r.section[1] in regions]:
            message = f"D in {dimensions}D is null, for too few clusters, in: {', '.join(names)}."
            caveats.append(Caveat("fractal_unmeasured", message))
    if labels := [reading.measure.label.lower() for reading in null if reading.section == ("calibration",)]:
        caveats.append(Caveat("calibration_unmeasured", f"Not found, so not checked: {'; '.join(labels)}."))
    return caveats
