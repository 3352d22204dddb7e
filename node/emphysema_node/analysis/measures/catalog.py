"""Every measure, declared once. The JSON, the CSV and the SR all render from these."""

from dataclasses import dataclass
from enum import Enum

# Stored values carry this many decimals; a measure's `precision` is for display.
DECIMALS = 3


class Unit(Enum):
    """A UCUM code and its meaning."""

    ML = ("ml", "milliliter")
    G = ("g", "gram")
    MM = ("mm", "millimeter")
    HU = ("[hnsf'U]", "Hounsfield unit")
    PERCENT = ("%", "Percent")
    NONE = ("1", "no units")
    YES_NO = ("", "")


@dataclass(frozen=True)
class Measure:
    """`code` is a value in our private coding scheme, unless `scheme` names a public one."""

    key: str
    label: str
    unit: Unit
    code: str
    precision: int = 1
    scheme: str | None = None


@dataclass(frozen=True)
class Reading:
    """A measure's value, under its path in scores.json. None means that it could not be measured."""

    section: tuple[str, ...]
    measure: Measure
    value: float | None


def laa(threshold_hu: int) -> Measure:
    depth = -threshold_hu
    return Measure(f"laa{depth}_percent", f"Low-attenuation area below {threshold_hu} HU", Unit.PERCENT, f"LAA{depth}")


def percentile(percent: int) -> Measure:
    return Measure(f"perc{percent}_hu", f"Density at percentile {percent}", Unit.HU, f"PERC{percent}", 0)


def as_scanned(measure: Measure) -> Measure:
    return Measure(measure.key, f"{measure.label}, as scanned", measure.unit, f"{measure.code}-RAW", measure.precision)


VOLUME = Measure("volume_ml", "Volume", Unit.ML, "118565006", 0, "SCT")
MASS = Measure("mass_g", "Mass", Unit.G, "118538004", 0, "SCT")
EMPHYSEMA_INDEX = Measure("emphysema_index_percent", "Emphysema index", Unit.PERCENT, "EI")
MEAN_DENSITY = Measure("mean_hu", "Mean lung density", Unit.HU, "MLD", 0)
UPPER_MINUS_LOWER = Measure(
    "upper_minus_lower_percent", "Emphysema index, upper minus lower third", Unit.PERCENT, "EI-UL"
)
LARGEST_CLUSTER = Measure("largest_cluster_ml", "Largest low-attenuation cluster", Unit.ML, "CLUSTER-MAX")
# For each number of dimensions: the exponent, the fit's R², and the clusters counted.
FRACTAL = {
    n: (
        Measure(f"fractal_d_{n}d", f"Cluster size exponent D, {n}D", Unit.NONE, f"D{n}", 2),
        Measure(f"fractal_r2_{n}d", f"R squared of D, {n}D", Unit.NONE, f"D{n}-R2", 2),
        Measure(f"clusters_{n}d", f"Clusters counted for D, {n}D", Unit.NONE, f"D{n}-COUNT", 0),
    )
    for n in (2, 3)
}

ADAPTIVE_SHARE = Measure("adaptive_percent", "Emphysema by the adaptive threshold", Unit.PERCENT, "AT-EI")
ADAPTIVE_BARE_SHARE = Measure("below_adaptive_percent", "Share below the adaptive threshold", Unit.PERCENT, "AT-BELOW")
ADAPTIVE_VERDICT = Measure("adaptive_exceeds_normal", "More air than normal tissue explains", Unit.YES_NO, "AT-VERDICT")
# The keys of the remaining measures are the fields of the dataclass that holds their values.
ADAPTIVE = (
    Measure("threshold_hu", "Adaptive threshold", Unit.HU, "AT", 0),
    Measure("error_percent", "Equal error at the adaptive threshold", Unit.PERCENT, "AT-ERROR"),
    Measure("air_missed_percent", "Air missed at the adaptive threshold", Unit.PERCENT, "AT-MISSED"),
    Measure("tissue_flagged_percent", "Tissue flagged at the adaptive threshold", Unit.PERCENT, "AT-FLAGGED"),
    Measure("air_missed_at_950_percent", "Air missed at -950 HU", Unit.PERCENT, "AT-MISSED950"),
    Measure("tissue_flagged_at_950_percent", "Tissue flagged at -950 HU", Unit.PERCENT, "AT-FLAGGED950"),
    Measure("air_weight_percent", "Weight of air in the lung mixture", Unit.PERCENT, "AT-AIR"),
    Measure("air_fit_distance", "Kolmogorov-Smirnov distance of the air fit", Unit.NONE, "AT-KS-AIR", 3),
    Measure("lung_fit_distance", "Kolmogorov-Smirnov distance of the lung fit", Unit.NONE, "AT-KS-LUNG", 3),
)
DIAPHRAGM = (
    Measure("ldhr", "Lung to diaphragm height ratio", Unit.NONE, "LDHR", 2),
    Measure("der_coronal", "Diaphragm extent ratio, coronal", Unit.NONE, "DER-COR", 2),
    Measure("der_sagittal", "Diaphragm extent ratio, sagittal", Unit.NONE, "DER-SAG", 2),
    Measure("der_mean", "Diaphragm extent ratio, mean", Unit.NONE, "DER-MEAN", 2),
    Measure("dome_height_mm", "Diaphragm height", Unit.MM, "DH", 0),
    Measure("lung_height_mm", "Lung height", Unit.MM, "LH", 0),
)
NOISE = (
    Measure("measured_hu", "Noise in the lung, as scanned", Unit.HU, "NOISE"),
    Measure("remaining_hu", "Noise in the lung, as scored", Unit.HU, "NOISE-LEFT"),
    Measure("overshoot_hu", "Kernel overshoot at the pleura", Unit.HU, "OVERSHOOT", 0),
    Measure("fine_gain", "Gain applied to the finest band", Unit.NONE, "GAIN1", 2),
    Measure("middle_gain", "Gain applied to the middle band", Unit.NONE, "GAIN2", 2),
    Measure("broad_gain", "Gain applied to the broadest band", Unit.NONE, "GAIN3", 2),
)
CALIBRATION = (
    Measure("air_hu", "Air in the trachea", Unit.HU, "AIR", 0),
    Measure("blood_hu", "Blood in the heart", Unit.HU, "BLOOD", 0),
)
