"""What names a set of results: its UIDs, series numbers and descriptions."""

import uuid
from dataclasses import dataclass
from typing import Any

from emphysema_node import NAME, __version__
from emphysema_node.dicom.subject import Subject

# Each kind of result is a series of its own. The order is that of their series numbers, and of delivery.
FILES = {
    "lung": "lung.seg.dcm",
    "airway": "airway.seg.dcm",
    "diaphragm": "diaphragm.seg.dcm",
    "emphysema": "emphysema.seg.dcm",
    "report": "report.sr.dcm",
    "lobe": "lobe.seg.dcm",
    "summary": "summary.sc.dcm",
    "pdf": "report.pdf.dcm",
    "notice": "notice.sc.dcm",
}
SCORES_FILE = "scores.json"
PDF_FILE = "report.pdf"
FIRST_SERIES_NUMBER = 9001
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, NAME)


def derived_uid(*parts: object) -> str:
    """The same parts give the same UID, so a repeat cannot double a result in the archive (PS3.5 B.2)."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, '|'.join(map(str, parts))).int}"


DEVICE_UID = derived_uid("device", __version__)


@dataclass(frozen=True)
class Predecessor:
    """The results that a revision replaces."""

    fingerprint: str
    revision: int


@dataclass(frozen=True)
class Identity:
    """`fingerprint` is a digest of the images, our version, the settings and the predecessor."""

    subject: Subject
    fingerprint: str
    predecessor: Predecessor | None = None

    @property
    def revision(self) -> int:
        return self.predecessor.revision + 1 if self.predecessor else 1

    def series_uid(self, kind: str) -> str:
        return derived_uid(self.fingerprint, kind, "series")

    def instance_uid(self, kind: str) -> str:
        return derived_uid(self.fingerprint, kind, "instance")

    def common(self, kind: str, title: str) -> dict[str, Any]:
        """The arguments that all of highdicom's constructors share."""
        description = title if self.subject.series_number is None else f"{title} of #{self.subject.series_number}"
        if self.predecessor:
            replaces = f", replaces #{_series_number(kind, self.predecessor.revision)}"
            description = description[: 64 - len(replaces)] + replaces
        return {
            "series_instance_uid": self.series_uid(kind),
            "sop_instance_uid": self.instance_uid(kind),
            "series_number": _series_number(kind, self.revision),
            "series_description": description[:64],
            "instance_number": 1,
            "manufacturer": NAME,
            "manufacturer_model_name": NAME,
            "software_versions": __version__,
            "device_serial_number": DEVICE_UID,
            "specific_character_set": "ISO_IR 192",
        }


def _series_number(kind: str, revision: int) -> int:
    return FIRST_SERIES_NUMBER + 10 * (revision - 1) + list(FILES).index(kind)
