"""Both images, built and run as compose.yaml runs them."""

import json
import tempfile
from pathlib import Path

import httpx
import pytest

from tests.kit import rewrites as r
from tests.kit.containers import Engine
from tests.kit.real import real_path
from tests.kit.servers import HOST, RESULTS, eventually, free_port, results_in, status_of, storescu, upload

HARDENED = ("--read-only", "--tmpfs", "/tmp", "--security-opt", "no-new-privileges")


@pytest.fixture
def engine():
    # podman's sockets need a short path.
    engine = Engine(Path(tempfile.mkdtemp(prefix="images-")))
    yield engine
    engine.close()


def test_results_land_in_orthanc_from_its_rule_and_from_a_console_and_survive_a_restart(engine, new_scan, tmp_path):
    real = real_path("lidc-0028")
    image = engine.build("docker/Dockerfile", "localhost/emphysema-node-test")
    orthanc_image = engine.build("docker/Dockerfile.orthanc", "localhost/emphysema-orthanc-test")
    (facts,) = json.loads(engine("image", "inspect", image).stdout)
    assert facts["Size"] < 10**9
    assert facts["Config"]["User"] == "10001:10001"

    port, web_port, dicom_port, http_port = (free_port() for _ in range(4))
    archive = {"DICOM_PORT": dicom_port, "HTTP_PORT": http_port, "NODE_HOST": HOST, "NODE_PORT": port}
    orthanc = engine.start(orthanc_image, PASSWORD="secret", REMOTE_ACCESS="false", **archive)
    peers = [{"ae_title": "ORTHANC", "host": HOST, "port": dicom_port}]
    peers.append({"ae_title": "CT01", "host": HOST, "send_results_to": ["ORTHANC"]})
    (tmp_path / "node.toml").write_text(f'[node]\nhost = "{HOST}"\nport = {port}\n[web]\nhost = "{HOST}"')
    (tmp_path / "node.toml").chmod(0o644)
    mounted = f"--volume={tmp_path}/node.toml:/etc/emphysema-node/node.toml:ro"
    settings = {"EMPHYSEMA_PEERS": json.dumps(peers), "EMPHYSEMA_WEB__PORT": web_port, "NUMBA_DEBUG_CACHE": 1}
    node = engine.start(image, *HARDENED, mounted, **settings, PYTHONUNBUFFERED=1)

    def logs():
        return engine.logs(orthanc)[-2000:] + engine.logs(node)[-4000:]

    http = httpx.Client(base_url=f"http://{HOST}:{http_port}", auth=("admin", "secret"), timeout=60, trust_env=False)
    eventually(lambda: status_of(f"http://{HOST}:{web_port}/readyz") == 200, explain=logs)
    eventually(lambda: status_of(f"{http.base_url}/system") == 401, explain=logs)
    engine("exec", node, "emphysema-node", "health")

    def results_for(uid):
        found = http.post("/tools/find", json={"Level": "Study", "Query": {"StudyInstanceUID": uid}}).json()
        return {kind: len(each) for study in found for kind, each in results_in(http, study).items()}

    routed = upload(http, real.iterdir())
    eventually(lambda: {"SEG", "SR", "OT", "DOC"} <= set(results_in(http, routed)), explain=logs)
    # Each kernel was found compiled, also for a real scan.
    assert "data loaded" in engine.logs(node)
    assert "compiled" not in engine.logs(node)

    scan = new_scan()
    assert storescu(port, scan.paths, calling="CT01").returncode == 0
    engine("stop", node)
    assert engine("wait", node).stdout.strip() == "0"
    study = r.load(scan.paths[0].parent)[0].StudyInstanceUID
    assert sum(results_for(study).values()) < RESULTS
    engine("start", node)
    eventually(lambda: results_for(study) == {"SEG": 4, "SR": 1, "OT": 1, "DOC": 1}, explain=logs)

    demo = engine("exec", node, "emphysema-node", "demo")
    assert f"received {RESULTS} objects" in demo.stdout
    analyze = engine("exec", node, "emphysema-node", "analyze", f"/data/spool/{scan.uid}", "--out", "/tmp/out")
    assert "1 of 1 series scored" in analyze.stderr
