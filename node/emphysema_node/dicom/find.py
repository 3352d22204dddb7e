"""Finding the series under folders and in zips, whatever the files are called."""

import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from emphysema_node.dicom import limits
from emphysema_node.dicom.header import Header, Unreadable, read_header


@dataclass
class Found:
    """The headers of each series by its UID, and the files that belong to none, with the reason."""

    series: dict[str, list[Header]] = field(default_factory=lambda: defaultdict(list))
    strays: list[tuple[Path, str]] = field(default_factory=list)
    refused_zips: list[tuple[Path, str]] = field(default_factory=list)


def read_headers(files: Iterable[Path], found: Found) -> Found:
    for path in files:
        try:
            header = read_header(path)
        except Unreadable as error:
            found.strays.append((path, str(error)))
        else:
            found.series[header.series].append(header)
    return found


@contextmanager
def find_series(
    paths: Iterable[Path], watch: Callable[[list[Path]], Iterable[Path]] = lambda files: files
) -> Iterator[Found]:
    """Every series under the paths. Zips are unpacked, one level deep, into a private folder that lasts as long."""
    found = Found()
    seen: set[Path] = set()
    files = [file for path in paths for file in _walk(path, seen)]
    with tempfile.TemporaryDirectory(prefix="emphysema-node-") as scratch:
        read_headers(watch(files), found)
        archives = [path for path, _ in found.strays if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)]
        found.strays = [stray for stray in found.strays if stray[0] not in archives]
        for number, archive in enumerate(archives):
            try:
                read_headers(watch(_unpack(archive, Path(scratch, str(number)))), found)
            except Exception as error:  # noqa: BLE001  zipfile passes on whatever its decompressors raise
                found.refused_zips.append((archive, str(error)))
        yield found


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Cohorts are often folders of links, so links are followed, each folder once."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in seen:
        seen.add(path.resolve())
        for child in sorted(path.iterdir()):
            yield from _walk(child, seen)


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
        folder.mkdir()
        if claimed > shutil.disk_usage(folder).free:
            raise ValueError("the temporary folder has no room to unpack it; set TMPDIR")
        for number, member in enumerate(members):
            with zipped.open(member) as source, (folder / str(number)).open("wb") as target:
                shutil.copyfileobj(source, target)
    return [folder / str(number) for number in range(len(members))]
