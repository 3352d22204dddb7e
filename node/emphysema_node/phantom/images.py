"""A volume as the CT images that a scanner would send."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import dcmwrite
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian

from emphysema_node.analysis.volume import Volume
from emphysema_node.dicom.identity import derived_uid
from emphysema_node.dicom.sources import decimals

INTERCEPT_HU = -1024


def ct_images(volume: Volume, *, study: str = "phantom", series: int = 2) -> list[Dataset]:
    """One image for each slice, foot to head. The UIDs derive from `study` and `series`."""
    return [_image(volume, index, study, series) for index in range(len(volume.hu))]


def _image(volume: Volume, index: int, study: str, series: int) -> Dataset:
    _, rows, columns = volume.hu.shape
    row_mm, column_mm = volume.grid.pixel_mm
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    image.SOPClassUID = CTImageStorage
    image.SOPInstanceUID = derived_uid(study, series, index)
    image.SeriesInstanceUID = derived_uid(study, series)
    image.StudyInstanceUID = derived_uid(study)
    image.FrameOfReferenceUID = derived_uid(study, "frame")
    image.PatientName, image.PatientID, image.PatientBirthDate, image.PatientSex = "Phantom^Chest", "PHANTOM", "", "O"
    image.StudyDate, image.StudyTime, image.StudyID, image.AccessionNumber = "20260101", "120000", "1", ""
    image.ReferringPhysicianName = ""
    image.Modality, image.Manufacturer, image.BodyPartExamined, image.PatientPosition = "CT", "", "CHEST", "HFS"
    image.SeriesNumber, image.SeriesDescription, image.InstanceNumber = series, "Generated chest", index + 1
    image.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
    image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    corner = -(columns - 1) / 2 * column_mm, -(rows - 1) / 2 * row_mm, volume.grid.z_mm[index]
    image.ImagePositionPatient = decimals(*corner)
    image.PixelSpacing, image.SliceThickness = decimals(row_mm, column_mm), volume.thickness_mm
    image.RescaleSlope, image.RescaleIntercept = 1, INTERCEPT_HU
    stored = volume.hu[index] - np.int16(INTERCEPT_HU)
    image.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
    return image


def save_images(images: Sequence[Dataset], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:05}.dcm" for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        dcmwrite(path, image, enforce_file_format=True)
    return paths
