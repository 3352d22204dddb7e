"""scores.csv: one row for each series."""

import csv
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

Cell = str | float | None
Row = dict[str, Cell]

TABLE_FILE = "scores.csv"
LEADING = ("series_instance_uid", "status", "reason", "patient_id", "study_instance_uid", "series_description")
# Sections of scores.json whose name adds nothing to a column's.
UNNAMED = ("regions", "both", "scan", "method")
LEFT_OUT = ("format", "notice", "name", "histograms", "change", "estimates")
# Excel and LibreOffice run a text that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def scored_row(scores: Mapping[str, Any]) -> Row:
    estimates = {
        column_of(each["region"], f"estimate_{each['model']}_{each['name']}"): each["value"]
        for each in scores.get("estimates", [])
    }
    return {"status": "scored", **columns(scores), **estimates}


def columns(scores: Mapping[str, Any]) -> Row:
    return dict(_flat(scores, ""))


def column_of(region: str, key: str) -> str:
    return key if region in UNNAMED else f"{region}_{key}"


def write_table(rows: Iterable[Row], file: TextIO) -> None:
    """Open the file as utf-8-sig, which is how Excel knows UTF-8."""
    names = dict.fromkeys(LEADING)
    # The header is known only after the last row, so rows wait on disk. Each adds its columns after the earlier ones'.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as waiting:
        for row in rows:
            names |= dict.fromkeys(row)
            csv.writer(waiting).writerow(_as_text(row.get(name)) for name in names)
        waiting.seek(0)
        writer = csv.writer(file)
        writer.writerow(map(_as_text, names))
        writer.writerows(cells + [""] * (len(names) - len(cells)) for cells in csv.reader(waiting))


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
