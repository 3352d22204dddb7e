"""Capture today's data folder as SQL text: python -m tests.jobs.stored.capture"""

import sqlite3
import tempfile
from pathlib import Path

from emphysema_node import __version__
from emphysema_node.phantom.images import ct_images, save_images
from tests.kit.chests import tiny
from tests.kit.servers import Archive, Node


def main(scratch):
    archive = Archive().start()
    node = Node(scratch, [archive.peer], node={"quiet_seconds": 3}).start()

    def send(series, state, words="", part=slice(None)):
        images = ct_images(tiny().volume, study="stored" if series == 1 else f"stored {series}", series=series)
        node.send(save_images(images, scratch / str(series))[part])
        node.reaches(images[0].SeriesInstanceUID, state, words)

    send(4, "refused", part=slice(30))
    send(3, "delivered")
    archive.stop()
    send(2, "sending", "does not answer")
    send(1, "waiting")
    node.kill()
    release = Path(__file__).with_name(__version__)
    release.mkdir(exist_ok=True)
    for database in node.data.glob("*.sqlite"):
        (release / f"{database.stem}.sql").write_text("\n".join(sqlite3.connect(database).iterdump()) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
