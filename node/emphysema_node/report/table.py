"""scores.csv: one row for each series."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TextIO

Cell = str | float | None
Row = dict[str, Cell]

LEADING = ("series_instance_uid", "status", "reason", "patient_id", "study_instance_uid", "series_description")
# Sections of scores.json whose name adds nothing to a column's.
UNNAMED = ("regions", "both", "scan", "method")
LEFT_OUT = ("format", "notice", "name", "histograms")
# Excel and LibreOffice run a text that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def scored_row(scores: Mapping[str, Any]) -> Row:
    return {"status": "scored", **dict(_flat(scores, ""))}


def write_table(rows: Sequence[Row], file: TextIO) -> None:
    """Open the file as utf-8-sig, which is how Excel knows UTF-8."""
    writer = csv.DictWriter(file, list(dict.fromkeys([*LEADING, *(column for row in rows for column in row)])))
    writer.writeheader()
    for row in rows:
        writer.writerow({column: _as_text(cell) for column, cell in row.items()})


def _flat(section: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Cell]]:
    for key, value in section.items():
        if key in LEFT_OUT:
            continue
        if isinstance(value, Mapping):
            yield from _flat(value, prefix if key in UNNAMED else f"{prefix}{key}_")
        elif isinstance(value, list):
            yield prefix + key, "; ".join(dict.fromkeys(v["code"] if key == "warnings" else str(v) for v in value))
        else:
            yield prefix + key, value


def _as_text(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
