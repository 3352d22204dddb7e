"""Scoring the series under some folders: `analyze`."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product, starmap
from pathlib import Path
from typing import Protocol

from emphysema_node import __version__
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.verdicts import NotScored, Refused
from emphysema_node.cohort.knowledge import Knowledge
from emphysema_node.dicom.find import find_series, list_files, readable_headers, series_of
from emphysema_node.dicom.header import Unreadable, is_uid
from emphysema_node.dicom.identity import FILES, PDF_FILE, SCORES_FILE
from emphysema_node.faults import fault_of
from emphysema_node.report.outputs import MASKS, MaskFormat, Outputs, mask_file
from emphysema_node.report.table import TABLE_FILE, Row, scored_row, write_table
from emphysema_node.workers import WorkerFailed, Workers, default_workers, usable_bytes

# One line for each finished series, from which a run resumes and the table is rebuilt.
LEDGER_FILE = ".finished.jsonl"
# Starting worker processes takes about as long as reading this many headers.
MANY_FILES = 1500
CHUNK_FILES = 200
# A series with fewer bytes than this is a localizer or a report, not worth a worker process.
SMALL_SERIES_BYTES = 3 * 2**20
TIMEOUT_SECONDS = 1800
MASK_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".seg.dcm", ".dcm")


class Watcher(Protocol):
    def stage(self, name: str, total: int) -> None: ...

    def advance(self, count: int) -> None: ...

    def finished(self, row: Row) -> None: ...

    def notice(self, text: str) -> None: ...


@dataclass(frozen=True)
class Run:
    """`lung_masks` is one corrected mask, or a folder of them named by SeriesInstanceUID."""

    out: Path
    method: Method
    outputs: Outputs
    knowledge: Knowledge
    lung_masks: Path | None = None


@dataclass(frozen=True)
class Task:
    series_uid: str
    files: list[Path]
    run: Run

    @cached_property
    def key(self) -> str:
        """Changes when the files, the settings or our version do."""
        inputs = [*self.files, *filter(None, [self.lung_mask])]
        files = [(str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in inputs]
        choices = self.run.method, self.run.outputs, self.run.knowledge.digest
        return hashlib.sha256(repr((__version__, choices, files)).encode()).hexdigest()

    @cached_property
    def lung_mask(self) -> Path | None:
        masks = self.run.lung_masks
        if masks is None or masks.is_file():
            return masks
        return next(filter(Path.is_file, (masks / (self.series_uid + end) for end in MASK_ENDINGS)), None)

    @property
    def folder(self) -> Path | None:
        return self.run.out / self.series_uid if is_uid(self.series_uid) else None


class Batch:
    def __init__(self, run: Run, watcher: Watcher, worker_count: int | None = None) -> None:
        self._run, self._out, self._watcher = run, run.out, watcher
        self._count = worker_count or default_workers()
        self._cleanup = ExitStack()

    def run(self, paths: list[Path]) -> list[Row]:
        """The rows of the series under these paths. The table also keeps those of earlier runs into the same folder."""
        self._out.mkdir(parents=True, exist_ok=True)
        ledger = self._read_ledger()
        results = {self._out / uid for uid in ledger}
        files = [path for path in list_files(paths) if path.parent not in results and path != self._run.lung_masks]
        with self._cleanup:
            found = self._cleanup.enter_context(find_series(files, self._sort))
            self._cleanup.callback(self._write_table, ledger)
            self._report_strays(found.strays)
            rows: list[Row] = [
                {"status": "refused", "reason": f"The zip {path.name} was not read: {reason}."}
                for path, reason in found.refused_zips.items()
            ]
            for row in rows:
                self._watcher.finished(row)
                ledger[str(row["reason"])] = ("", row)
            tasks = [Task(uid, files, self._run) for uid, files in found.series.items()]
            waiting = [task for task in tasks if not _is_finished(task, ledger)]
            if len(waiting) < len(tasks):
                self._watcher.notice(f"{len(tasks) - len(waiting)} series are finished already, from an earlier run.")
            self._watcher.stage("Scoring", len(waiting))
            for task, row in self._score(waiting):
                ledger[task.series_uid] = (task.key, row)
                with (self._out / LEDGER_FILE).open("a", encoding="utf-8") as file:
                    file.write("\n" + json.dumps([task.series_uid, task.key, row]))
                self._watcher.finished(row)
                self._watcher.advance(1)
        return rows + [ledger[task.series_uid][1] for task in tasks]

    @cached_property
    def _pool(self) -> tuple[ThreadPoolExecutor, Workers]:
        threads = ThreadPoolExecutor(self._count)
        workers = Workers(self._count, timeout_seconds=TIMEOUT_SECONDS, most_bytes=usable_bytes(), warm=False)
        self._cleanup.callback(threads.shutdown, cancel_futures=True)
        self._cleanup.callback(workers.stop)
        return threads, workers

    def _sort(self, files: list[Path]) -> Iterator[str | Unreadable]:
        self._watcher.stage("Reading headers", len(files))
        chunks = [files[start : start + CHUNK_FILES] for start in range(0, len(files), CHUNK_FILES)]
        sorted_chunks: Iterator[list[str | Unreadable]] = map(series_of, chunks)
        if len(files) > MANY_FILES:
            threads, workers = self._pool
            sorted_chunks = threads.map(lambda chunk: workers.run(series_of, chunk), chunks)
        for chunk in sorted_chunks:
            self._watcher.advance(len(chunk))
            yield from chunk

    def _score(self, tasks: list[Task]) -> Iterator[tuple[Task, Row]]:
        large = [task for task in tasks if sum(path.stat().st_size for path in task.files) > SMALL_SERIES_BYTES]
        if len(large) <= 1:
            yield from ((task, _guarded(task, score_series)) for task in tasks)
            return
        threads, workers = self._pool
        futures = {threads.submit(_guarded, t, lambda task: workers.run(score_series, task)): t for t in tasks}
        yield from ((futures[future], future.result()) for future in as_completed(futures))

    def _report_strays(self, strays: dict[Path, str]) -> None:
        for reason in dict.fromkeys(strays.values()):
            first, *others = (path for path, why in strays.items() if why == reason)
            self._watcher.notice(f"Ignored {first.name}{f' and {len(others)} more' if others else ''}: {reason}.")

    def _read_ledger(self) -> dict[str, tuple[str, Row]]:
        ledger = {}
        with suppress(FileNotFoundError):
            for line in (self._out / LEDGER_FILE).read_text(encoding="utf-8").splitlines():
                with suppress(ValueError):  # a run was killed in the middle of this line
                    uid, key, row = json.loads(line)
                    ledger[uid] = (key, row)
        return ledger

    def _write_table(self, ledger: dict[str, tuple[str, Row]]) -> None:
        partial = self._out / f".{TABLE_FILE}"
        with partial.open("w", encoding="utf-8-sig", newline="") as file:
            write_table([ledger[uid][1] for uid in sorted(ledger)], file)
        partial.replace(self._out / TABLE_FILE)


def score_series(task: Task) -> Row:
    """The series' folder gets all of its files or none: those of an earlier run do not outlive a refusal."""
    from emphysema_node.pipeline import Order, process

    headers = readable_headers(task.files)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=task.run.out) as scratch:
        try:
            result = process(headers, Order(task.run.method, task.run.knowledge, lung_mask=task.lung_mask))
            result.write(Path(scratch), task.run.outputs)
            row = scored_row(result.scores)
        except NotScored as verdict:
            row = {
                "status": "refused" if isinstance(verdict, Refused) else "skipped",
                "reason": verdict.message,
                "series_instance_uid": task.series_uid,
                "patient_id": headers[0].patient_id,
                "study_instance_uid": headers[0].study,
                "series_description": headers[0].description,
            }
        _clear(task.folder)
        if task.folder and row["status"] == "scored":
            task.folder.mkdir(exist_ok=True)
            # scores.json comes last, and so marks the folder as whole.
            for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == SCORES_FILE):
                shutil.move(path, task.folder / path.name)
    return row


def _guarded(task: Task, score: Callable[[Task], Row]) -> Row:
    """No series can stop the others. An `OSError`, such as a full disk, stops the run."""
    try:
        return score(task)
    except OSError:
        raise
    except Exception as error:  # noqa: BLE001
        what = error if isinstance(error, WorkerFailed) else f"failed ({fault_of(error)})"
        _clear(task.folder)
        return {"status": "failed", "reason": f"The analysis {what}.", "series_instance_uid": task.series_uid}


def _clear(folder: Path | None) -> None:
    """Only our own files: the folder may hold the user's too."""
    if folder and folder.is_dir():
        for name in (SCORES_FILE, PDF_FILE, *FILES.values(), *starmap(mask_file, product(MASKS, MaskFormat))):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def _is_finished(task: Task, ledger: dict[str, tuple[str, Row]]) -> bool:
    key, row = ledger.get(task.series_uid, ("", {}))
    if key != task.key or row["status"] == "failed":
        return False
    return row["status"] != "scored" or (task.run.out / task.series_uid / SCORES_FILE).exists()
