"""Joining a site's table with scores.csv, and keeping account of every row that is left out."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from emphysema_node.analysis.volume import Floats, Indices, Mask
from emphysema_node.cohort.fitting.sheets import BadTable, Sheet, plain, read_sheet
from emphysema_node.cohort.patients import is_placeholder
from emphysema_node.report.table import TABLE_FILE

# The columns that name a scan, most exact first, each with the other names that it goes by.
KEYS = {
    "series_instance_uid": ("series_uid",),
    "study_instance_uid": ("study_uid",),
    "accession_number": ("accession", "accession_no"),
    "patient_id": ("patient", "id", "mrn", "subject", "subject_id", "pat_id"),
}
PAIR_KEYS = ("earlier_series_instance_uid", "later_series_instance_uid")
DATES = ("date", "study_date", "scan_date", "ct_date", "test_date", "pft_date", "visit_date", "datum")
# A test belongs to the nearest scan within this time, and two scans this close count as a repeat.
NEAR_DAYS = 180
ABOUT_THE_SCAN = ("status", "study_date", "study_time", "patient_issuer", "threshold_hu", "normalize_noise")
YES = ("true", "1", "wahr", "vrai", "verdadero", "vero", "waar", "yes")


@dataclass
class Cohort:
    """`table` is the site's own, and may be `scores` itself. `left_out` gives the reason for each of its rows."""

    table: Sheet
    scores: Sheet
    left_out: dict[int, str] = field(default_factory=dict)

    def leave_out(self, indices: Indices | list[int], reason: str) -> None:
        for index in indices:
            self.left_out.setdefault(self.table.rows[index], reason)

    def column(self, name: str, *, required: bool = True) -> Floats:
        """A column of scores.csv, for all of its rows."""
        if found := self.scores.find(name):
            return self.scores.numbers(found)
        if required:
            hint = " Give scores.csv from `analyze` with --scores." if self.scores is self.table else ""
            raise BadTable(f'{self.scores.name} has no column "{name}".{hint}')
        return np.full(len(self.scores.rows), np.nan)

    def texts(self, name: str) -> list[str]:
        found = self.scores.find(name, *KEYS.get(name, ()))
        return self.scores.cells[found] if found else [""] * len(self.scores.rows)

    @cached_property
    def patients(self) -> Indices:
        """For each scan, a number that it shares with the same patient's other scans."""
        numbers: dict[object, int] = {}
        pairs = enumerate(zip(self.texts("patient_id"), self.texts("patient_issuer"), strict=True))
        names = [
            index if not name.isdigit() and is_placeholder(name) else (name, issuer) for index, (name, issuer) in pairs
        ]
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)

    @cached_property
    def days(self) -> list[date | None]:
        found = self.scores.find("study_date", *DATES)
        return self.scores.dates(found) if found else [None] * len(self.scores.rows)

    @cached_property
    def _methods(self) -> list[tuple[int, bool] | None]:
        """Each scan's threshold and whether it was normalized; None if it was not scored."""
        thresholds = np.nan_to_num(self.column("threshold_hu", required=False), nan=-950)
        rows = zip(self.texts("status"), thresholds, self.texts("normalize_noise"), strict=True)
        return [
            (int(hu), plain(on) in ("", *YES)) if plain(status) in ("", "scored") else None for status, hu, on in rows
        ]

    def of_one_method(self, indices: Indices, *scans: Indices) -> tuple[Mask, tuple[int, bool]]:
        """Which cases were scored by the commonest method, and that method. Scores by two do not mix."""
        methods = [{self._methods[scan] for scan in case} for case in zip(*scans, strict=True)]
        counts = Counter(method for case in methods for method in case if method)
        usual = counts.most_common(1)[0][0] if counts else (-950, True)
        self.leave_out(indices[np.array([None in case for case in methods], bool)], "its series was not scored")
        keep = np.array([case == {usual} for case in methods], bool)
        self.leave_out(indices[~keep], f"scored with other settings than most, which have {usual[0]} HU")
        return keep, usual

    def join(self, named_by: str | None = None) -> tuple[Indices, Indices]:
        """The table's rows that name one scored scan, and those scans. `named_by` is a column of series UIDs."""
        if self.table is self.scores and not named_by:
            return np.arange(len(self.table.rows)), np.arange(len(self.table.rows))
        named = {key: self.table.find(key, *others) for key, others in KEYS.items() if any(self.texts(key))}
        key = "series_instance_uid" if named_by else next((key for key, column in named.items() if column), None)
        if key is None:
            raise BadTable(f"{self.table.name} and {self.scores.name} share none of the columns {', '.join(KEYS)}.")
        exact, loose = defaultdict(list), defaultdict(list)
        for scan, name in enumerate(self.texts(key)):
            if name and self._methods[scan]:
                exact[name].append(scan)
                loose[_loosely(name)].append(scan)
        dated = self.table.find(*DATES) if key == "patient_id" and any(self.days) else None
        days = self.table.dates(dated) if dated else [None] * len(self.table.rows)
        pairs = []
        for index, name in enumerate(self.table.cells[named_by or named[key] or ""]):
            scans = exact.get(name) or loose.get(_loosely(name), [])
            if len({self.patients[scan] for scan in scans}) > 1:
                self.leave_out([index], f"its {key} fits more than one patient")
            elif not scans:
                self.leave_out([index], f"no scored series has its {key}")
            elif len(near := self._nearest(scans, days[index])) == 1:
                pairs.append((index, near[0]))
            elif near:
                self.leave_out([index], "several scored series fit; add a date or a series_instance_uid column")
            else:
                self.leave_out([index], f"no scan lies within {NEAR_DAYS} days of its date")
        indices, scans_of = np.array(pairs, np.intp).reshape(-1, 2).T
        return indices, scans_of

    def _nearest(self, scans: list[int], day: date | None) -> list[int]:
        if day is None:
            return scans
        gaps = {scan: abs((taken - day).days) for scan in scans if (taken := self.days[scan])}
        least = min([NEAR_DAYS, *gaps.values()])
        return [scan for scan, gap in gaps.items() if gap == least]


def read_cohort(table: Path, scores: Path | None, needed: list[str]) -> Cohort:
    """`needed` are the columns of scores.csv that the fit may use; it has hundreds. Raises `BadTable`."""
    keys = [name for key, others in KEYS.items() for name in (key, *others)]
    own = read_sheet(table, [*keys, *PAIR_KEYS])
    beside = table.with_name(TABLE_FILE)
    if scores is None and not any(map(own.find, needed)) and beside.is_file():
        scores = beside
    if scores is None:
        return Cohort(own, own)
    kept = {plain(name) for name in (*keys, *ABOUT_THE_SCAN, *needed)}
    return Cohort(own, read_sheet(scores, keys, kept.__contains__))


def _loosely(name: str) -> str:
    """A spreadsheet drops leading zeros, pandas adds a decimal, and people do not mind letter case."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", name.casefold())
