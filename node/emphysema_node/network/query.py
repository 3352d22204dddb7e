"""Asking an archive for a patient's earlier chest CTs: C-FIND and C-MOVE, Study Root, level by level."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from pydicom.dataset import Dataset
from pydicom.uid import UID
from pynetdicom import _config, build_context
from pynetdicom.association import Association

from emphysema_node.cohort.patients import Patient, conflict, is_before
from emphysema_node.config import Peer, Settings
from emphysema_node.dicom.acquisitions import FEWEST_SLICES
from emphysema_node.dicom.header import Attributes, is_uid
from emphysema_node.dicom.subject import subject_of
from emphysema_node.network.sender import Unreachable, associated

# pynetdicom would log each identifier, with the patient's ID in it.
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False

FIND, MOVE = UID("1.2.840.10008.5.1.4.1.2.2.1"), UID("1.2.840.10008.5.1.4.1.2.2.2")
PENDING = (0xFF00, 0xFF01)
MOST_ANSWERS = 2000
# The latest studies are taken, and of each the series whose slice count is nearest that of the new scan.
MOST_STUDIES = 5
SERIES_A_STUDY = 2
CHEST_WORDS = re.compile(r"CHEST|THORA|TORAX|LUNG|PULM|HRCT", re.IGNORECASE)
UNSUITED_WORDS = re.compile(r"\b(COR|SAG|MIP|MINIP|SCOUT|TOPO|LOCALI|DOSE|EXP|EXSP)", re.IGNORECASE)
STUDY_KEYS = (
    "PatientBirthDate",
    "PatientSex",
    "IssuerOfPatientID",
    "StudyTime",
    "StudyDescription",
    "StudyInstanceUID",
)
SERIES_KEYS = ("SeriesInstanceUID", "SeriesDescription", "BodyPartExamined", "NumberOfSeriesRelatedInstances")


def find_priors(
    settings: Settings, archive: Peer, patient: Patient, before: tuple[str, str], slices: int
) -> list[tuple[str, str]]:
    """Study and series UIDs, latest first. Raises `Unreachable`."""
    # These would match other patients.
    if not patient.id or re.search(r"[*?]", patient.id):
        return []
    with _asking(settings, archive, FIND) as association:
        studies = {}
        query = _identifier("STUDY", STUDY_KEYS, PatientID=patient.id, StudyDate=f"19000101-{before[0]}")
        for answer in _find(association, query):
            found = subject_of(answer)
            # An archive need not answer with the issuer. The images' own is checked when they are scored.
            theirs = Patient(found.patient_id, found.issuer or patient.issuer, found.birth_date, found.sex)
            moment = found.study_date, found.study_time
            if is_uid(found.study_uid) and not conflict(patient, theirs) and is_before(moment, before):
                studies[found.study_uid] = moment, found.study_description
        latest_first = sorted(studies, key=studies.__getitem__, reverse=True)
        each = (
            [(uid, series) for series in _chests(association, uid, studies[uid][1], slices)] for uid in latest_first
        )
        return [pair for pairs in islice(filter(None, each), MOST_STUDIES) for pair in pairs]


def retrieve(settings: Settings, archive: Peer, study_uid: str, series_uid: str) -> None:
    """Have the archive send us a series. Raises `Unreachable`."""
    query = _identifier("SERIES", (), StudyInstanceUID=study_uid, SeriesInstanceUID=series_uid)
    with _asking(settings, archive, MOVE) as association:
        *_, (final, _) = association.send_c_move(query, settings.node.ae_title, MOVE)
    if final.get("Status") != 0 or final.get("NumberOfFailedSuboperations"):
        raise Unreachable(f"its C-MOVE {_ending(final)}. It must know our AE title, address and port")


@contextmanager
def _asking(settings: Settings, archive: Peer, model: UID) -> Iterator[Association]:
    with associated(settings, archive, [build_context(model)]) as association:
        if not association.is_established:
            raise Unreachable(f"it does not accept {model.name}")
        yield association


def _chests(association: Association, study_uid: str, study_description: str, slices: int) -> list[str]:
    distances = {}
    for answer in _find(association, _identifier("SERIES", SERIES_KEYS, StudyInstanceUID=study_uid, Modality="CT")):
        found, series = Attributes(answer), subject_of(answer)
        count = found.integer("NumberOfSeriesRelatedInstances") or slices
        body = f"{found.text('BodyPartExamined')} {study_description}".strip()
        chest = CHEST_WORDS.search(f"{body} {series.series_description}") or not body
        # A single instance may be a whole multi-frame scan.
        stack = (count >= FEWEST_SLICES or count == 1) and not UNSUITED_WORDS.search(series.series_description)
        if chest and stack and found.text("Modality") == "CT" and is_uid(series.series_uid):
            distances[series.series_uid] = max(count / slices, slices / count)
    return sorted(distances, key=distances.__getitem__)[:SERIES_A_STUDY]


def _identifier(level: str, wanted: tuple[str, ...], **matched: str) -> Dataset:
    query = Dataset()
    query.QueryRetrieveLevel = level
    if not all(value.isascii() for value in matched.values()):
        query.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in (dict.fromkeys(wanted, "") | matched).items():
        setattr(query, keyword, value)
    return query


def _find(association: Association, query: Dataset) -> list[Dataset]:
    answers: list[Dataset] = []
    for status, answer in islice(association.send_c_find(query, FIND), MOST_ANSWERS):
        if status.get("Status") == 0:
            return answers
        if status.get("Status") not in PENDING:
            raise Unreachable(f"its C-FIND {_ending(status)}. It must allow us to query")
        answers += [answer] if answer else []
    association.abort()
    raise Unreachable(f"its C-FIND gave more than {MOST_ANSWERS} answers for one patient")


def _ending(status: Dataset) -> str:
    return f"ends with status {status.Status:04X}" if "Status" in status else "is broken off"
