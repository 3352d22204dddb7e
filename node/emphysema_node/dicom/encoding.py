"""Long sequences as ready bytes (explicit VR, little endian).

A SEG has five nested data sets for each of its thousand frames, and an SR a few for each number. Building each as a
`Dataset` takes many times longer than the analysis. pydicom writes a raw element out as it stands.
"""

import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.tag import Tag

# Importing this loads every dictionary of codes, which the receiver has no use for.
if TYPE_CHECKING:
    from pydicom.sr.coding import Code


def element(keyword: str, value: str | bytes) -> bytes:
    tag = keyword_dict[keyword]
    vr = dictionary_VR(tag).encode()
    data = value.encode() if isinstance(value, str) else value
    data += (b"\0" if vr == b"UI" else b" ") * (len(data) % 2)
    layout = "<HH2sxxI" if vr in (b"SQ", b"UT", b"OB") else "<HH2sH"
    return struct.pack(layout, tag >> 16, tag & 0xFFFF, vr, len(data)) + data


def items(contents: Iterable[bytes]) -> bytes:
    return b"".join(struct.pack("<HHI", 0xFFFE, 0xE000, len(content)) + content for content in contents)


def sequence(keyword: str, *elements: bytes) -> bytes:
    """A sequence of one item. Its elements must be in the order of their tags."""
    return element(keyword, items([b"".join(elements)]))


def coded(keyword: str, code: Code) -> bytes:
    return sequence(
        keyword,
        element("CodeValue", code.value),
        element("CodingSchemeDesignator", code.scheme_designator),
        element("CodeMeaning", code.meaning),
    )


def file_opening(sop_class: str, sop_instance: str, syntax: str, implementation: str) -> bytes:
    """All that comes before the data set in a file (PS3.10 7.1)."""
    values = {
        "FileMetaInformationVersion": "\0\1",
        "MediaStorageSOPClassUID": sop_class,
        "MediaStorageSOPInstanceUID": sop_instance,
        "TransferSyntaxUID": syntax,
        "ImplementationClassUID": implementation,
    }
    meta = b"".join(element(*pair) for pair in values.items())
    return b"\0" * 128 + b"DICM" + element("FileMetaInformationGroupLength", struct.pack("<I", len(meta))) + meta


def encoded(dataset: Dataset) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_dataset(buffer, dataset, "ISO_IR 192")
    return buffer.getvalue()


def set_sequence(dataset: Dataset, keyword: str, contents: Iterable[bytes]) -> None:
    """Set a sequence from its encoded items. Reading it back through `dataset` would parse it, so set it last."""
    value = items(contents)
    dataset[keyword] = RawDataElement(Tag(keyword), "SQ", len(value), value, 0, False, True)
    # Unless told that the bytes already have the target's encoding, pydicom parses them to write them.
    dataset.set_original_encoding(False, True, dataset._character_set)
