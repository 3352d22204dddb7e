"""A fit's model file and its report."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from emphysema_node.cohort.fitting.statistics import Cell, Fit, Table
from emphysema_node.report.chart import draw
from emphysema_node.report.typesetting import typeset
from emphysema_node.report.wording import Grid

# The report lists this many rows for each reason; the file beside it lists all.
MOST_LISTED = 40


def grid_of(table: Table) -> Grid:
    header = list(dict.fromkeys(column for row in table.rows for column in row))
    return Grid(table.title, header, [[_shown(row.get(column)) for column in header] for row in table.rows])


def left_out_lines(left_out: Mapping[int, str]) -> list[str]:
    by_reason = defaultdict(list)
    for row in sorted(left_out):
        by_reason[left_out[row]].append(str(row))
    return [
        f"{len(rows)} left out, as {reason}: row {', '.join(rows[:MOST_LISTED])}{' …' if rows[MOST_LISTED:] else ''}"
        for reason, rows in by_reason.items()
    ]


def write_left_out(left_out: Mapping[int, str], out: Path) -> None:
    lines = (f"row {row}: {left_out[row]}\n" for row in sorted(left_out))
    out.with_suffix(".left-out.txt").write_text("".join(lines), encoding="utf-8")


def write_fit(fit: Fit, kind: str, left_out: Mapping[int, str], out: Path) -> Path:
    """Returns the report's path. Where there is no model, a file that is already at `out` stays as it is."""
    tables = [table for table in fit.tables if table.rows]
    if fit.model:
        validation = {t.title: [{k: _stored(v) for k, v in row.items()} for row in t.rows] for t in tables}
        text = fit.model.model_copy(update={"validation": validation}).model_dump_json(indent=1)
        out.write_text(text + "\n", encoding="utf-8")
    content = {
        "title": f"Fit of {kind}: {out.stem}",
        "lines": [
            f"{fit.cases} cases. Cross-validation has four folds, split by patient. "
            "The p values treat cases as independent.",
            *([] if fit.model else ["No model was written."]),
            *fit.notes,
            *left_out_lines(left_out),
        ],
        "tables": [grid_of(table) for table in tables],
        "figures": [draw(chart) for chart in fit.charts],
    }
    report = out.with_suffix(".report.pdf")
    report.write_bytes(typeset("fit", content))
    return report


def _stored(cell: Cell) -> Cell:
    return cell if cell is None or isinstance(cell, str) else float(cell) if math.isfinite(cell) else None


def _shown(cell: Cell) -> str:
    return "" if cell is None else str(cell) if isinstance(cell, str | int) else f"{cell:.4g}"
