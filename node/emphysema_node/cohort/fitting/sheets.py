"""Tables as spreadsheets save them and people type them. What could be read in two ways is an error."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
from dateutil import parser
from python_calamine import CalamineError, CalamineWorkbook

from emphysema_node.analysis.volume import Floats

MOST_TEXT_BYTES = 2 * 2**30
MOST_WORKBOOK_BYTES = 100 * 2**20
MOST_ROWS = 1_000_000
MOST_TITLE_ROWS = 30
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# Left to choose among all, the library takes a few accents for Korean. Only IDs and numbers matter here.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
SEPARATORS = ",;\t|"
MISSING = frozenset({"", "-", "--", "–", "—", ".", "?", "na", "n/a", "#n/a", "n.a.", "nan", "null", "missing", "nd"})
# 1,234 or 1.234 alone could be a thousand or one.
TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
EXCEL_DAY_ZERO = date(1899, 12, 30)


class BadTable(Exception):
    """The message names the file, and the row and column where there is one."""


def plain(name: str) -> str:
    """A column's name or a word, whatever its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold().replace("%", "percent"))


@dataclass(frozen=True)
class Sheet:
    """`cells` and `titles` are keyed by each column's plain name; `rows` are the numbers that a spreadsheet shows."""

    name: str
    titles: dict[str, str]
    cells: dict[str, list[str]]
    rows: list[int]
    # The decimal mark that goes with the separator, where one does.
    usual_mark: str

    def find(self, *names: str) -> str | None:
        return next((plain(name) for name in names if plain(name) in self.cells), None)

    def fault(self, column: str, index: int, problem: str) -> BadTable:
        value = self.cells[column][index][:40]
        return BadTable(f'{self.name}, row {self.rows[index]}, column "{self.titles[column]}": "{value}" {problem}.')

    def numbers(self, column: str) -> Floats:
        """NaN where a cell is empty."""
        texts = [_bare_number(cell) for cell in self.cells[column]]
        mark = self._decimal_mark(column, texts)
        group = "," if mark == "." else "."
        form = re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?(e[-+]?\d\d?)?")
        for index, text in enumerate(texts):
            if text and not form.fullmatch(text):
                raise self.fault(column, index, f'is not a number with "{mark}" as its decimal mark')
        return np.array([float(text.replace(group, "").replace(mark, ".")) if text else math.nan for text in texts])

    def _decimal_mark(self, column: str, texts: list[str]) -> str:
        marked = [(index, text) for index, text in enumerate(texts) if "." in text or "," in text]
        for _, text in marked:
            if not TWO_WAYS.fullmatch(text):
                last = max(".,", key=text.rfind)
                return last if text.count(last) == 1 else "," if last == "." else "."
        if marked and not (self.usual_mark and self.usual_mark in marked[0][1]):
            raise self.fault(
                column, marked[0][0], "may have a decimal mark or a thousands mark. Save it without either"
            )
        return self.usual_mark or "."

    def dates(self, column: str) -> list[date | None]:
        """Day and month are told apart by any one cell of the column that allows only one order."""
        cells = self.cells[column]
        readings = [_dates(cell) if cell.casefold() not in MISSING else (None, None) for cell in cells]
        for index, cell in enumerate(cells):
            if cell.casefold() not in MISSING and not any(readings[index]):
                raise self.fault(column, index, "is not a date")
        orders = [order for order in (0, 1) if all(pair[order] or not any(pair) for pair in readings)]
        doubtful = [index for index, (day_first, month_first) in enumerate(readings) if day_first != month_first]
        if len(orders) != 1 and doubtful:
            raise self.fault(column, doubtful[0], "does not say which is day and which month. Write it as YYYY-MM-DD")
        return [pair[orders[0]] for pair in readings]


def read_sheet(path: Path, keys: Iterable[str], wanted: Callable[[str], bool] = lambda column: True) -> Sheet:
    """The header is the first row that names one of `keys`. Only `wanted` columns are kept. Raises `BadTable`."""
    keys = list(keys)
    known = {plain(key) for key in keys}
    try:
        for rows, usual_mark in _readings(path):
            numbered = enumerate(rows, start=1)
            for _, header in islice(numbered, MOST_TITLE_ROWS):
                if known.intersection(map(plain, header)):
                    return _sheet(path.name, header, numbered, usual_mark, wanted)
    except (csv.Error, CalamineError) as error:
        raise BadTable(f"{path.name} cannot be read as a table: {error}") from None
    raise BadTable(f"{path.name} has no header with any of these columns: {', '.join(keys)}.")


def _readings(path: Path) -> Iterator[tuple[Iterable[list[str]], str]]:
    """Each sheet of a workbook, or a text split by each separator."""
    workbook = path.suffix.lower() in WORKBOOKS
    if path.stat().st_size > (most := MOST_WORKBOOK_BYTES if workbook else MOST_TEXT_BYTES):
        raise BadTable(f"{path.name} is larger than {most >> 20} MiB.")
    if workbook:
        book = CalamineWorkbook.from_path(path)
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield ([_typed(cell) for cell in row] for row in cells), "."
        return
    text = str(charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=1).best() or "").removeprefix(
        "\ufeff"
    )
    for separator in SEPARATORS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=False)
        yield rows, {",": ".", ";": ","}.get(separator, "")


def _sheet(
    name: str, header: list[str], rows: Iterator[tuple[int, list[str]]], usual_mark: str, wanted: Callable[[str], bool]
) -> Sheet:
    places: dict[str, int] = {}
    for place, title in enumerate(header):
        if (column := plain(title)) and wanted(column) and places.setdefault(column, place) != place:
            raise BadTable(f'{name} has two columns called "{title.strip()}".')
    sheet = Sheet(name, {c: header[p].strip() for c, p in places.items()}, {c: [] for c in places}, [], usual_mark)
    for number, row in rows:
        if not any(map(str.strip, row)) or row == header:
            continue
        if any(map(str.strip, row[len(header) :])):
            raise BadTable(f"{name}, row {number}, has more cells than the header. Is a decimal comma left unquoted?")
        if len(sheet.rows) == MOST_ROWS:
            raise BadTable(f"{name} has more than {MOST_ROWS:,} rows.")
        sheet.rows.append(number)
        for column, place in places.items():
            # An apostrophe is how a cell is kept from becoming a formula.
            sheet.cells[column].append(row[place].strip().removeprefix("'") if place < len(row) else "")
    return sheet


def _typed(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _bare_number(cell: str) -> str:
    text = re.sub(r"[\s'’]|%$", "", unicodedata.normalize("NFKC", cell).casefold().replace("−", "-"))
    return "" if text in MISSING else text


@cache
def _dates(text: str) -> Sequence[date | None]:
    """The date if the day comes first, and if the month does."""
    text = re.sub(r"^(\d{8})[.,]0+$", r"\1", text)  # pandas saves a column with gaps as floats
    if re.fullmatch(r"[2-7]\d{4}(\.\d+)?", text):
        return [EXCEL_DAY_ZERO + timedelta(int(float(text)))] * 2
    try:
        # Two defaults show up a date that lacks a part.
        first, second = (
            parser.parse(text, default=datetime(year, year % 9 + 1, year % 9 + 1)).date() for year in (1900, 1901)
        )
    except ValueError, OverflowError:
        return None, None
    if first != second:
        return None, None
    if not (parts := re.match(r"(\d\d?)([./-])(\d\d?)[./-]", text)):
        return first, first
    leading, following = int(parts[1]), int(parts[3])
    day_first = parser.parse(text, dayfirst=True).date()
    # Dots are used only where the day comes first.
    return day_first if following <= 12 else None, first if leading <= 12 and parts[2] != "." else None
