"""What in the scan itself limits a valid score."""

import cv2
import numpy as np

from emphysema_node.analysis.measures.density import Histogram
from emphysema_node.analysis.measures.noise import Noise
from emphysema_node.analysis.measures.references import References
from emphysema_node.analysis.method import THICK_FROM_MM, THICK_THRESHOLD_HU, Method
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.segmentation.chest import not_hounsfield
from emphysema_node.analysis.segmentation.morphology import in_plane
from emphysema_node.analysis.verdicts import Caveat
from emphysema_node.analysis.volume import AIR_HU

# The cut-offs in the literature were set on slices up to this thick.
THICKEST_THIN_MM = 3.0
# Routine soft reconstructions measure 8 to 20 HU, sharp ones 45 and more.
NOISY_HU = 30
# Unenhanced blood reads 30 to 55 HU.
BLOOD_RANGE_HU = (10, 70)
CONTRAST_HU = 90
# Scatter lifts the air in a trachea by up to about 40 HU on a well calibrated scanner.
AIR_RANGE_HU = (AIR_HU - 25, AIR_HU + 50)
# Beyond these it is the scale that is wrong, not the calibration.
POSSIBLE_AIR_HU = (-1120, -860)
POSSIBLE_BLOOD_HU = (-120, 1200)
# At a full breath the parenchyma's median lies below this, and two adult lungs hold more than this.
EXPIRED_HU = -790
EXPIRED_ML = 2500
DENSE_HU = -600
DENSE_SHARE = 0.14
# Consolidation up to twice this wide counts as dense lung, though it is outside the mask.
DENSE_REACH_MM = 12
# One lung under this share of the two is partly collapsed, consolidated or removed.
SMALL_LUNG_SHARE = 0.3


def check_values(references: References) -> None:
    """Raises `Refused` unless air and blood read anything like air and blood."""
    for name, value, (low, high) in (
        ("air in the trachea", references.air_hu, POSSIBLE_AIR_HU),
        ("blood in the heart", references.blood_hu, POSSIBLE_BLOOD_HU),
    ):
        if value is not None and not low <= value <= high:
            raise not_hounsfield(f"{name} reads {value:.0f}")


def scan_caveats(
    anatomy: Anatomy, references: References, noise: Noise, lungs: Histogram, method: Method
) -> list[Caveat]:
    thickness_mm, lung_hu = anatomy.chest.volume.thickness_mm, anatomy.chest.lung_hu
    air_hu, blood_hu = references.air_hu, references.blood_hu
    found = {}
    if thickness_mm > THICKEST_THIN_MM:
        found["thick_slices"] = f"Slices are {thickness_mm:g} mm thick, which hides small holes."
        if thickness_mm >= THICK_FROM_MM and method.index_threshold_hu(thickness_mm) == THICK_THRESHOLD_HU:
            found["thick_slices"] += " The index is taken at -910 HU: cut-offs for -950 HU do not apply."
    if noise.measured_hu > NOISY_HU:
        remedy = "Use the normalized scores" if method.normalize_noise else "Normalization is off"
        found["sharp_or_noisy"] = (
            f"A sharp kernel or heavy noise ({noise.measured_hu:.0f} HU). {remedy}: those as scanned read far too high."
        )
    if blood_hu is not None and blood_hu > CONTRAST_HU:
        found["contrast"] = f"Contrast in the blood ({blood_hu:.0f} HU) raises lung density and lowers the index."
    elif blood_hu is not None and not BLOOD_RANGE_HU[0] <= blood_hu <= BLOOD_RANGE_HU[1]:
        found["blood_off_nominal"] = (
            f"Blood reads {blood_hu:.0f} HU, not about 45: late contrast, or a calibration fault."
        )
    if air_hu is not None and not AIR_RANGE_HU[0] <= air_hu <= AIR_RANGE_HU[1]:
        found["air_off_nominal"] = f"Air in the trachea reads {air_hu:.0f} HU, not -1000. Density scores shift with it."
    if lung_hu > EXPIRED_HU or lungs.volume_ml < EXPIRED_ML * len(anatomy.sections_mm2) / 2:
        found["expiration"] = (
            f"The lungs look underinflated ({lungs.volume_ml:.0f} mL at {lung_hu:.0f} HU). The index may read low."
        )
    if dense := _dense_lung(anatomy):
        found["dense_lung"] = f"{dense} Scores describe the aerated lung only."
    return [Caveat(*pair) for pair in found.items()]


def _dense_lung(anatomy: Anatomy) -> str | None:
    coarse = anatomy.chest.coarse
    every = max(len(coarse.hu) // 24, 1)
    sizes = [sections.sum() for sections in anatomy.sections_mm2.values()]
    if min(sizes) < SMALL_LUNG_SHARE * sum(sizes):
        return f"One lung holds only {100 * min(sizes) / sum(sizes):.0f}% of the aerated volume."
    shares = []
    for side in anatomy.sections_mm2:
        closed = in_plane(cv2.MORPH_CLOSE, anatomy.coarse_lungs[::every] == side, DENSE_REACH_MM, coarse.spacing_mm)
        inner = coarse.hu[::every][in_plane(cv2.MORPH_ERODE, closed, 3, coarse.spacing_mm)]
        shares.append(np.count_nonzero(inner > max(DENSE_HU, anatomy.chest.lung_hu + 200)) / max(inner.size, 1))
    return f"{100 * max(shares):.0f}% of one lung is dense." if max(shares) > DENSE_SHARE else None
