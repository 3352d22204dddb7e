"""BINARY segmentations on the source images' own grid.

highdicom builds the object around a single frame. The frames themselves are then packed and described in bulk.
"""

import struct
from functools import cached_property

import highdicom as hd
import numpy as np
from pydicom.dataset import Dataset

from emphysema_node import NAME, __version__
from emphysema_node.analysis.volume import Box
from emphysema_node.dicom import codes
from emphysema_node.dicom.encoding import coded, element, items, sequence, set_sequence
from emphysema_node.dicom.identity import derived_uid
from emphysema_node.dicom.segments import Segment, SegPlan
from emphysema_node.dicom.sources import Sources, decimals, equipment


class SegWriter:
    """Writes masks that were cropped to `box` of the sources' volume."""

    def __init__(self, sources: Sources, box: Box) -> None:
        self._sources = sources
        self._box = box

    def build(self, kind: str, plan: SegPlan) -> Dataset:
        seg = self._skeleton(kind, plan)
        frames = [
            (number, int(z)) for number, segment in enumerate(plan.segments, start=1) for z in self._slices_of(segment)
        ]
        # Index values count the distinct positions in this object.
        rank = {z: place for place, z in enumerate(sorted({z for _, z in frames}), start=1)}
        seg.NumberOfFrames = len(frames)
        seg.add_new("PixelData", "OB", self._packed([(plan.segments[number - 1], z) for number, z in frames]))
        set_sequence(seg, "PerFrameFunctionalGroupsSequence", (self._groups(n, z, rank[z]) for n, z in frames))
        series = element("ReferencedInstanceSequence", items(self._sources.instances))
        series += element("SeriesInstanceUID", self._sources.identity.subject.series_uid)
        set_sequence(seg, "ReferencedSeriesSequence", [series])
        set_sequence(seg, "SourceImageSequence", self._sources.instances)
        return seg

    def _skeleton(self, kind: str, plan: SegPlan) -> Dataset:
        identity, image = self._sources.identity, self._sources.exemplar()
        seg = hd.seg.Segmentation(
            [image],
            np.ones((1, image.Rows, image.Columns, len(plan.segments)), bool),
            hd.seg.SegmentationTypeValues.BINARY,
            [self._description(number, segment, plan) for number, segment in enumerate(plan.segments, start=1)],
            content_label=kind.upper(),
            content_description="For research use. Not a cleared medical device.",
            contributing_equipment=equipment(),
            coding_schemes=[codes.PRIVATE_SCHEME],
            **identity.common(kind, plan.title),
        )
        seg.SegmentsOverlap = "YES" if plan.overlapping else "NO"
        for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
            item.DimensionOrganizationUID = derived_uid(identity.fingerprint, kind, "dimensions")
        seg.pop("DimensionOrganizationType", None)
        # With one frame, highdicom shares what differs between ours.
        shared = seg.SharedFunctionalGroupsSequence[0]
        for keyword in ("SegmentIdentificationSequence", "PlanePositionSequence", "DerivationImageSequence"):
            shared.pop(keyword, None)
        return seg

    def _description(self, number: int, segment: Segment, plan: SegPlan) -> hd.seg.SegmentDescription:
        description = hd.seg.SegmentDescription(
            number,
            segment.label,
            segment.category,
            segment.type,
            hd.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
            hd.AlgorithmIdentificationSequence(NAME, plan.algorithm, __version__),
            display_color=hd.color.CIELabColor.from_rgb(*segment.rgb),
        )
        if segment.laterality:
            modifier = hd.sr.CodedConcept.from_code(segment.laterality)
            description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]
        return description

    @staticmethod
    def _slices_of(segment: Segment) -> list[int]:
        """An empty segment keeps two empty frames: readers fail on a segment with none, or a volume with no depth."""
        filled = [z for z, plane in enumerate(segment.labels) if segment.value in plane.tobytes()]
        return filled if filled else [len(segment.labels) // 2, len(segment.labels) // 2 + 1]

    def _packed(self, frames: list[tuple[Segment, int]]) -> bytes:
        """Frames follow one another with no padding, so eight at a time always end on a byte."""
        stack, (slices, rows, columns) = self._sources.stack, self._box
        plane = np.zeros(stack.shape[1:], bool)
        batch = np.zeros((8, stack.frames[0].storage.rows, stack.frames[0].storage.columns), bool)
        drifts = stack.offsets.any()
        places = [stack.as_slice(frame)[rows, columns] for frame in batch]
        chunks = []
        for start in range(0, len(frames), 8):
            for place, (segment, z) in enumerate(frames[start : start + 8]):
                np.equal(segment.labels[z], segment.value, out=plane[rows, columns] if drifts else places[place])
                if drifts:
                    batch[place] = stack.as_frame(slices.start + z, plane)
            chunks.append(np.packbits(batch[: place + 1], bitorder="little").data)
        return b"".join([*chunks, b"\0" * (sum(map(len, chunks)) % 2)])

    def _groups(self, number: int, z: int, rank: int) -> bytes:
        derivation, position = self._slice_groups[z]
        content = sequence("FrameContentSequence", element("DimensionIndexValues", struct.pack("<II", number, rank)))
        segment = element("ReferencedSegmentNumber", struct.pack("<H", number))
        return derivation + content + position + sequence("SegmentIdentificationSequence", segment)

    @cached_property
    def _slice_groups(self) -> list[tuple[bytes, bytes]]:
        """For each slice in the box, the functional groups that all SEGs share: its source, and its position."""
        stack = self._sources.stack
        purpose = element("SpatialLocationsPreserved", "YES") + coded(
            "PurposeOfReferenceCodeSequence", codes.SOURCE_IMAGE
        )
        method = coded("DerivationCodeSequence", codes.SEGMENTATION)
        groups = []
        for index in range(len(stack.frames))[self._box[0]]:
            number = stack.frames[index].number
            frame = element("ReferencedFrameNumber", str(number)) if number else b""
            source = sequence("SourceImageSequence", self._sources.references[index], frame, purpose)
            position = element("ImagePositionPatient", "\\".join(decimals(*stack.positions[index])))
            groups.append(
                (sequence("DerivationImageSequence", source, method), sequence("PlanePositionSequence", position))
            )
        return groups
