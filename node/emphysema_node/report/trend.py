"""A patient's scores over time."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from emphysema_node.report.chart import BLUE, GREY, Chart, Series, draw
from emphysema_node.report.wording import INDEX, PERC15, day


def trend_figures(change: Mapping[str, Any] | None) -> list[str]:
    """From the `change` section of scores.json."""
    if not change or not (points := change["trend"]):
        return []
    days = [datetime.fromisoformat(point["study_date"]).toordinal() for point in points]
    # Dates are labelled from the latest back, as far apart as their text needs.
    ticks = [(days[-1], day(points[-1]["study_date"])[:7])]
    for at, point in zip(days[::-1], points[::-1], strict=True):
        if ticks[-1][0] - at > (days[-1] - days[0]) / 6:
            ticks.append((at, day(point["study_date"])[:7]))
    figures = []
    for measure in (INDEX, PERC15):
        measured, compensated = ([point[kind + measure.key] for point in points] for kind in ("", "compensated_"))
        lines = (
            Series(days, measured, GREY, "Measured", "marked"),
            Series(days, compensated, BLUE, "At this scan's volume", "marked"),
        )
        figures.append(draw(Chart(measure.title, "Study date", measure.unit.symbol, lines, x_ticks=tuple(ticks))))
    return figures
