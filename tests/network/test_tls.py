"""TLS in both directions, against DCMTK."""

import socket
import subprocess

import psutil
import pytest
import trustme

from tests.kit.readback import dciodvfy_errors
from tests.kit.servers import ENVIRONMENT, HOST, RESULTS, dcmtk, eventually, free_port, storescu


@pytest.fixture
def pem(tmp_path):
    """Paths by name. "forged" comes from another authority, and "elsewhere" is for another host."""
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(tmp_path / "authority.crt")
    for name, issuer, host in (
        ("node", authority, HOST),
        ("peer", authority, HOST),
        ("elsewhere", authority, "elsewhere.example"),
        ("forged", trustme.CA(), HOST),
    ):
        issued = issuer.issue_cert(host, key_type=trustme.KeyType.RSA)
        issued.cert_chain_pems[0].write_to_path(tmp_path / f"{name}.crt")
        issued.private_key_pem.write_to_path(tmp_path / f"{name}.key")
    return lambda name: str(tmp_path / name)


def as_dcmtk(pem, name):
    return "+tls", pem(f"{name}.key"), pem(f"{name}.crt"), "+cf", pem("authority.crt")


def start_storescp(cleanup, folder, *options):
    folder.mkdir()
    port = free_port()
    process = subprocess.Popen(
        [dcmtk("storescp"), "-od", folder, *options, str(port)], env=ENVIRONMENT, stderr=subprocess.DEVNULL
    )
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    eventually(lambda: any(c.status == "LISTEN" for c in psutil.Process(process.pid).net_connections()))
    return {"ae_title": "PACS", "host": HOST, "port": port, "tls": True}


def ours(pem, **more):
    return {"certificate": pem("node.crt"), "key": pem("node.key"), "trusted": pem("authority.crt"), **more}


def test_mutual_tls_carries_images_in_and_results_out(pem, new_node, new_scan, cleanup, tmp_path):
    # It takes only implicit VR, too, so the results must be converted.
    peer = start_storescp(cleanup, tmp_path / "stored", "+xi", *as_dcmtk(pem, "peer"))
    node, scan = new_node(peer, tls=ours(pem, listen=True, require_client_certificate=True)).start(), new_scan()
    for _ in range(20):
        cleanup.enter_context(socket.create_connection((HOST, node.port))).sendall(b"\x16\x03\x01\x02\x00\x01")
    for options in ((), ("+tla", "+cf", pem("authority.crt")), as_dcmtk(pem, "forged")):
        assert storescu(node.port, scan.paths[:1], *options).returncode != 0
    assert not node.states()

    node.send(scan.paths, *as_dcmtk(pem, "peer"))
    node.reaches(scan.uid, "delivered")
    stored = list((tmp_path / "stored").iterdir())
    assert len(stored) == RESULTS
    assert not [error for path in stored for error in dciodvfy_errors(path)]


def test_tls_without_client_certificates_takes_an_anonymous_sender(pem, new_node, archive, new_scan):
    node, scan = new_node(archive.peer, tls=ours(pem, listen=True)).start(), new_scan()
    node.send(scan.paths, "+tla", "+cf", pem("authority.crt"))
    node.reaches(scan.uid, "delivered")


@pytest.mark.parametrize(("name", "status"), [("peer", 0), ("forged", 1), ("elsewhere", 1)])
def test_a_destination_must_prove_who_it_is(name, status, pem, new_node, cleanup, tmp_path):
    peer = start_storescp(cleanup, tmp_path / "stored", *as_dcmtk(pem, name))
    assert new_node(peer, tls=ours(pem)).command("check").exit_code == status
