"""One slice with its masks, from the spooled image and the SEGs as they were sent."""

import json
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from emphysema_node.analysis.volume import LEFT, RIGHT, Labels
from emphysema_node.dicom.header import read_attributes, read_header
from emphysema_node.dicom.identity import FILES
from emphysema_node.dicom.pixels import read_hu
from emphysema_node.report.outlines import as_png, grey, outlined
from emphysema_node.report.outputs import SLICES_FILE

# In the order of `outlined`'s layers.
KINDS = ("lung", "airway", "diaphragm", "emphysema", "lobe")


def slices_in(results: Path) -> dict[str, Any]:
    """Raises `OSError` once the files have expired."""
    slices: dict[str, Any] = json.loads((results / SLICES_FILE).read_bytes())
    return slices


def slice_png(images: Path, results: Path, index: int, kinds: list[str]) -> bytes:
    slices = slices_in(results)
    uid, number = slices["frames"][index]
    hu = read_hu(read_header(images / f"{uid}.dcm").frames[(number or 1) - 1])
    layers = [grey(hu), *(np.zeros(hu.shape, np.uint8) for _ in KINDS)]
    for layer, kind in zip(layers[1:], KINDS, strict=True):
        if kind in kinds and (path := results / FILES[kind]).exists():
            _paint(layer, path, (uid, number), kind)
    down, across = slices["directions"]
    upright = [(layer.T if slices["transposed"] else layer)[::down, ::across] for layer in layers]
    picture, (row_mm, column_mm) = outlined(np.stack(upright)), slices["pixel_mm"]
    return as_png(np.asarray(cv2.resize(picture, None, fx=1, fy=row_mm / column_mm, interpolation=cv2.INTER_NEAREST)))


def _paint(layer: Labels, path: Path, source: tuple[str, int | None], kind: str) -> None:
    offset, frames = _frames_of(path)
    for place, number, label in frames.get(source, ()):
        first, skipped = divmod(place * layer.size, 8)
        packed = np.fromfile(path, np.uint8, layer.size // 8 + 2, offset=offset + first)
        mask = np.unpackbits(packed, bitorder="little")[skipped : skipped + layer.size].reshape(layer.shape) > 0
        if kind != "emphysema" or number == 1:
            layer[mask] = (RIGHT if label.startswith("Right") else LEFT) if kind == "lung" else number


@lru_cache(maxsize=20)
def _frames_of(path: Path) -> tuple[int, dict[tuple[str, int | None], list[tuple[int, int, str]]]]:
    """Where the pixels start; and for each source image, the place, segment number and label of its frames."""
    seg, _, offset = read_attributes(path)
    frames = defaultdict(list)
    for place, groups in enumerate(seg.PerFrameFunctionalGroupsSequence):
        source = groups.DerivationImageSequence[0].SourceImageSequence[0]
        number = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        label = seg.SegmentSequence[number - 1].SegmentLabel
        frames[source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber")].append((place, number, label))
    return offset, frames
