"""How results refer to the images that they come from, and to us."""

from dataclasses import dataclass
from functools import cached_property

import highdicom as hd
from pydicom.dataset import Dataset
from pydicom.uid import CTImageStorage
from pydicom.valuerep import format_number_as_ds

from emphysema_node import NAME, __version__
from emphysema_node.dicom import codes
from emphysema_node.dicom.encoding import element
from emphysema_node.dicom.header import is_uid
from emphysema_node.dicom.identity import DEVICE_UID, Identity, derived_uid
from emphysema_node.dicom.stack import Stack
from emphysema_node.dicom.subject import as_dataset


@dataclass(frozen=True)
class Sources:
    stack: Stack
    identity: Identity

    @cached_property
    def references(self) -> list[bytes]:
        """For each frame, the class and instance UIDs of its image."""
        return [reference(frame.sop_class, frame.sop_instance) for frame in self.stack.frames]

    @property
    def instances(self) -> list[bytes]:
        """Each image once, though it holds many frames."""
        return list(dict.fromkeys(self.references))

    def exemplar(self) -> Dataset:
        """One clean single-frame header, from which highdicom takes the patient, the study and the plane."""
        frame, image = self.stack.frames[0], as_dataset(self.identity.subject)
        image.SOPClassUID, image.SOPInstanceUID = CTImageStorage, frame.sop_instance
        known = is_uid(frame.frame_of_reference)
        image.FrameOfReferenceUID = frame.frame_of_reference if known else derived_uid(image.SeriesInstanceUID, "frame")
        image.Rows, image.Columns = frame.storage.rows, frame.storage.columns
        image.ImagePositionPatient = decimals(*self.stack.positions[0])
        image.ImageOrientationPatient = decimals(*self.stack.orientation)
        image.PixelSpacing = decimals(*frame.pixel_mm)
        (image.SliceThickness,) = decimals(self.stack.thickness_mm)
        (image.SpacingBetweenSlices,) = decimals(self.stack.grid.spacing_mm[0] * self.stack.grid.upright)
        if any(frame.lossy for frame in self.stack.frames):
            image.LossyImageCompression = "01"
        return image


def reference(sop_class: str, sop_instance: str) -> bytes:
    return element("ReferencedSOPClassUID", sop_class) + element("ReferencedSOPInstanceUID", sop_instance)


def decimals(*values: float) -> list[str]:
    return [format_number_as_ds(round(float(value), 9) + 0.0) for value in values]


def equipment() -> list[hd.ContributingEquipment]:
    """IHE's AI Results profile asks for this item, with the UID of the SR's device observer."""
    item = hd.ContributingEquipment(
        NAME, codes.PROCESSING_EQUIPMENT, manufacturer_model_name=NAME, software_versions=__version__
    )
    item.DeviceUID = DEVICE_UID
    return [item]
