"""The round trip on loopback: a node, a small archive that sends it a chest CT, and the results that come back."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from pynetdicom import AllStoragePresentationContexts, evt
from pynetdicom.events import Event

from emphysema_node.config import PREFIX, Node, Peer, Settings, load_settings
from emphysema_node.dicom.find import find_series, list_files
from emphysema_node.jobs.site import Site, open_site
from emphysema_node.jobs.tables import UNDER_WAY, Delivery, Series, State
from emphysema_node.network.sender import Fate, Unreachable, echo, store
from emphysema_node.network.transport import application_entity
from emphysema_node.phantom.chest import Phantom, render
from emphysema_node.phantom.images import ct_images, save_images

LOOPBACK = "127.0.0.1"
ARCHIVE = "ARCHIVE"
# Long enough to compile the kernels on a slow machine.
PATIENCE_SECONDS = 900
UNFINISHED = (*UNDER_WAY, State.SENDING)
SETTINGS = """\
[node]
port = {node}
workers = 1
quiet_seconds = 5

[web]
port = {web}

[[peers]]
ae_title = "{title}"
host = "{host}"
port = {archive}
"""


class DemoFailed(Exception):
    pass


def run_demo(source: Path | None, folder: Path, say: Callable[[str], None]) -> list[tuple[str, str]]:
    """Returns the state and reason of each series. What the archive received is in `folder / "archive"`."""
    # The demo must not reach a real node's database or peers through the environment.
    for name in [name for name in os.environ if name.startswith(PREFIX)]:
        del os.environ[name]
    node_port, web_port = _free_ports(2)
    with _archive(folder / "archive") as archive_port:
        path = folder / "node.toml"
        path.write_text(
            SETTINGS.format(node=node_port, web=web_port, title=ARCHIVE, host=LOOPBACK, archive=archive_port)
        )
        site = open_site(load_settings(path))
        say("Starting a node and an archive on loopback. The first start compiles the analysis, for about a minute.")
        with _node(path, folder / "node.log") as node, find_series(_images(source, folder, say)) as found:
            archive = Settings(node=Node(ae_title=ARCHIVE))
            peer = Peer(ae_title=site.settings.node.ae_title, host=LOOPBACK, port=node_port)
            _wait(node, lambda: _answers(archive, peer))
            for files in found.series.values():
                say(f"Sending {len(files)} images.")
                if lost := [receipt for receipt in store(archive, peer, files) if receipt.fate is not Fate.STORED]:
                    say(f"The node did not take {len(lost)} of them: {lost[0].reason}.")
            _wait(node, lambda: _is_idle(site))
            return _states(site)


def _images(source: Path | None, folder: Path, say: Callable[[str], None]) -> list[Path]:
    if source:
        return list_files([source])
    chest = render(Phantom())
    lungs_ml = 100 * chest.holes_ml / chest.emphysema_percent
    say(f"Generated a chest with {lungs_ml:.0f} mL of lung, {chest.emphysema_percent:.1f}% of it holes.")
    return save_images(ct_images(chest.volume), folder / "phantom")


@contextmanager
def _archive(folder: Path) -> Iterator[int]:
    def keep(event: Event) -> int:
        name = "".join(letter if letter.isalnum() else "-" for letter in event.dataset.SeriesDescription)
        (folder / f"{event.dataset.SeriesNumber}-{'-'.join(filter(None, name.split('-')))}.dcm").write_bytes(
            event.encoded_dataset()
        )
        return 0

    folder.mkdir()
    ae = application_entity(ARCHIVE)
    ae.supported_contexts = AllStoragePresentationContexts
    server = ae.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, keep)])
    assert server
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()


@contextmanager
def _node(settings: Path, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "emphysema_node", "serve", "--config", str(settings)]
    with log.open("wb") as output, subprocess.Popen(command, stderr=output) as node:
        try:
            yield node
        finally:
            node.terminate()


def _free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [int(held.getsockname()[1]) for held in sockets]
    for held in sockets:
        held.close()
    return ports


def _answers(archive: Settings, node: Peer) -> bool:
    try:
        echo(archive, node)
    except Unreachable:
        return False
    return True


def _wait(node: subprocess.Popen[bytes], done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        if node.poll() is not None or time.monotonic() > deadline:
            raise DemoFailed("The node stopped or did not finish; node.log says why.")
        time.sleep(0.2)


def _is_idle(site: Site) -> bool:
    busy = sa.exists().where(Series.state.in_(UNFINISHED)) | sa.exists().where(Delivery.job.is_not(None))
    with site.database.reading() as session:
        return not session.scalar(sa.select(busy))


def _states(site: Site) -> list[tuple[str, str]]:
    with site.database.reading() as session:
        return [(state, reason) for state, reason in session.execute(sa.select(Series.state, Series.reason))]
