"""Whose scan it is: the patient and study attributes that every result repeats, made valid."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydicom.dataset import Dataset
from pydicom.multival import MultiValue

from emphysema_node.dicom.header import Attributes, read_attributes


@dataclass(frozen=True)
class Subject:
    """What is absent or malformed in the source is empty here. Dates are YYYYMMDD."""

    patient_name: str
    patient_id: str
    issuer: str
    birth_date: str
    sex: str
    study_uid: str
    study_date: str
    study_time: str
    study_id: str
    study_description: str
    accession_number: str
    referring_physician: str
    series_uid: str
    series_number: int | None
    series_description: str
    manufacturer: str
    model: str


def read_subject(path: Path) -> Subject:
    return subject_of(read_attributes(path)[0])


def subject_of(dataset: Dataset) -> Subject:
    def text(keyword: str, longest: int = 64) -> str:
        try:
            value = dataset.get(keyword) or ""
        except Exception:  # noqa: BLE001  a value that pydicom cannot decode is as good as absent
            return ""
        joined = " ".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
        return re.sub(r"[\x00-\x1f\\]", " ", joined).strip()[:longest]

    def name(keyword: str) -> str:
        return "=".join("^".join(group[:64].split("^")[:5]) for group in text(keyword, 200).split("=")[:3])

    time = re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", text("StudyTime").replace(":", ""))
    sex = text("PatientSex").upper()[:1]
    return Subject(
        name("PatientName"),
        text("PatientID"),
        text("IssuerOfPatientID"),
        _date(text("PatientBirthDate")),
        sex if sex in ("M", "F", "O") else "",
        text("StudyInstanceUID"),
        _date(text("StudyDate")),
        time[0] if time else "",
        text("StudyID", 16),
        text("StudyDescription"),
        text("AccessionNumber", 16),
        name("ReferringPhysicianName"),
        text("SeriesInstanceUID"),
        Attributes(dataset).integer("SeriesNumber"),
        text("SeriesDescription"),
        text("Manufacturer"),
        text("ManufacturerModelName"),
    )


def as_dataset(subject: Subject) -> Dataset:
    """The attributes that highdicom copies from a source image."""
    dataset = Dataset()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.PatientName = subject.patient_name
    dataset.PatientID = subject.patient_id
    dataset.PatientBirthDate = subject.birth_date
    dataset.PatientSex = subject.sex
    dataset.StudyInstanceUID = subject.study_uid
    dataset.StudyDate = subject.study_date
    dataset.StudyTime = subject.study_time
    dataset.StudyID = subject.study_id
    dataset.AccessionNumber = subject.accession_number
    dataset.ReferringPhysicianName = subject.referring_physician
    dataset.SeriesInstanceUID = subject.series_uid
    dataset.Modality = "CT"
    for keyword, value in (
        ("IssuerOfPatientID", subject.issuer),
        ("StudyDescription", subject.study_description),
        ("Manufacturer", subject.manufacturer),
        ("ManufacturerModelName", subject.model),
    ):
        if value:
            setattr(dataset, keyword, value)
    return dataset


def _date(text: str) -> str:
    """Year-first dates with any separator are kept; others cannot be read without guessing."""
    found = re.fullmatch(r"([12]\d{3})[-./]?(\d\d)[-./]?(\d\d)", text)
    try:
        return date(*map(int, found.groups())).strftime("%Y%m%d") if found else ""
    except ValueError:
        return ""
