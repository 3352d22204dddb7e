"""The change between two scans: as measured, and as it would be at the same lung volume."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from emphysema_node.analysis.measures import catalog
from emphysema_node.cohort.comparability import cautions, obstacles
from emphysema_node.report.scores import Scores, inflation_change, rounded
from emphysema_node.report.table import columns

if TYPE_CHECKING:
    from emphysema_node.cohort.models import InspirationModel

# Over a shorter time, a yearly rate only magnifies the scatter.
SHORTEST_YEARS = 0.25
DAYS_A_YEAR = 365.25
SPONGE = "the sponge model"


@dataclass(frozen=True)
class Yardstick:
    """What a site knows of its repeat scans. `limits` are half-widths by measure, and win over the model's."""

    model: InspirationModel | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    limits_source: str = ""


@dataclass(frozen=True)
class Change:
    """Later minus earlier. The verdict is on the compensated change, or on the plain one where there is none."""

    earlier: float
    later: float
    change: float
    compensated_change: float | None
    change_per_year: float | None
    compensated_change_per_year: float | None
    limits: tuple[float, float] | None
    beyond_limits: bool | None


@dataclass(frozen=True)
class Comparison:
    """`measures` are those of both lungs, with the diaphragm's and the airways'. Not comparable, there are none."""

    comparable: bool
    reasons: list[str]
    earlier_series_instance_uid: str
    earlier_study_date: str
    years: float | None
    volume_change_percent: float | None = None
    cautions: list[str] = field(default_factory=list)
    compensation: str = ""
    limits_source: str = ""
    measures: dict[str, Change] = field(default_factory=dict)
    regions: dict[str, dict[str, Change]] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def compare(earlier: Scores, later: Scores, yardstick: Yardstick, objections: tuple[str, ...] = ()) -> Comparison:
    """`objections` are the caller's own reasons against comparing."""
    years = _years(earlier, later)
    heading = earlier["series_instance_uid"], earlier["scan"]["study_date"], rounded(years)
    if reasons := [*objections, *obstacles(earlier, later)]:
        return Comparison(False, reasons, *heading)
    notes, model = cautions(earlier, later), yardstick.model
    fitted = model.explained(columns(earlier), columns(later)) if model else {}
    if model and not fitted:
        notes.append(f"These scans lie outside the range of {model.title}, so it was not used.")
    limits = {key: found.limits for key, found in fitted.items()}
    limits |= {key: (-width, width) for key, width in yardstick.limits.items()}
    sources = [yardstick.limits_source] if yardstick.limits else []
    if model and fitted.keys() - yardstick.limits.keys():
        sources.append(f"cross-validation of {model.title}")

    def change(first: float, second: float, explained: float | None, bounds: tuple[float, float] | None) -> Change:
        plain = second - first
        compensated = None if explained is None else plain - explained
        rates = (None if d is None or (years or 0) < SHORTEST_YEARS else d / (years or 1) for d in (plain, compensated))
        judged = plain if compensated is None else compensated
        verdict = None if bounds is None else not bounds[0] <= judged <= bounds[1]
        return Change(first, second, rounded(plain), rounded(compensated), *map(rounded, rates), bounds, verdict)  # type: ignore[call-arg,arg-type]

    regions: dict[str, dict[str, Change]] = {}
    for name, after in later["regions"].items():
        before = earlier["regions"].get(name, {})
        for key in _shared(before, after, catalog.followed(after)):
            # What the later scan would lose, brought back to the earlier volume, is what the breath explains.
            back = inflation_change(later, name, key, before["volume_ml"] / after["volume_ml"])
            explained = fitted[key].change if name == "both" and key in fitted else None if back is None else -back
            bounds = limits.get(key) if name == "both" else None
            regions.setdefault(name, {})[key] = change(before[key], after[key], explained, bounds)
    measures = dict(regions["both"])
    for section, declared in catalog.FOLLOWED_SECTIONS.items():
        before, after = earlier.get(section, {}), later.get(section, {})
        if before.get("wall_generation") != after.get("wall_generation"):
            before = {key: value for key, value in before.items() if key != "wall_to_lumen_ratio"}
        measures |= {k: change(before[k], after[k], None, limits.get(k)) for k in _shared(before, after, declared)}
    volume = measures["volume_ml"]
    return Comparison(
        True,
        [],
        *heading,
        rounded(100 * volume.change / volume.earlier),
        notes,
        f"{model.title} (both lungs: {', '.join(fitted)}), otherwise {SPONGE}" if model and fitted else SPONGE,
        "; ".join(sources),
        measures,
        regions,
    )


def _shared(before: Mapping[str, Any], after: Mapping[str, Any], declared: tuple[catalog.Measure, ...]) -> list[str]:
    return [item.key for item in declared if before.get(item.key) is not None and after.get(item.key) is not None]


def _years(earlier: Scores, later: Scores) -> float | None:
    if not all(dates := [scan["scan"]["study_date"] for scan in (earlier, later)]):
        return None
    first, second = map(datetime.fromisoformat, dates)
    return (second - first).days / DAYS_A_YEAR
