"""One file's header, reduced to what sorting and decoding its frames need."""

import math
import mmap
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, cast

import pydicom.config
from pydicom import uid
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag

from emphysema_node.dicom.limits import MOST_HEADER_BYTES, MOST_SLICES

# pydicom and highdicom quote odd values in their warnings, patients' names among them.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
pydicom.config.logger.disabled = True
warnings.filterwarnings("ignore", module=r"(pydicom|highdicom)\.")

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
PIXEL_DATA = 0x7FE00010
# The functional groups in which a multi-frame image keeps what a single frame has at its top level.
FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTImageFrameTypeSequence",
    "CTReconstructionSequence",
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
)


class Unreadable(Exception):
    """The file is not DICOM, or is too damaged to say which series it belongs to."""


@dataclass(frozen=True)
class Storage:
    """Where a file keeps its pixels, and in what form."""

    path: Path
    transfer_syntax: uid.UID
    offset: int
    file_bytes: int
    rows: int
    columns: int
    frames: int
    bits_allocated: int
    bits_stored: int
    signed: bool


@dataclass(frozen=True)
class Frame:
    """One image. `number` counts from 1 in a multi-frame file and is None otherwise; absent geometry is empty."""

    storage: Storage
    sop_class: str
    sop_instance: str
    number: int | None
    frame_of_reference: str
    image_type: tuple[str, ...]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    thickness_mm: float | None
    slope: float
    intercept: float | None
    rescale_type: str
    padding: tuple[float, ...]
    lossy: bool
    kernel: str
    acquisition: tuple[int, int]
    time: str
    instance_number: int | None


@dataclass(frozen=True)
class Header:
    """One file. Only CT has frames."""

    path: Path
    sop_class: str
    sop_instance: str
    study: str
    series: str
    patient_id: str
    description: str
    frames: tuple[Frame, ...]


def is_uid(text: str) -> bool:
    """Whether this is a UID, and therefore safe as a file name. Leading zeros are wrong but real, and pass."""
    return len(text) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)*", text) is not None


def read_header(path: Path) -> Header:
    """Read one file up to its pixels. Raises `Unreadable`."""
    try:
        stat = path.stat()
        return _header(path, stat.st_size, stat.st_mtime_ns, stat.st_ino)
    except Unreadable:
        raise
    except OSError as error:
        raise Unreadable(f"it cannot be read ({error.strerror or 'it ends early'})") from None
    except Exception as error:  # noqa: BLE001  pydicom raises a dozen types on damaged input, and may quote it
        raise Unreadable(f"its header cannot be parsed ({type(error).__name__})") from None


def read_attributes(path: Path) -> tuple[Dataset, uid.UID, int]:
    """The attributes before the pixels, the transfer syntax, and where the pixels start (0 if there are none)."""
    offset = 0

    def at_pixels(tag: BaseTag, vr: str | None, length: int) -> bool:
        nonlocal offset
        if int(tag) == PIXEL_DATA:
            offset = stream.tell()
        return offset > 0

    # A mapping cannot be read past its end, so a length that lies takes no memory.
    with path.open("rb") as file:
        size = min(path.stat().st_size, MOST_HEADER_BYTES)
        with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as mapping:
            stream = cast(BinaryIO, mapping)
            # Old archives omit the preamble; such a file starts with group 2 or 8.
            if read_preamble(stream, force=True) is None and mapping[:2] not in (b"\x02\x00", b"\x08\x00"):
                raise Unreadable("it is not DICOM")
            meta = read_dataset(stream, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2)
            syntax = uid.UID(Attributes(meta).text("TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
            if syntax == uid.DeflatedExplicitVRLittleEndian:
                raise Unreadable("it is deflated, which is not read; convert it with dcmconv +te")
            implicit, little = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
            return read_dataset(stream, implicit, little, stop_when=at_pixels), syntax, offset


@lru_cache(maxsize=4096)
def _converted(raw: RawDataElement) -> tuple[Any, ...]:
    """Most values repeat in every slice, and converting them is most of the cost of a header."""
    try:
        return _values(convert_raw_data_element(raw).value)
    except Exception:  # noqa: BLE001  pydicom raises a dozen types on damaged input
        return ()


def _values(value: object) -> tuple[Any, ...]:
    if isinstance(value, MultiValue | list):
        return tuple(value)
    return () if value is None or value == "" else (value,)


class Attributes:
    """Looks a keyword up in several data sets, nearest first. What is absent or malformed is empty."""

    def __init__(self, *datasets: Dataset) -> None:
        self._datasets = datasets

    def values(self, keyword: str) -> tuple[Any, ...]:
        tag = keyword_dict[keyword]
        for dataset in self._datasets:
            element = dataset.get_item(tag, keep_deferred=True)
            if isinstance(element, RawDataElement):
                if element.length > 1024:
                    return ()
                return _converted(element._replace(value_tell=0))
            if element is not None:
                return _values(element.value)
        return ()

    def text(self, keyword: str) -> str:
        return "\\".join(str(value).strip() for value in self.values(keyword))

    def numbers(self, keyword: str, count: int) -> tuple[float, ...]:
        values = self.values(keyword)
        sound = len(values) == count and all(isinstance(v, int | float) and math.isfinite(v) for v in values)
        return tuple(map(float, values)) if sound else ()

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword, 1)), None)

    def integer(self, keyword: str) -> int | None:
        value = self.number(keyword)
        return None if value is None else int(value)


@lru_cache(maxsize=4096)
def _header(path: Path, size: int, *version: int) -> Header:
    """A file is read to find its series and again to score it, so recent ones are kept while they do not change."""
    if not size:
        raise Unreadable("it is empty")
    dataset, syntax, offset = read_attributes(path)
    top = Attributes(dataset)
    sop_class, series = top.text("SOPClassUID"), top.text("SeriesInstanceUID")
    if not series:
        raise Unreadable("it belongs to no series")
    if sop_class in CT_CLASSES and not offset:
        raise Unreadable("it ends before its pixels")
    frames = _frames(path, size, dataset, syntax, offset) if sop_class in CT_CLASSES else ()
    description = "\\".join(_values(dataset.get("SeriesDescription")))
    study, instance = top.text("StudyInstanceUID"), top.text("SOPInstanceUID")
    return Header(path, sop_class, instance, study, series, top.text("PatientID"), description, frames)


def _frames(path: Path, size: int, dataset: Dataset, syntax: uid.UID, offset: int) -> tuple[Frame, ...]:
    top = Attributes(dataset)
    storage = Storage(
        path,
        syntax,
        offset,
        size,
        rows=top.integer("Rows") or 0,
        columns=top.integer("Columns") or 0,
        frames=top.integer("NumberOfFrames") or 1,
        bits_allocated=(top.integer("BitsAllocated") or 0) * (top.integer("SamplesPerPixel") or 1),
        bits_stored=top.integer("BitsStored") or 0,
        signed=top.integer("PixelRepresentation") == 1,
    )
    each = dataset.get("PerFrameFunctionalGroupsSequence")
    if not each:
        return (_frame(storage, top, None),)
    shared = [group for item in dataset.get("SharedFunctionalGroupsSequence") or [] for group in _groups(item)]
    return tuple(
        _frame(storage, Attributes(*_groups(item), *shared, dataset), number)
        for number, item in enumerate(each[: MOST_SLICES + 1], start=1)
    )


def _groups(item: Dataset) -> list[Dataset]:
    return [item[keyword][0] for keyword in FUNCTIONAL_GROUPS if item.get(keyword)]


def _frame(storage: Storage, found: Attributes, number: int | None) -> Frame:
    declared_lossy = found.text("LossyImageCompression")
    # These syntaxes may hold either kind, so only the header's word clears them.
    may_be_lossy = storage.transfer_syntax in (uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
    always_lossy = storage.transfer_syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
    slope = found.number("RescaleSlope")
    return Frame(
        storage,
        sop_class=found.text("SOPClassUID"),
        sop_instance=found.text("SOPInstanceUID"),
        number=number,
        frame_of_reference=found.text("FrameOfReferenceUID"),
        image_type=tuple((found.text("FrameType") or found.text("ImageType")).upper().split("\\")),
        position=found.numbers("ImagePositionPatient", 3),
        orientation=found.numbers("ImageOrientationPatient", 6),
        pixel_mm=found.numbers("PixelSpacing", 2),
        thickness_mm=found.number("SliceThickness"),
        slope=1.0 if slope is None else slope,
        intercept=found.number("RescaleIntercept"),
        rescale_type=found.text("RescaleType").upper(),
        padding=_padding(found, storage.signed),
        lossy=declared_lossy == "01" or always_lossy or (may_be_lossy and declared_lossy != "00"),
        kernel=found.text("ConvolutionKernel"),
        acquisition=(
            found.integer("FrameAcquisitionNumber") or found.integer("AcquisitionNumber") or 0,
            found.integer("TemporalPositionIndex") or found.integer("TemporalPositionIdentifier") or 0,
        ),
        time=found.text("FrameAcquisitionDateTime") or found.text("AcquisitionTime") or found.text("ContentTime"),
        instance_number=number or found.integer("InstanceNumber"),
    )


def _padding(found: Attributes, signed: bool) -> tuple[float, ...]:
    """The stored values that mean "outside the field". The VR is often wrong, or unknown under implicit VR."""
    values = found.values("PixelPaddingValue")[:1] + found.values("PixelPaddingRangeLimit")[:1]
    words = [int.from_bytes(value[:2], "little") if isinstance(value, bytes) else int(value) for value in values]
    return tuple(float(word % 2**16 - (2**16 if signed and word & 2**15 else 0)) for word in words)
