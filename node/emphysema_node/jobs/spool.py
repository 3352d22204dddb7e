"""The data folder: images as received, and results. Only checked UIDs and our own digests become names in it."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from emphysema_node.config import Node
from emphysema_node.dicom.header import is_uid

# Unless the settings say otherwise, this much of the disk stays free for results and the database.
RESERVE_SHARE = 0.1
MOST_RESERVE_BYTES = 2 * 2**30


class Spool:
    def __init__(self, node: Node) -> None:
        self.root = node.data_dir
        self.images, self.results, self.trash = (self.root / name for name in ("spool", "results", "trash"))
        # Everything that this process and its workers create is for its own user alone.
        os.umask(0o077)
        for folder in (self.images, self.results, self.trash):
            folder.mkdir(parents=True, exist_ok=True)
        if self.root.stat().st_uid == os.geteuid():
            self.root.chmod(0o700)
        default = min(RESERVE_SHARE * shutil.disk_usage(self.root).total, MOST_RESERVE_BYTES)
        self.reserve_bytes = default if node.min_free_mb is None else node.min_free_mb * 2**20

    def spare_bytes(self) -> float:
        return shutil.disk_usage(self.root).free - self.reserve_bytes

    def series_folder(self, series_uid: str) -> Path:
        return self.images / _checked(series_uid)

    def files_of(self, series_uid: str) -> list[Path]:
        return sorted(self.series_folder(series_uid).glob("*.dcm"))

    def prepare(self, series_uid: str) -> None:
        folder = self.series_folder(series_uid)
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            sync(self.images)

    def require_room(self, size: int) -> None:
        if self.spare_bytes() < size:
            raise OSError(errno.ENOSPC, "the disk is nearly full")

    def save(self, series_uid: str, sop_instance: str, parts: Iterable[bytes | memoryview]) -> None:
        """Return once the image would survive a power cut. A repeat replaces the earlier copy, which may be damaged."""
        folder = self.series_folder(series_uid)
        path, partial = folder / f"{_checked(sop_instance)}.dcm", folder / f"{uuid.uuid4().hex}.partial"
        try:
            with partial.open("wb") as file:
                file.writelines(parts)
                file.flush()
                if path.exists():
                    os.fsync(file.fileno())
                # Renaming first lets one commit of the file system's journal serve both syncs.
                partial.replace(path)
                os.fsync(file.fileno())
        except OSError:
            partial.unlink(missing_ok=True)
            raise
        sync(folder)

    def new_draft(self, series_uid: str) -> str:
        """A name for a folder in which one attempt writes its results. It lies in the series' own, and goes with it."""
        return str(self.new_scratch(Path(_checked(series_uid))))

    @staticmethod
    def new_scratch(folder: Path) -> Path:
        return folder / f"draft-{uuid.uuid4().hex}"

    def publish(self, draft: str, fingerprint: str) -> None:
        self.discard(self.results / fingerprint)
        (self.images / draft).rename(self.results / fingerprint)
        sync(self.results)

    def discard(self, folder: Path) -> None:
        """Make a folder vanish at once. `empty_trash` frees its space."""
        if folder.exists():
            folder.rename(self.trash / uuid.uuid4().hex)

    def empty_trash(self) -> None:
        for folder in self.trash.iterdir():
            shutil.rmtree(folder, ignore_errors=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_all(folder: Path) -> None:
    for path in (*folder.iterdir(), folder):
        sync(path)


def _checked(uid: str) -> str:
    if not is_uid(uid):
        raise ValueError("not a UID")
    return uid
