import re

import pytest

from emphysema_node.config import Peer, Settings, load_settings
from tests.kit.readback import command
from tests.kit.real import ROOT

EXAMPLE = ROOT / "config/node.toml"
PEER = '[[peers]]\nae_title = "A"\n'


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[node]\nprot = 104", "node.prot: unknown key"),
        ("[nodes]\nport = 104", "nodes: unknown key"),
        ("[node]\nport = 70000", "node.port"),
        ('[node]\nae_title = "A VERY LONG AE TITLE"', "node.ae_title"),
        ('[node]\ndatabase_url = "mysql://user:secret@db"', "node.database_url"),
        ("[analysis]\nextra_thresholds_hu = [-856, 950]", "analysis.extra_thresholds_hu[1]"),
        ("[tls]\nlisten = true", "tls: listen needs certificate"),
        ('[tls]\ncertificate = "absent.crt"', "tls.certificate"),
        ('[tls]\ncertificate = "node.toml"', "tls: certificate"),
        (PEER + 'host = "10.0.0.300"\nport = 1', "peers[0].host"),
        (PEER + 'host = "pacs"', "peers[0]: give port"),
        (PEER + 'host = "10.0.0.0/8"\nport = 1', "peers[0]: a peer with a port needs one host"),
        (PEER + 'host = "ct"\nsend_results_to = ["B"]', "peers[0].send_results_to"),
        ("[node]\nport = ", "node.toml cannot be read"),
    ],
)
def test_a_mistake_names_its_key(text, named, tmp_path):
    (tmp_path / "node.toml").write_text(text)
    result = command("check", "--config", tmp_path / "node.toml")
    assert result.exit_code == 2
    assert named in result.stderr
    assert "secret" not in result.stderr


def test_the_environment_overrides_single_keys(monkeypatch):
    monkeypatch.setenv("EMPHYSEMA_NODE__PORT", "104")
    monkeypatch.setenv("EMPHYSEMA_ANALYSIS__EXTRA_THRESHOLDS_HU", "[-856]")
    monkeypatch.setenv("EMPHYSEMA_PEERS", '[{"ae_title": "P", "host": "pacs", "port": 1}]')
    # Kubernetes sets such a name for a service called emphysema-node.
    monkeypatch.setenv("EMPHYSEMA_NODE_PORT", "tcp://10.0.0.1:104")
    settings = load_settings(EXAMPLE)
    assert (settings.node.port, settings.node.data_dir) == (104, ROOT / "data")
    assert settings.analysis.method.thresholds_hu == [-950, -910, -856]
    assert list(settings.destinations) == ["P"]


@pytest.mark.parametrize(
    ("name", "named"), [("EMPHYSEMA_NODE__PROT", "node.prot"), ("EMPHYSEMA_NOD__PORT", "EMPHYSEMA_NOD__PORT")]
)
def test_an_unknown_key_in_the_environment_is_an_error(name, named, monkeypatch):
    monkeypatch.setenv(name, "104")
    result = command("check")
    assert result.exit_code == 2
    assert named in result.stderr


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "plain.toml").write_text(EXAMPLE.read_text())
    (tmp_path / "windows.toml").write_text(EXAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_settings(tmp_path / "windows.toml") == load_settings(tmp_path / "plain.toml")


def test_the_example_shows_every_key():
    sections = [field.annotation for name, field in Settings.model_fields.items() if name != "peers"]
    shown = set(re.findall(r"^(?:# )?(\w+) = ", EXAMPLE.read_text(), re.MULTILINE))
    assert shown == {key for section in (*sections, Peer) for key in section.model_fields}
