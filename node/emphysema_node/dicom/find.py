"""Finding the series under folders and in zips, whatever the files are called."""

import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from emphysema_node.dicom import limits
from emphysema_node.dicom.header import Header, Unreadable, read_header

# For each file, its series' UID, or why it has none.
Sorter = Callable[[list[Path]], Iterable[str | Unreadable]]


@dataclass(frozen=True)
class Found:
    """The files of each series by its UID; and the files and zips that gave none, with the reason."""

    series: dict[str, list[Path]]
    strays: dict[Path, str]
    refused_zips: dict[Path, str]


def series_of(files: Iterable[Path]) -> list[str | Unreadable]:
    return [found if isinstance(found, Unreadable) else found.series for found in map(_header_or_reason, files)]


def readable_headers(files: Iterable[Path]) -> list[Header]:
    return [found for found in map(_header_or_reason, files) if isinstance(found, Header)]


def list_files(paths: Iterable[Path]) -> list[Path]:
    """Cohorts are often folders of links, so links are followed, each folder once."""
    files, waiting, seen = [], list(paths)[::-1], set()
    while waiting:
        path = waiting.pop()
        if path.is_file():
            files.append(path)
        elif path.is_dir() and path.resolve() not in seen:
            seen.add(path.resolve())
            waiting += sorted(path.iterdir(), reverse=True)
    return files


@contextmanager
def find_series(files: list[Path], sorter: Sorter = series_of) -> Iterator[Found]:
    """Zips are unpacked, one level deep, into a private folder that lasts as long as the context."""
    found = Found(defaultdict(list), {}, {})

    def sort(batch: list[Path]) -> None:
        for path, series in zip(batch, sorter(batch), strict=True):
            if isinstance(series, Unreadable):
                found.strays[path] = str(series)
            else:
                found.series[series].append(path)

    with tempfile.TemporaryDirectory(prefix="emphysema-node-") as scratch:
        sort(files)
        for archive in [path for path in found.strays if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)]:
            del found.strays[archive]
            try:
                members = _unpack(archive, Path(tempfile.mkdtemp(dir=scratch)))
            except Exception as error:  # noqa: BLE001  zipfile passes on whatever its decompressors raise
                found.refused_zips[archive] = str(error)
            else:
                sort(members)
        yield found


def _header_or_reason(path: Path) -> Header | Unreadable:
    try:
        return read_header(path)
    except Unreadable as reason:
        return reason.with_traceback(None)


def _unpack(archive: Path, folder: Path) -> list[Path]:
    """Members are given numbers, so no name in the zip becomes a path."""
    with zipfile.ZipFile(archive) as zipped:
        members = [member for member in zipped.infolist() if not member.is_dir()]
        claimed = sum(member.file_size for member in members)
        if len(members) > limits.MOST_ZIP_MEMBERS:
            raise ValueError(f"it holds {len(members):,} files; the limit is {limits.MOST_ZIP_MEMBERS:,}")
        allowed = min(limits.MOST_ZIP_BYTES, max(limits.MOST_ZIP_RATIO * archive.stat().st_size, 2**30))
        if claimed > allowed:
            raise ValueError(f"it unpacks to {claimed / 2**30:.1f} GiB; the limit for it is {allowed / 2**30:.1f} GiB")
        if claimed > shutil.disk_usage(folder).free:
            raise ValueError("the temporary folder has no room to unpack it; set TMPDIR")
        for number, member in enumerate(members):
            with zipped.open(member) as source, (folder / str(number)).open("wb") as target:
                shutil.copyfileobj(source, target)
    return [folder / str(number) for number in range(len(members))]
