"""Who is let in, what is negotiated, and what cannot keep a real sender out."""

import re
import socket
import struct
import subprocess
from contextlib import suppress

import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, build_context, sop_class

from emphysema_node.dicom.header import CT_CLASSES
from emphysema_node.dicom.pixels import TRANSFER_SYNTAXES
from emphysema_node.network.transport import MOST_STRANGERS
from tests.kit import rewrites as r
from tests.kit.real import ROOT
from tests.kit.servers import HOST, STEADY, Archive, Node, dcmtk, eventually

CONSOLES = [
    {"ae_title": "BY_NAME", "host": "localhost", "send_results_to": []},
    {"ae_title": "BY_RANGE", "host": "127.0.1.0/24", "send_results_to": []},
]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    archive = Archive().start()
    node = Node(tmp_path_factory.mktemp("node"), [archive.peer, *CONSOLES])
    yield node.start(), archive
    node.kill()
    archive.stop()


def associate(node, contexts, calling="PACS", called="EMPHYSEMA", source=HOST):
    return AE(calling).associate(HOST, node.port, contexts, called, bind_address=(source, 0), evt_handlers=STEADY)


@pytest.mark.parametrize(
    ("calling", "called", "source", "admitted"),
    [
        ("PACS", "EMPHYSEMA", HOST, True),
        ("BY_NAME", "EMPHYSEMA", HOST, True),
        ("BY_RANGE", "EMPHYSEMA", "127.0.1.77", True),
        ("STRANGER", "EMPHYSEMA", HOST, False),
        ("pacs", "EMPHYSEMA", HOST, False),
        ("PACS", "ANY-SCP", HOST, False),
        ("PACS", "EMPHYSEMA", "127.0.1.77", False),
        ("BY_NAME", "EMPHYSEMA", "127.0.1.77", False),
        ("BY_RANGE", "EMPHYSEMA", HOST, False),
    ],
)
def test_only_a_listed_peer_from_its_own_host_is_let_in(running, calling, called, source, admitted):
    association = associate(running[0], [build_context(sop_class.Verification)], calling, called, source)
    assert (association.is_established, association.is_rejected) == (admitted, not admitted)
    if admitted:
        assert association.send_c_echo().Status == 0
        association.release()


def listed_in_conformance(heading):
    section = (ROOT / "docs/conformance.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"\| (1\.2\.840[\d.]+) \|", section)


def test_what_is_negotiated_is_what_the_conformance_statement_lists(running):
    assert listed_in_conformance("SOP classes that are scored") == list(CT_CLASSES)
    assert listed_in_conformance("Transfer syntaxes for CT") == list(TRANSFER_SYNTAXES)
    for ct in CT_CLASSES:
        association = associate(running[0], [build_context(ct, syntax) for syntax in uid.AllTransferSyntaxes])
        assert {context.transfer_syntax[0] for context in association.accepted_contexts} == set(TRANSFER_SYNTAXES)
        association.release()


def test_what_is_sent_is_what_the_conformance_statement_lists(running, new_scan):
    node, archive = running
    scan = new_scan(study="sent")
    node.send(scan.paths)
    node.reaches(scan.uid, "delivered")
    assert {dataset.SOPClassUID for dataset in archive.received} == set(
        listed_in_conformance("SOP classes that are sent")
    )


def test_a_lossless_syntax_wins_and_commitment_and_queries_are_not_offered(running):
    others = (sop_class.StorageCommitmentPushModel, sop_class.StudyRootQueryRetrieveInformationModelFind)
    offer = build_context(uid.CTImageStorage, [uid.JPEG2000, uid.JPEGLSLossless])
    association = associate(running[0], [offer, *map(build_context, others)])
    assert [context.transfer_syntax for context in association.accepted_contexts] == [[uid.JPEGLSLossless]]
    association.release()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_objects_are_discarded_and_a_malformed_one_fails_alone(running, new_scan):
    node, scan = running[0], new_scan(study="mixed")
    image, private = pydicom.dcmread(scan.paths[0]), "1.3.12.2.1107.5.9.1"
    classes = (uid.CTImageStorage, uid.XRayRadiationDoseSRStorage, private)
    association = associate(node, [build_context(each, uid.ExplicitVRLittleEndian) for each in classes])

    def status(**values):
        return association.send_c_store(r.setting(**values)([image])[0]).Status

    assert status(SOPClassUID=uid.XRayRadiationDoseSRStorage, SeriesInstanceUID="1.2.3") == 0
    assert status(SOPClassUID=private, SeriesInstanceUID="1.2.4") == 0
    assert status(SOPInstanceUID="../../escaped") == 0x0117
    assert status(SeriesInstanceUID="../../escaped") == 0xC000
    assert status(SeriesInstanceUID=None) == 0xC000
    assert status(SOPInstanceUID="1.2.5", PixelData=None) == 0
    assert {association.send_c_store(path).Status for path in scan.paths} == {0}
    association.release()
    node.reaches(scan.uid, "delivered")
    node.reaches("1.2.3", "skipped", "Radiation Dose")
    assert not list(node.data.parent.parent.rglob("*escaped*"))
    assert not list(node.data.glob("spool/1.2.*"))


def test_a_data_set_that_is_not_what_the_command_says_is_answered_a900(running, new_scan, monkeypatch):
    path = new_scan(study="mismatch").paths[0]
    path.write_bytes(b"1.2.840.10008.5.1.4.1.1.4".join(path.read_bytes().rsplit(uid.CTImageStorage.encode(), 1)))
    monkeypatch.setattr("pynetdicom._config.STORE_SEND_CHUNKED_DATASET", True)
    association = associate(running[0], [build_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)])
    assert association.send_c_store(path).Status == 0xA900
    association.release()


def is_closed(connection):
    connection.settimeout(0.01)
    try:
        return not connection.recv(4096)
    except TimeoutError:
        return False
    except OSError:
        return True


def test_idle_half_sent_and_oversized_connections_do_not_keep_a_sender_out(running, new_scan, cleanup):
    node, scan = running[0], new_scan(study="crowded")
    openings = [
        b"",
        b"\x01",
        struct.pack(">BxI", 1, 500) + b"half",
        struct.pack(">BxI", 1, 2**32 - 1),
        b"GET / HTTP/1.1\r\n\r\n",
    ]
    crowd = [cleanup.enter_context(socket.create_connection((HOST, node.port))) for _ in range(MOST_STRANGERS + 72)]
    for number, connection in enumerate(crowd):
        with suppress(OSError):
            connection.sendall(openings[number % len(openings)])
    for _ in range(100):
        socket.create_connection((HOST, node.port)).close()
    node.send(scan.paths)
    node.reaches(scan.uid, "delivered")
    eventually(lambda: all(map(is_closed, crowd)), 60)
    assert (
        subprocess.run(
            [dcmtk("echoscu"), "-aet", "PACS", "-aec", "EMPHYSEMA", HOST, str(node.port)], check=False
        ).returncode
        == 0
    )


def test_an_oversized_pdu_from_a_listed_peer_ends_only_its_association(running):
    association = associate(running[0], [build_context(sop_class.Verification)])
    association.dul.socket.send(struct.pack(">BxI", 4, 2**31))
    eventually(lambda: not association.is_established, 30)
    assert running[0].status("readyz") == 200
