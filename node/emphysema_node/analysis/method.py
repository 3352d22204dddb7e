"""The choices that change a score."""

from dataclasses import dataclass

THIN_THRESHOLD_HU = -950
THICK_THRESHOLD_HU = -910
THICK_FROM_MM = 5.0
STANDARD_PERCENTILE = 15
THRESHOLD_RANGE_HU = (-1023, -500)
PERCENTILE_RANGE = (1, 99)


@dataclass(frozen=True)
class Method:
    """`threshold_hu` is that of the emphysema index; left unset, the slice thickness picks it."""

    normalize_noise: bool = True
    threshold_hu: int | None = None
    percentile: int = STANDARD_PERCENTILE
    extra_thresholds_hu: tuple[int, ...] = ()
    extra_percentiles: tuple[int, ...] = ()
    allow_lossy: bool = False

    def __post_init__(self) -> None:
        for name, values, (low, high) in (
            ("threshold_hu", () if self.threshold_hu is None else (self.threshold_hu,), THRESHOLD_RANGE_HU),
            ("extra_thresholds_hu", self.extra_thresholds_hu, THRESHOLD_RANGE_HU),
            ("percentile", (self.percentile,), PERCENTILE_RANGE),
            ("extra_percentiles", self.extra_percentiles, PERCENTILE_RANGE),
        ):
            if not all(low <= value <= high for value in values):
                raise ValueError(f"{name} must lie between {low} and {high}")

    def index_threshold_hu(self, thickness_mm: float) -> int:
        if self.threshold_hu is not None:
            return self.threshold_hu
        return THICK_THRESHOLD_HU if round(thickness_mm, 2) >= THICK_FROM_MM else THIN_THRESHOLD_HU

    @property
    def thresholds_hu(self) -> list[int]:
        return list(dict.fromkeys([THIN_THRESHOLD_HU, THICK_THRESHOLD_HU, *self.extra_thresholds_hu]))

    @property
    def percentiles(self) -> list[int]:
        return list(dict.fromkeys([self.percentile, STANDARD_PERCENTILE, *self.extra_percentiles]))
