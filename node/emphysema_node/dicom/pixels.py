"""One frame's pixels, in Hounsfield units."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder

from emphysema_node.analysis.volume import LOWEST_HU, PADDING_HU, Hu, Mask
from emphysema_node.dicom.header import Frame

UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian)
# The plugin is named because GDCM, pydicom's first choice, ends the process on some damaged streams.
DECODERS = {
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLossless: "gdcm",
    uid.JPEG2000Lossless: "pylibjpeg",
    uid.HTJ2KLossless: "pylibjpeg",
    uid.HTJ2KLosslessRPCL: "pylibjpeg",
    uid.RLELossless: "pydicom",
    uid.JPEGLSNearLossless: "pyjpegls",
    uid.JPEG2000: "pylibjpeg",
    uid.HTJ2K: "pylibjpeg",
}
END_OF_IMAGE = b"\xff\xd9"
# In order of preference, so that a sender that offers a choice never compresses with loss for us.
TRANSFER_SYNTAXES = (*UNCOMPRESSED, *DECODERS)


class Undecodable(Exception):
    """A frame's pixels cannot be had. The message completes "the image is …"."""


def read_hu(frame: Frame) -> Hu:
    """The frame in HU, with its declared padding at `PADDING_HU`. Raises `Undecodable`."""
    stored = _stored_values(frame)
    intercept = frame.intercept or 0.0
    # OpenCV rounds and saturates, so metal above 32,767 stays bright.
    source = stored if stored.itemsize == 2 else stored.astype(np.float64)
    hu: Hu = np.asarray(cv2.addWeighted(source, frame.slope, source, 0, intercept, dtype=cv2.CV_16S))
    if frame.padding and max(value * frame.slope for value in frame.padding) + intercept >= LOWEST_HU:
        # Padding at −1024 shares its value with clipped air in the lung: only what joins a corner is padding.
        hu[joined_to_corners((stored >= min(frame.padding)) & (stored <= max(frame.padding)))] = PADDING_HU
    return hu


def is_truncated(frame: Frame) -> bool:
    """Whether the file is too short for an uncompressed frame, which is known without reading it."""
    storage = frame.storage
    end = storage.offset + (frame.number or 1) * storage.rows * storage.columns * storage.bits_allocated // 8
    return storage.transfer_syntax in UNCOMPRESSED and end > storage.file_bytes


def same_pixels(first: Frame, second: Frame) -> bool:
    try:
        return bool(np.array_equal(read_hu(first), read_hu(second)))
    except Undecodable:
        return False


def joined_to_corners(plane: Mask) -> Mask:
    """The parts of a 2D mask that reach one of its corners."""
    marks = plane.astype(np.uint8)
    bottom, right = plane.shape[0] - 1, plane.shape[1] - 1
    for x, y in ((0, 0), (right, 0), (0, bottom), (right, bottom)):
        if marks[y, x] == 1:
            cv2.floodFill(marks, None, (x, y), (2,))
    return np.asarray(marks == 2)


def _stored_values(frame: Frame) -> NDArray[Any]:
    storage, index = frame.storage, (frame.number or 1) - 1
    if storage.transfer_syntax not in TRANSFER_SYNTAXES:
        raise Undecodable("in a transfer syntax that is not read")
    if storage.transfer_syntax in DECODERS:
        return _decompressed(frame, index)
    order = ">" if storage.transfer_syntax == uid.ExplicitVRBigEndian else "<"
    dtype = np.dtype(f"{order}{'i' if storage.signed else 'u'}{storage.bits_allocated // 8}")
    count = storage.rows * storage.columns
    start = storage.offset + index * count * dtype.itemsize
    if is_truncated(frame):
        raise Undecodable("truncated")
    values = np.fromfile(storage.path, dtype, count, offset=start).astype(dtype.newbyteorder("="), copy=False)
    if 0 < (unused := storage.bits_allocated - storage.bits_stored) < storage.bits_allocated:
        # The high bits may hold overlays. Shifting back also extends the sign.
        values <<= unused
        values >>= unused
    return values.reshape(storage.rows, storage.columns)


def _decompressed(frame: Frame, index: int) -> NDArray[Any]:
    storage = frame.storage
    description: dict[str, Any] = {
        "rows": storage.rows,
        "columns": storage.columns,
        "number_of_frames": storage.frames,
        "samples_per_pixel": 1,
        "bits_allocated": storage.bits_allocated,
        "bits_stored": storage.bits_stored,
        "pixel_representation": int(storage.signed),
        "photometric_interpretation": "MONOCHROME2",
        "pixel_keyword": "PixelData",
    }
    decoder, plugin = get_decoder(storage.transfer_syntax), DECODERS[storage.transfer_syntax]
    try:
        with storage.path.open("rb") as file:
            file.seek(storage.offset)
            # Given a stream that stops short, a decoder may take many seconds, or fill the rest with guesses.
            ending = get_frame(file, index, number_of_frames=storage.frames)[-16:]
            if storage.transfer_syntax != uid.RLELossless and END_OF_IMAGE not in ending:
                raise EOFError
            file.seek(storage.offset)
            values, _ = decoder.as_array(file, index=index, decoding_plugin=plugin, **description)
    except Exception:  # noqa: BLE001  each codec has its own errors
        raise Undecodable("truncated or cannot be decoded") from None
    return values
