"""The scores as a TID 1500 measurement report.

highdicom builds the document and each group's heading; the hundreds of numbers are encoded in bulk.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import highdicom as hd
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import Comprehensive3DSRStorage, SegmentationStorage

from emphysema_node import DISCLAIMER, NAME, __version__
from emphysema_node.analysis.findings import Findings
from emphysema_node.analysis.measures.catalog import DECIMALS, LOBES, Reading, Unit, region_title
from emphysema_node.analysis.volume import SIDES
from emphysema_node.dicom import codes
from emphysema_node.dicom.encoding import coded, element, encoded, items, sequence, set_sequence
from emphysema_node.dicom.identity import DEVICE_UID, Identity, derived_uid
from emphysema_node.dicom.segments import SegPlan
from emphysema_node.dicom.sources import Sources, decimals, equipment, reference


@dataclass(frozen=True)
class _Topic:
    """What a measurement group is about. `segment` is a kind of SEG and a label in it."""

    name: str
    site: Code
    laterality: Code | None = None
    zone: Code | None = None
    segment: tuple[str, str] | None = None


@dataclass(frozen=True)
class Additions:
    """What is known besides this scan: the change since another, in numbers and words, and a site's estimates."""

    readings: Sequence[Reading] = ()
    change: Sequence[str] = ()
    estimates: Sequence[str] = ()


def build_sr(sources: Sources, findings: Findings, plans: dict[str, SegPlan], additions: Additions) -> Dataset:
    identity = sources.identity
    topics = defaultdict(list)
    for reading in (*findings.readings, *additions.readings):
        if reading.value is not None:
            topics[_topic(reading.section)].append(reading)
    groups = [_heading(identity, topic, plans) for topic in topics]
    observer = hd.sr.DeviceObserverIdentifyingAttributes(DEVICE_UID, NAME, NAME, NAME)
    context = hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(hd.sr.CodedConcept.from_code(codes.DEVICE), observer)
    )
    # One group without references stands in for all, so that highdicom has little to copy and nothing to look up.
    report = hd.sr.MeasurementReport(context, codes.PROCEDURE, [_heading(identity, _topic(()), plans)])
    sr = hd.sr.Comprehensive3DSR(
        [sources.exemplar()],
        report[0],
        is_complete=True,
        record_evidence=False,
        contributing_equipment=equipment(),
        coding_schemes=[codes.PRIVATE_SCHEME],
        **identity.common("report", "Emphysema scores"),
    )

    algorithm = [
        encoded(item) for item in hd.sr.AlgorithmIdentification(NAME, __version__, _parameters(sources, findings))
    ]
    for group, readings in zip(groups, topics.values(), strict=True):
        heading = [encoded(item) for item in group[0].ContentSequence]
        set_sequence(group[0], "ContentSequence", [*heading, *algorithm, *map(_value_item, readings)])
    set_sequence(sr.ContentSequence[-1], "ContentSequence", (encoded(group[0]) for group in groups))
    set_sequence(sr, "ContentSequence", [*map(encoded, sr.ContentSequence), _remarks(findings, additions)])
    _set_documents(sr, sources, plans)
    return sr


def _topic(section: tuple[str, ...]) -> _Topic:
    match section:
        case ("change", region):
            scan = _topic(("regions", region))
            return replace(scan, name=f"Change: {scan.name.lower()}", segment=None)
        case ("regions", "both", *_):
            # TID 1411 lets a group refer to one segment only, and both lungs are two.
            return _Topic("Both lungs", codes.LUNG, codes.BILATERAL)
        case ("emphysema",):
            return _Topic("Emphysema", codes.LUNG, codes.BILATERAL, segment=("emphysema", "Emphysema"))
        case ("regions", region, *_) if region in LOBES:
            side, level, _ = region.split("_")
            label = region_title(region)
            return _Topic(label, codes.LOBES[level], codes.LATERALITY[SIDES[side]], segment=("lobe", label))
        case ("regions", region, *_):
            side, *part = region.split("_")
            lung = f"{side.title()} lung"
            name = f"{side.title()} {' '.join(part)}" if part else lung
            zone = codes.ZONES[part[0]] if part else None
            return _Topic(name, codes.LUNG, codes.LATERALITY[SIDES[side]], zone, ("lung", lung))
        case ("diaphragm", side):
            label = f"{side.title()} diaphragm"
            return _Topic(label, codes.DIAPHRAGM, codes.LATERALITY[SIDES[side]], segment=("diaphragm", label))
        case ("diaphragm",):
            return _Topic("Diaphragm", codes.DIAPHRAGM, codes.BILATERAL)
        case ("airways",):
            return _Topic("Airways", codes.AIRWAYS, segment=("airway", "Airways"))
        case ("airways", "generations", number):
            return _Topic(f"Airway generation {number}", codes.AIRWAYS)
        case ("airways", "bronchi", name):
            return _Topic(f"Airways from: {name.replace('_', ' ')}", codes.AIRWAYS)
        case ("fissures",):
            return _Topic("Fissures", codes.LUNG)
        case ("adaptive",):
            return _Topic("Adaptive threshold", codes.LUNG, segment=("emphysema", "Emphysema (adaptive)"))
        case _:
            return _Topic("Image quality", codes.LUNG)


def _heading(
    identity: Identity, topic: _Topic, plans: dict[str, SegPlan]
) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    """A measurement group with no measurements yet."""
    tracking = hd.sr.TrackingIdentifier(derived_uid(identity.fingerprint, "group", topic.name), topic.name)
    sites = [hd.sr.FindingSite(topic.site, topic.laterality, topic.zone)]
    if topic.segment is None:
        return hd.sr.MeasurementsAndQualitativeEvaluations(tracking, finding_type=topic.site, finding_sites=sites)
    kind, label = topic.segment
    segment = hd.sr.ReferencedSegment(
        SegmentationStorage,
        identity.instance_uid(kind),
        plans[kind].number_of(label),
        source_series=hd.sr.SourceSeriesForSegmentation(identity.subject.series_uid),
    )
    finding = codes.LOW_ATTENUATION if kind == "emphysema" else topic.site
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(  # type: ignore[return-value]
        tracking, referenced_segment=segment, finding_type=finding, finding_sites=sites
    )


def _parameters(sources: Sources, findings: Findings) -> list[str]:
    method, stack = findings.method, sources.stack
    return [
        f"Emphysema index threshold: {findings.threshold_hu} HU",
        f"Other thresholds: {', '.join(map(str, method.thresholds_hu))} HU",
        f"Percentiles: {', '.join(map(str, method.percentiles))}",
        f"Noise normalization: {'on' if method.normalize_noise else 'off'}",
        f"Slice thickness: {stack.thickness_mm:g} mm, from {stack.thickness_source}",
    ]


def _item(value_type: str, name: Code, *value: bytes) -> bytes:
    heading = element("RelationshipType", "CONTAINS") + element("ValueType", value_type)
    return b"".join([heading, coded("ConceptNameCodeSequence", name), *value])


def _value_item(reading: Reading) -> bytes:
    assert reading.value is not None
    name = codes.name_of(reading.measure)
    if reading.measure.unit is Unit.YES_NO:
        return _item("CODE", name, coded("ConceptCodeSequence", codes.YES_NO[bool(reading.value)]))
    unit = coded("MeasurementUnitsCodeSequence", codes.unit_of(reading.measure))
    (number,) = decimals(round(reading.value, DECIMALS))
    return _item("NUM", name, sequence("MeasuredValueSequence", unit, element("NumericValue", number)))


def _remarks(findings: Findings, additions: Additions) -> bytes:
    texts = [
        *((codes.WARNING, caveat.message) for caveat in findings.caveats),
        *((codes.CHANGE, line) for line in additions.change),
        *((codes.ESTIMATE, line) for line in additions.estimates),
        (codes.COMMENT, DISCLAIMER),
    ]
    content = items(_item("TEXT", name, element("TextValue", text)) for name, text in texts)
    continuity = element("ContinuityOfContent", "SEPARATE")
    return _item("CONTAINER", codes.QUALITATIVE_EVALUATIONS, continuity, element("ContentSequence", content))


def _set_documents(sr: Dataset, sources: Sources, plans: dict[str, SegPlan]) -> None:
    """The evidence, and the report that this one replaces."""
    identity = sources.identity

    def study(series: Sequence[tuple[str, Sequence[bytes]]]) -> list[bytes]:
        listed = (
            element("ReferencedSOPSequence", items(refs)) + element("SeriesInstanceUID", uid) for uid, refs in series
        )
        return [element("ReferencedSeriesSequence", items(listed)) + element("StudyInstanceUID", sr.StudyInstanceUID)]

    segs = [
        (identity.series_uid(kind), [reference(SegmentationStorage, identity.instance_uid(kind))]) for kind in plans
    ]
    evidence = [(identity.subject.series_uid, sources.instances), *segs]
    set_sequence(sr, "CurrentRequestedProcedureEvidenceSequence", study(evidence))
    if identity.predecessor:
        earlier = Identity(identity.subject, identity.predecessor.fingerprint)
        replaced = (earlier.series_uid("report"), [reference(Comprehensive3DSRStorage, earlier.instance_uid("report"))])
        set_sequence(sr, "PredecessorDocumentsSequence", study([replaced]))
