"""From a volume to everything that we say about it."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.measures.adaptive import Adaptive, adapt
from emphysema_node.analysis.measures.catalog import Measure, Reading
from emphysema_node.analysis.measures.density import Histogram, Histograms
from emphysema_node.analysis.measures.diaphragm_shape import DiaphragmShape, dome_shape
from emphysema_node.analysis.measures.noise import Noise, measure_noise, normalize
from emphysema_node.analysis.measures.references import find_references
from emphysema_node.analysis.measures.regions import find_regions
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.quality import check_values, scan_caveats
from emphysema_node.analysis.scoring import RegionScorer
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.segmentation.checks import check_masks
from emphysema_node.analysis.verdicts import Caveat, Unmeasurable
from emphysema_node.analysis.volume import SIDES, Floats, Hu, Mask


@dataclass(frozen=True)
class Findings:
    """Masks lie on the grid of `anatomy.chest.volume`."""

    anatomy: Anatomy
    method: Method
    threshold_hu: int
    emphysema: Mask
    adaptive: Adaptive | None
    readings: tuple[Reading, ...]
    caveats: tuple[Caveat, ...]
    # Both lungs as scanned; each region as it was scored; and the volume of each cluster of `emphysema`.
    scanned: Histogram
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
    regions = find_regions(anatomy)
    scanned = Histograms(volume.hu, lungs, volume.grid)
    both = scanned.of(regions["both"])

    threshold_hu = method.index_threshold_hu(volume.thickness_mm)
    image, noise = _image_to_score(anatomy, method)
    scored = Histograms(image, lungs, volume.grid)
    emphysema = image < threshold_hu
    del image
    np.logical_and(emphysema, lungs, out=emphysema)
    caveats += scan_caveats(anatomy, references, noise, both, method)

    try:
        adaptive = adapt(anatomy, references, both, regions.values())
    except Unmeasurable as reason:
        adaptive = None
        caveats.append(Caveat("adaptive_unmeasured", f"The adaptive threshold is null: {reason}."))

    scorer = RegionScorer(anatomy, regions, method, threshold_hu, scanned, scored, emphysema, adaptive)
    readings = [
        *scorer.readings(),
        Reading(("emphysema",), catalog.VOLUME, volume.grid.volume_ml(emphysema)),
        *_fields(("adaptive",), catalog.ADAPTIVE, adaptive and adaptive.threshold),
        *_diaphragm(anatomy, caveats),
        Reading(("airways",), catalog.VOLUME, volume.grid.volume_ml(anatomy.airways) or None),
        *_fields(("noise",), catalog.NOISE, noise),
        *_fields(("calibration",), catalog.CALIBRATION, references),
    ]
    caveats += _other_nulls(readings, regions)
    return Findings(
        anatomy,
        method,
        threshold_hu,
        emphysema,
        adaptive,
        tuple(readings),
        tuple(caveats),
        both,
        {name: scored.of(region) for name, region in regions.items()},
        scorer.cluster_ml["both"],
    )


def _image_to_score(anatomy: Anatomy, method: Method) -> tuple[Hu, Noise]:
    volume, lung_hu = anatomy.chest.volume, anatomy.chest.lung_hu
    profile = measure_noise(volume, anatomy.lungs, lung_hu)
    if method.normalize_noise:
        return normalize(volume, anatomy.lungs, lung_hu, profile), profile.noise
    return volume.hu, Noise(profile.noise.measured_hu, profile.noise.measured_hu, profile.noise.overshoot_hu)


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
