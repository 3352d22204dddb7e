"""What the scores say, in words and tables. The PDF, the summary image, the SR and the web page all use these."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.measures.catalog import Measure
from emphysema_node.analysis.method import THIN_THRESHOLD_HU
from emphysema_node.report.scores import Scores

# Below this, naming a region as the worst would be naming noise.
NOTABLE_PERCENT = 0.5
INDEX, PERC15 = catalog.EMPHYSEMA_INDEX, catalog.percentile(15)
VERDICTS = {True: "beyond", False: "within", None: ""}


@dataclass(frozen=True)
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class ChangeText:
    lines: list[str]
    tables: list[Grid]


@dataclass(frozen=True)
class Summary:
    """`warnings` limit the scores; `notes` say why a lesser value is missing."""

    index: str
    index_caption: str
    figures: list[tuple[str, str]]
    warnings: list[str]
    notes: list[str]
    sentence: str
    regions: Grid
    details: list[Grid]
    change: ChangeText | None
    estimates: Grid | None


def summarize(scores: Scores) -> Summary:
    regions, method = scores["regions"], scores["method"]
    both, threshold_hu = regions["both"], scores["threshold_hu"]
    normalized = "noise-normalized" if method["normalize_noise"] else "as scanned"
    percentile = catalog.percentile(method["percentiles"][0])
    figures = [(catalog.region_title(side), with_unit(INDEX, regions[side][INDEX.key])) for side in ("right", "left")]
    figures.append(("As scanned", with_unit(INDEX, both["as_scanned"][INDEX.key])))
    figures += [(m.title, with_unit(m, both[m.key])) for m in (percentile, catalog.MEAN_DENSITY, catalog.VOLUME)]
    change = describe_change(scores["change"]) if scores.get("change") else None
    return Summary(
        with_unit(INDEX, both[INDEX.key]),
        f"of the lung volume lies below {threshold_hu}\u00a0HU, {normalized}",
        figures,
        [each["message"] for each in scores["warnings"] if not each["code"].endswith("_unmeasured")],
        [each["message"] for each in scores["warnings"] if each["code"].endswith("_unmeasured")],
        " ".join([_sentence(scores, normalized, percentile), *(change.lines[:1] if change else [])]),
        _regions(scores, percentile),
        [_section(title, declared, scores.get(key, {})) for key, (title, declared) in catalog.SHOWN_SECTIONS.items()],
        change,
        describe_estimates(scores["estimates"]) if scores.get("estimates") else None,
    )


def number(measure: Measure, value: float | None, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign}z.{measure.precision}f}"


def with_unit(measure: Measure, value: float | None) -> str:
    symbol = measure.unit.symbol if value is not None else ""
    return f"{number(measure, value)}{'' if symbol in ('', '%') else ' '}{symbol}"


def person(name: str) -> str:
    """A name has up to three spellings: alphabetic, ideographic and phonetic."""
    return " / ".join(filter(None, (" ".join(each.replace("^", " ").split()) for each in name.split("=")))) or "No name"


def day(text: str) -> str:
    return f"{text[:4]}-{text[4:6]}-{text[6:]}" if text else "an unknown date"


def _sentence(scores: Scores, normalized: str, percentile: Measure) -> str:
    regions, threshold_hu = scores["regions"], scores["threshold_hu"]
    index = {name: region[INDEX.key] for name, region in regions.items() if region[INDEX.key] is not None}
    sides = ", ".join(f"{side} {with_unit(INDEX, index[side])}" for side in ("right", "left") if side in index)
    parts = catalog.LOBES if index.keys() >= set(catalog.LOBES) else [name for name in index if name.endswith("third")]
    worst = max(parts, key=index.__getitem__)
    where = f", most in the {catalog.region_title(worst).lower()} ({with_unit(INDEX, index[worst])})"
    limited = [catalog.WARNING_TITLES[w["code"]] for w in scores["warnings"] if w["code"] in catalog.WARNING_TITLES]
    return " ".join(
        [
            f"On quantitative CT ({normalized}), {with_unit(INDEX, index['both'])} of the lung volume lies below "
            f"{threshold_hu} HU ({sides}){where if index[worst] >= NOTABLE_PERCENT else ''}.",
            f"{percentile.title} is {with_unit(percentile, regions['both'][percentile.key])} and the lung volume "
            f"{regions['both']['volume_ml'] / 1000:.2f} L.",
            *([f"Cut-offs for {THIN_THRESHOLD_HU} HU do not apply."] if threshold_hu != THIN_THRESHOLD_HU else []),
            *([f"Limited by: {', '.join(limited)}."] if limited else []),
        ]
    )


def _regions(scores: Scores, percentile: Measure) -> Grid:
    shown = [INDEX, *map(catalog.laa, scores["method"]["thresholds_hu"][:3]), percentile, catalog.MEAN_DENSITY]
    shown += [catalog.VOLUME, catalog.MASS, catalog.ADAPTIVE_SHARE, catalog.FRACTAL[3][0]]
    rows = [
        [catalog.region_title(name), *(number(measure, region[measure.key]) for measure in shown)]
        for name, region in scores["regions"].items()
        if region["volume_ml"] is not None
    ]
    return Grid(f"Scores, with the index at {scores['threshold_hu']} HU", ["Region", *(m.heading for m in shown)], rows)


def _section(title: str, declared: tuple[Measure, ...], values: Mapping[str, Any]) -> Grid:
    return Grid("", [title, ""], [[item.label, with_unit(item, values.get(item.key))] for item in declared])


def describe_change(change: Mapping[str, Any]) -> ChangeText:
    """The first line stands alone."""
    since = f"the scan of {day(change['earlier_study_date'])}"
    passed = [
        f"Not compared with {day(o['study_date'])}: {' '.join(o['reasons'])}" for o in change.get("not_compared", [])
    ]
    if not change["comparable"]:
        return ChangeText([f"No change is given against {since}. {' '.join(change['reasons'])}", *passed], [])
    measures, index = change["measures"], change["measures"][INDEX.key]
    verdict = index["beyond_limits"]
    lines = [
        f"Since {since}, the index changed by {number(INDEX, index['change'], '+')} points, or "
        f"{number(INDEX, index['compensated_change'], '+')} at equal lung volume"
        f"{'' if verdict is None else f', which is {VERDICTS[verdict]} the limits of agreement'}; "
        f"the volume changed by {change['volume_change_percent']:+z.0f}%.",
        f"Compensation for lung volume is by {change['compensation']}.",
        f"Limits of agreement come from {change['limits_source']}. Only a change beyond them is called real."
        if change["limits_source"]
        else "No limits of agreement are fitted or configured, so no change is called real or not.",
        *change["cautions"],
        *passed,
    ]
    fields = ("change", "compensated_change", "change_per_year", "compensated_change_per_year")
    titles = ["Earlier", "Later", "Change", "At equal volume", "A year", "A year, at equal volume"]

    def row(name: str, measure: Measure, found: Mapping[str, Any]) -> list[str]:
        levels = (number(measure, found[end]) for end in ("earlier", "later"))
        return [name, *levels, *(number(measure, found[field], "+") for field in fields)]

    whole = []
    for key, found in measures.items():
        measure = catalog.by_key(key)
        limits = " to ".join(number(measure, end, "+") for end in found["limits"] or ())
        whole.append([*row(measure.heading, measure, found), f"{VERDICTS[found['beyond_limits']]} {limits}".strip()])
    tables = [Grid("Both lungs", ["Measure", *titles, "Limits"], whole)]
    for measure in map(catalog.by_key, change["regions"]["both"]):
        rows = [
            row(catalog.region_title(name), measure, region[measure.key])
            for name, region in change["regions"].items()
            if name != "both" and measure.key in region
        ]
        tables.append(Grid(measure.heading, ["Region", *titles], rows))
    return ChangeText(lines, tables)


def describe_estimates(estimates: list[dict[str, Any]]) -> Grid:
    def shown(value: float | str | None) -> str:
        return "withheld" if value is None else value if isinstance(value, str) else f"{value:.3g}"

    rows = [[e["name"], catalog.region_title(e["region"]), shown(e["value"]), e["model"], e["note"]] for e in estimates]
    return Grid("This site's estimates, which are not measurements", ["", "Region", "Estimate", "Model", "Note"], rows)
