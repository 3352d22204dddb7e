"""Which segments go into which SEG."""

from dataclasses import dataclass

from pydicom.sr.coding import Code

from emphysema_node.analysis.findings import Findings
from emphysema_node.analysis.measures.catalog import region_title
from emphysema_node.analysis.palette import RGB
from emphysema_node.analysis.segmentation.lobes import LABELS
from emphysema_node.analysis.volume import SIDES, Labels
from emphysema_node.dicom import codes


@dataclass(frozen=True)
class Segment:
    """The voxels where `labels` equals `value`."""

    label: str
    category: Code
    type: Code
    rgb: tuple[int, int, int]
    labels: Labels
    value: int = 1
    laterality: Code | None = None


@dataclass(frozen=True)
class SegPlan:
    title: str
    algorithm: Code
    segments: tuple[Segment, ...]
    overlapping: bool = False

    def number_of(self, label: str) -> int:
        return 1 + [segment.label for segment in self.segments].index(label)


def plan_segs(findings: Findings) -> dict[str, SegPlan]:
    """A lung that is absent has no segments, and nor has an adaptive threshold that is null."""
    anatomy = findings.anatomy

    def sided(noun: str, code: Code, labels: Labels) -> tuple[Segment, ...]:
        return tuple(
            Segment(
                f"{name.title()} {noun}", codes.ANATOMY, code, RGB[name, noun], labels, side, codes.LATERALITY[side]
            )
            for name, side in SIDES.items()
            if side in anatomy.sections_mm2
        )

    masks = {"Emphysema": (findings.emphysema, RGB["emphysema", "fixed"])}
    if findings.adaptive:
        masks["Emphysema (adaptive)"] = (findings.adaptive.mask, RGB["emphysema", "adaptive"])
    low = tuple(
        Segment(label, codes.ABNORMALITY, codes.LOW_ATTENUATION, rgb, mask.view("u1"))
        for label, (mask, rgb) in masks.items()
    )
    airways = Segment("Airways", codes.ANATOMY, codes.AIRWAYS, RGB["airways", "lumen"], anatomy.airways.view("u1"))
    lobes = tuple(_lobe(name, findings.lobes.labels) for name in findings.lobes.found)
    return {
        "lung": SegPlan("Lung masks", codes.MORPHOLOGY, sided("lung", codes.LUNG, anatomy.lungs)),
        "airway": SegPlan("Airway mask", codes.MORPHOLOGY, (airways,)),
        "diaphragm": SegPlan(
            "Diaphragm masks", codes.MORPHOLOGY, sided("diaphragm", codes.DIAPHRAGM, anatomy.diaphragm)
        ),
        "emphysema": SegPlan(f"Emphysema mask < {findings.threshold_hu} HU", codes.HISTOGRAM, low, len(low) > 1),
    } | ({"lobe": SegPlan("Lobe masks", codes.MORPHOLOGY, lobes)} if lobes else {})


def _lobe(name: str, labels: Labels) -> Segment:
    side, level, _ = name.split("_")
    # The middle lobe's own code names its side.
    laterality = None if level == "middle" else codes.LATERALITY[SIDES[side]]
    rgb = RGB[f"{side}_{level}", "lobe"]
    return Segment(region_title(name), codes.ANATOMY, codes.LOBES[level], rgb, labels, LABELS[name], laterality)
