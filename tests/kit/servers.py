"""Real processes on loopback: the node, Orthanc, PostgreSQL, DCMTK, and an archive that can misbehave."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import sqlalchemy as sa
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification

from emphysema_node.network.pacing import quicken
from tests.kit.readback import BIN, command

HOST = "127.0.0.1"
# Four SEGs, the SR, the summary image and the PDF. A phantom without fissures has no lobes.
RESULTS = 7
# Below the range that the system hands out, so no connection takes a port while its server is down.
_ports = iter(range(20_000 + 2000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw5")[2:]), 32_000))
# Without this, pynetdicom now and then loses the answer to a quick succession of requests.
STEADY = [(evt.EVT_CONN_OPEN, lambda event: quicken(event.assoc))]
ENVIRONMENT = os.environ | {"TCP_NODELAY": "1"}


def free_port():
    for port in _ports:
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise RuntimeError("no free port")


def eventually(condition, seconds=120, explain=str):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"it did not happen within {seconds} s\n{explain()}"
        time.sleep(0.05)
    return value


def status_of(url, **options):
    try:
        return httpx.get(url, timeout=10, trust_env=False, **options).status_code
    except httpx.TransportError:
        return None


def dcmtk(program):
    """pynetdicom installs programs of the same names beside Python."""
    return shutil.which(program, path=os.pathsep.join(p for p in os.get_exec_path() if Path(p) != BIN))


def literal(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {literal(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)


def as_toml(settings):
    tables = [(f"[[{k}]]", t) for k, v in settings.items() if isinstance(v, list) for t in v]
    tables += [(f"[{k}]", v) for k, v in settings.items() if isinstance(v, dict)]
    return "".join(f"{name}\n" + "".join(f"{k} = {literal(v)}\n" for k, v in table.items()) for name, table in tables)


def storescu(port, paths, *options, calling="PACS", called="EMPHYSEMA"):
    return subprocess.run(
        [dcmtk("storescu"), "-aet", calling, "-aec", called, "-R", *map(str, options), HOST, str(port), *paths],
        capture_output=True,
        text=True,
        check=False,
        env=ENVIRONMENT,
    )


class Node:
    """`emphysema-node serve`. Keyword arguments are sections of its settings."""

    def __init__(self, folder, peers, *, role="all", **sections):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.web_port, self.role, self.process = free_port(), free_port(), role, None
        self.config, self.log = folder / "node.toml", folder / "node.log"
        node = {"port": self.port, "workers": 1, "settle_seconds": 0.2, "data_dir": str(folder / "data")}
        web = {"port": self.web_port} | sections.get("web", {})
        self.settings = {**sections, "node": node | sections.get("node", {}), "web": web, "peers": peers}
        self.data, self.url = Path(self.settings["node"]["data_dir"]), f"http://{HOST}:{self.web_port}"
        self.config.write_text(as_toml(self.settings))

    def start(self, until="readyz"):
        self.config.write_text(as_toml(self.settings))
        with self.log.open("ab") as log:
            arguments = [BIN / "emphysema-node", "serve", "--config", self.config, "--role", self.role]
            self.process = subprocess.Popen(arguments, stderr=log, start_new_session=True)
        if until:
            eventually(lambda: self.process.poll() is not None or self.status(until) == 200, 240, self.log.read_text)
            assert self.process.poll() is None, self.log.read_text()
        return self

    def status(self, path):
        return status_of(f"{self.url}/{path}")

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def workers(self):
        with suppress(psutil.Error):
            return [
                child for child in psutil.Process(self.process.pid).children() if "spawn_main" in str(child.cmdline())
            ]
        return []

    def command(self, *arguments, **options):
        return command(*arguments, "--config", self.config, **options)

    def query(self, sql, **values):
        url = self.settings["node"].get("database_url", f"sqlite:///{self.data}/node.sqlite")
        engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
        with engine.connect() as connection:
            return connection.execute(sa.text(sql), values).all()

    def states(self):
        return {uid: (state, reason) for uid, state, reason in self.query("SELECT uid, state, reason FROM series")}

    def reaches(self, series, state, words="", seconds=120):
        """Wait for a state, with these words in its reason. Returns the reason."""

        def reached():
            found = self.states().get(series, ("", ""))
            return found if found[0] == state and words in found[1] else None

        return eventually(reached, seconds, lambda: f"{self.states()}\n{self.log.read_text()[-3000:]}")[1]

    def events(self, name):
        lines = self.log.read_text().split("\n")[:-1]
        return [
            entry for entry in (json.loads(line) for line in lines if line.startswith("{")) if entry["event"] == name
        ]

    def send(self, paths, *options, **titles):
        result = storescu(self.port, paths, *options, **titles)
        assert result.returncode == 0, result.stderr
        return result


class Archive:
    """A store SCP that keeps what it gets. `answer` may return a status, or act on the association."""

    def __init__(self, title="PACS", refuses=(), syntaxes=None):
        self.title, self.port, self.refuses, self.server = title, free_port(), refuses, None
        self.syntaxes = syntaxes
        self.received, self.answer, self._lock = [], lambda event: 0, threading.Lock()

    @property
    def peer(self):
        return {"ae_title": self.title, "host": HOST, "port": self.port}

    def start(self):
        ae = AE(self.title)
        ae.maximum_pdu_size, ae.maximum_associations = 0, 64
        for context in AllStoragePresentationContexts:
            if context.abstract_syntax not in self.refuses:
                ae.add_supported_context(context.abstract_syntax, self.syntaxes)
        ae.add_supported_context(Verification)
        self.server = ae.start_server((HOST, self.port), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        return self

    def stop(self):
        if self.server:
            server, self.server = self.server, None
            server.shutdown()
            for association in server.active_associations:
                association.abort(block=False)

    def _store(self, event):
        if not (status := self.answer(event)):
            dataset = event.dataset
            dataset.pop("PixelData", None)
            with self._lock:
                self.received.append(dataset)
        return status

    def reports(self):
        return [dataset for dataset in self.received if dataset.Modality == "SR"]

    def uids(self):
        return {dataset.SOPInstanceUID for dataset in self.received}


class Orthanc:
    def __init__(self, folder, **settings):
        self.port, self.web_port, self.folder, self.process = free_port(), free_port(), folder, None
        self.peer = {"ae_title": "ORTHANC", "host": HOST, "port": self.port}
        self.settings = {
            "DicomPort": self.port,
            "HttpPort": self.web_port,
            "StorageDirectory": str(folder / "storage"),
        } | settings
        self.http = httpx.Client(base_url=f"http://{HOST}:{self.web_port}", timeout=120, trust_env=False)

    def start(self, node_port=None, **more):
        self.folder.mkdir(exist_ok=True)
        modalities = {"DicomModalities": {"emphysema": ["EMPHYSEMA", HOST, node_port]}} if node_port else {}
        (self.folder / "orthanc.json").write_text(json.dumps(self.settings | modalities | more))
        program = shutil.which("Orthanc", path=f"{os.environ['PATH']}:/usr/sbin")
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([program, self.folder / "orthanc.json"], stderr=log, env=ENVIRONMENT)
        eventually(lambda: status_of(f"{self.http.base_url}/system") == 200, 60, (self.folder / "log").read_text)
        return self

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def upload(self, paths):
        return upload(self.http, paths)


def upload(http, paths):
    """Returns Orthanc's ID of the study."""
    return [http.post("/instances", content=path.read_bytes()).raise_for_status().json() for path in paths][-1][
        "ParentStudy"
    ]


def results_in(http, study):
    """The instances of an Orthanc study that are not CT, by their modality."""
    found = {}
    for series in http.get(f"/studies/{study}/series").json():
        found.setdefault(series["MainDicomTags"]["Modality"], []).extend(series["Instances"])
    found.pop("CT", None)
    return found


class Postgres:
    def __init__(self):
        self.port, self._count = free_port(), 0
        self.folder = Path(tempfile.mkdtemp(prefix="emphysema-node-postgres-"))
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-D", self.folder / "db", "-U", "node", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        subprocess.run(
            [self._programs / program, *arguments], check=True, capture_output=True, user=self._user, cwd=self.folder
        )

    def start(self):
        options = f"-p {self.port} -h {HOST} -k {self.folder} -N 200"
        self._run("pg_ctl", "-D", self.folder / "db", "-l", self.folder / "log", "-o", options, "-w", "start")
        return self

    def stop(self):
        self._run("pg_ctl", "-D", self.folder / "db", "-m", "immediate", "-w", "stop")

    def new_database(self):
        self._count += 1
        self._run("createdb", "-h", HOST, "-p", str(self.port), "-U", "node", f"db{self._count}")
        return f"postgresql://node@{HOST}:{self.port}/db{self._count}"
