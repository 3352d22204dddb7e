"""Every measure, declared once. The JSON, the CSV, the SR, the PDF and the web page all render from these."""

import re
from collections.abc import Iterable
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

    @property
    def symbol(self) -> str:
        return {Unit.ML: "mL", Unit.HU: "HU", Unit.NONE: ""}.get(self, str(self.value[0]))


@dataclass(frozen=True)
class Measure:
    """`code` is a value in our private coding scheme, unless `scheme` names a public one."""

    key: str
    label: str
    unit: Unit
    code: str
    precision: int = 1
    scheme: str | None = None
    short: str = ""

    @property
    def title(self) -> str:
        return self.short or self.label

    @property
    def heading(self) -> str:
        return f"{self.title}, {self.unit.symbol}" if self.unit.symbol else self.title


@dataclass(frozen=True)
class Reading:
    """A measure's value, under its path in scores.json. None means that it could not be measured."""

    section: tuple[str, ...]
    measure: Measure
    value: float | None


def laa(threshold_hu: int) -> Measure:
    depth = -threshold_hu
    label = f"Low-attenuation area below {threshold_hu} HU"
    return Measure(f"laa{depth}_percent", label, Unit.PERCENT, f"LAA{depth}", short=f"Below {threshold_hu}")


def percentile(percent: int) -> Measure:
    label = f"Density at percentile {percent}"
    return Measure(f"perc{percent}_hu", label, Unit.HU, f"PERC{percent}", 0, short=f"Perc{percent}")


def as_scanned(measure: Measure) -> Measure:
    return Measure(measure.key, f"{measure.label}, as scanned", measure.unit, f"{measure.code}-RAW", measure.precision)


VOLUME = Measure("volume_ml", "Volume", Unit.ML, "118565006", 0, "SCT")
MASS = Measure("mass_g", "Mass", Unit.G, "118538004", 0, "SCT")
EMPHYSEMA_INDEX = Measure("emphysema_index_percent", "Emphysema index", Unit.PERCENT, "EI")
MEAN_DENSITY = Measure("mean_hu", "Mean lung density", Unit.HU, "MLD", 0, short="Mean density")
UPPER_MINUS_LOWER = Measure(
    "upper_minus_lower_percent", "Emphysema index, upper minus lower third", Unit.PERCENT, "EI-UL"
)
LARGEST_CLUSTER = Measure("largest_cluster_ml", "Largest low-attenuation cluster", Unit.ML, "CLUSTER-MAX")
# For each number of dimensions: the exponent, the fit's R², and the clusters counted.
FRACTAL = {
    n: (
        Measure(f"fractal_d_{n}d", f"Cluster size exponent D, {n}D", Unit.NONE, f"D{n}", 2, short=f"D, {n}D"),
        Measure(f"fractal_r2_{n}d", f"R squared of D, {n}D", Unit.NONE, f"D{n}-R2", 2),
        Measure(f"clusters_{n}d", f"Clusters counted for D, {n}D", Unit.NONE, f"D{n}-COUNT", 0),
    )
    for n in (2, 3)
}

ADAPTIVE_SHARE = Measure(
    "adaptive_percent", "Emphysema by the adaptive threshold", Unit.PERCENT, "AT-EI", short="Adaptive"
)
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
    Measure("ldhr", "Lung to diaphragm height ratio", Unit.NONE, "LDHR", 2, short="LDHR"),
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
AIRWAY_TREE = (
    Measure("length_mm", "Length of the airway tree", Unit.MM, "AW-LENGTH", 0),
    Measure("branches", "Branches of the airway tree", Unit.NONE, "AW-BRANCHES", 0),
)
AIRWAY_WALLS = (
    Measure("lumen_diameter_mm", "Airway lumen diameter", Unit.MM, "AW-LUMEN", 2),
    Measure("wall_thickness_mm", "Airway wall thickness", Unit.MM, "AW-WALL", 2),
    Measure("wall_area_percent", "Airway wall area", Unit.PERCENT, "AW-WA"),
    Measure("wall_to_lumen_ratio", "Wall thickness over lumen diameter", Unit.NONE, "AW-RATIO", 3),
)
TREE_WALL_RATIO = Measure("tree_wall_to_lumen_ratio", "Wall over lumen, whole tree", Unit.NONE, "AW-RATIO-ALL", 3)
WALLS_MEASURED = Measure("walls_measured", "Branches whose wall was measured", Unit.NONE, "AW-MEASURED", 0)
OWN_LENGTH = Measure("own_length_mm", "Length to its first division", Unit.MM, "AW-OWN", 0)
PI10 = Measure("pi10_mm", "Pi10", Unit.MM, "AW-PI10", 2)
WALL_GENERATION = Measure("wall_generation", "Generation of the wall to lumen ratio", Unit.NONE, "AW-GENERATION", 0)
FISSURES = tuple(
    Measure(f"{name}_seen_percent", f"{name.replace('_', ' ').capitalize()} fissure seen", Unit.PERCENT, code, 0)
    for name, code in (("right_oblique", "FIS-RO"), ("right_horizontal", "FIS-RH"), ("left_oblique", "FIS-LO"))
)

THIRDS = ("upper", "middle", "lower")
REGIONS = ("both", "right", "left", *(f"{side}_{third}_third" for side in ("right", "left") for third in THIRDS))
LOBES = tuple(f"{name}_lobe" for name in ("right_upper", "right_middle", "right_lower", "left_upper", "left_lower"))

# The sections of scores.json that a report shows beside the regions, and those that a comparison follows.
SHOWN_SECTIONS = {
    "adaptive": ("Adaptive threshold", (*ADAPTIVE[:2], *ADAPTIVE[4:7])),
    "diaphragm": ("Diaphragm", DIAPHRAGM[:5]),
    "airways": ("Airways", (*AIRWAY_TREE, *AIRWAY_WALLS[2:], WALL_GENERATION, PI10)),
    "noise": ("Noise", NOISE[:2]),
    "fissures": ("Fissures", FISSURES),
    "calibration": ("Calibration", CALIBRATION),
}
FOLLOWED_SECTIONS = {"diaphragm": DIAPHRAGM[:4], "airways": (*AIRWAY_WALLS[2:], PI10)}
_FOLLOWED = (VOLUME, MASS, EMPHYSEMA_INDEX, MEAN_DENSITY, FRACTAL[2][0], FRACTAL[3][0], ADAPTIVE_SHARE)
# The columns of scores.csv on which a cohort's models are fitted.
COHORT_COLUMNS = {item.key: item for item in (*_FOLLOWED, laa(-950), laa(-910), percentile(15))} | {
    f"{section}_{item.key}": item for section, items in FOLLOWED_SECTIONS.items() for item in items
}
# How a one-sentence summary names the warnings that limit a result.
WARNING_TITLES = {
    "airways_incomplete": "incomplete airway mask",
    "air_off_nominal": "air off its nominal density",
    "blood_off_nominal": "blood off its nominal density",
    "clipped_tip": "a clipped tip of lung",
    "contrast": "contrast",
    "dense_lung": "dense lung",
    "expiration": "underinflation",
    "lossy": "lossy compression",
    "one_lung": "one aerated lung",
    "sharp_or_noisy": "a sharp kernel or noise",
    "thick_slices": "thick slices",
}


def density_of(key: str) -> Measure | None:
    """The measure of this key, if it is one at a threshold or a percentile that the user may choose."""
    if found := re.fullmatch(r"laa(\d+)_percent", key):
        return laa(-int(found[1]))
    return percentile(int(found[1])) if (found := re.fullmatch(r"perc(\d+)_hu", key)) else None


def by_key(key: str) -> Measure:
    """One of the measures that a comparison follows."""
    return density_of(key) or next(item for item in COHORT_COLUMNS.values() if item.key == key)


def followed(keys: Iterable[str]) -> tuple[Measure, ...]:
    """Those of a region's measures that a comparison follows."""
    return tuple(by_key(key) for key in keys if density_of(key) or any(key == item.key for item in _FOLLOWED))


def region_title(name: str) -> str:
    return {"both": "Both lungs", "right": "Right lung", "left": "Left lung"}.get(
        name, name.replace("_", " ").capitalize()
    )
