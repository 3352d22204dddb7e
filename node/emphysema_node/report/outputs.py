"""Which files are written beside scores.json."""

from dataclasses import dataclass
from enum import StrEnum


class MaskFormat(StrEnum):
    NIFTI = "nifti"
    NRRD = "nrrd"

    @property
    def suffix(self) -> str:
        return ".nii.gz" if self is MaskFormat.NIFTI else ".nrrd"


@dataclass(frozen=True)
class Outputs:
    """`dicom` is the SEGs and the SR. With `later`, no picture is drawn: what they need is left in the folder."""

    dicom: bool = True
    summary_image: bool = True
    pdf: bool = True
    masks: MaskFormat | None = None
    later: bool = False


SCORES_ONLY = Outputs(dicom=False, summary_image=False, pdf=False)
EVIDENCE_FILE = "evidence.npz"
FIGURES_FILE = "figures.json"
SUBJECT_FILE = "subject.json"
SLICES_FILE = "slices.json"
MASKS = ("lung", "airway", "diaphragm", "emphysema", "adaptive", "lobe")


def mask_file(name: str, form: MaskFormat) -> str:
    return name + form.suffix
