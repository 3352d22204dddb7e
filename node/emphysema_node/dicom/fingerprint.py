"""Digests of a scan's content, from which result UIDs derive."""

import hashlib
import math
import zlib
from dataclasses import astuple

from emphysema_node import __version__
from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.volume import Volume
from emphysema_node.dicom.stack import Stack
from emphysema_node.dicom.subject import Subject


class Fingerprint:
    """Covers all that the results depend on: the subject, each image's UID, place and pixels, our method, and
    whatever else the caller `knows`.
    """

    def __init__(self, subject: Subject, stack: Stack, volume: Volume, method: Method, knows: str) -> None:
        geometry = stack.thickness_mm, stack.grid.pixel_mm
        self._context = (__version__, astuple(method), astuple(subject), geometry, knows)
        checksums = in_parallel(lambda plane: zlib.crc32(plane.data), volume.hu)
        self._slices = [
            (z_mm, (frame.sop_instance, frame.number, frame.position, checksum))
            for z_mm, frame, checksum in zip(stack.grid.z_mm, stack.frames, checksums, strict=True)
        ]

    def of(self, *extra: object, span_mm: tuple[float, float] = (-math.inf, math.inf)) -> str:
        """The digest of the slices in a span of table positions."""
        slices = [content for z_mm, content in self._slices if span_mm[0] <= z_mm <= span_mm[1]]
        return hashlib.sha256(repr((self._context, slices, extra)).encode()).hexdigest()
