"""Whether two scans are of one patient. A wrong match shows one person's lungs as another's past."""

import re
from dataclasses import dataclass

# What consoles, emergency rooms and anonymisers put where there is no ID, with punctuation taken out.
PLACEHOLDER = re.compile(
    r"0*|0*1|9+|x+|(.)\1{3,}|12345(6(7(8(90?)?)?)?)?|na|no|nil|none|null|empty|default|removed|redacted|dummy|test|temp"
    r"|tmp|id|noid|(no)?patient(id)?|un(known|k|bekannt|identified|assigned|defined)|anon(ym(e|ous|i[sz]ed)?)?"
    r"|deidentified|inconnu|desconocido|emergency|notfall|trauma|j(ohn|ane)doe"
)


@dataclass(frozen=True)
class Patient:
    """What is not known is empty."""

    id: str
    issuer: str
    birth_date: str
    sex: str


def is_placeholder(patient_id: str) -> bool:
    return PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient_id).casefold()) is not None


def conflict(first: Patient, second: Patient) -> str | None:
    """Which of their details differs, if any does."""
    differs = {
        "IDs": first.id != second.id,
        "issuers of their IDs": first.issuer != second.issuer,
        "birth dates": first.birth_date != second.birth_date,
        "sexes": bool(first.sex and second.sex and first.sex != second.sex),
    }
    return next((detail for detail, found in differs.items() if found), None)


def same_patient(first: Patient, second: Patient) -> bool:
    """With no issuer, the caller must also know that both IDs come from one archive."""
    return not is_placeholder(first.id) and conflict(first, second) is None


def is_before(first: tuple[str, str], second: tuple[str, str]) -> bool:
    """By StudyDate and StudyTime. What is absent puts nothing in order."""
    if not first[0] or not second[0] or (first[0] == second[0] and not (first[1] and second[1])):
        return False
    return (first[0], first[1][:6].ljust(6, "0")) < (second[0], second[1][:6].ljust(6, "0"))
