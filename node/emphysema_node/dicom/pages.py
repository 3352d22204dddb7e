"""A picture or a PDF as a DICOM object in the source's study."""

from datetime import datetime
from io import BytesIO

import highdicom as hd
import numpy as np
from PIL import Image
from pydicom.dataset import Dataset
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian, SecondaryCaptureImageStorage

from emphysema_node.dicom import codes
from emphysema_node.dicom.identity import Identity
from emphysema_node.dicom.sources import equipment
from emphysema_node.dicom.subject import as_dataset


def secondary_capture(identity: Identity, png: bytes, title: str, kind: str = "summary") -> Dataset:
    image = _page(identity, kind, title, SecondaryCaptureImageStorage, "OT")
    image.ImageType = ["DERIVED", "SECONDARY"]
    image.PatientOrientation = ""
    image.set_pixel_data(np.asarray(Image.open(BytesIO(png)).convert("RGB")), "RGB", 8, generate_instance_uid=False)
    return image


def encapsulated_pdf(identity: Identity, pdf: bytes) -> Dataset:
    document = _page(identity, "pdf", "Emphysema report", EncapsulatedPDFStorage, "DOC")
    document.DocumentTitle = "Emphysema on CT"
    document.ConceptNameCodeSequence = [hd.sr.CodedConcept.from_code(codes.MEASUREMENT_REPORT)]
    document.AcquisitionDateTime = ""
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    document.EncapsulatedDocumentLength = len(pdf)
    return document


def _page(identity: Identity, kind: str, title: str, sop_class: str, modality: str) -> Dataset:
    now = datetime.now()
    page = hd.SOPClass(
        identity.subject.study_uid,
        sop_class_uid=sop_class,
        modality=modality,
        transfer_syntax_uid=ExplicitVRLittleEndian,
        content_date=now.date(),
        content_time=now.time(),
        **identity.common(kind, title),
    )
    source = as_dataset(identity.subject)
    source.SOPClassUID, source.SOPInstanceUID = sop_class, page.SOPInstanceUID
    page.copy_patient_and_study_information(source)
    page.ContributingEquipmentSequence = equipment()
    page.BodyPartExamined, page.ConversionType, page.BurnedInAnnotation = "CHEST", "WSD", "YES"
    return page
