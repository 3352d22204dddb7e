"""pynetdicom's sockets, with limits: no peer can hold a thread, a slot or memory for ever."""

import select
import socket
import ssl
import threading
import time
from contextlib import suppress
from typing import Any

from pynetdicom import AE, _config
from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket, ThreadedAssociationServer

from emphysema_node import __version__
from emphysema_node.dicom.identity import derived_uid
from emphysema_node.network.pacing import quicken

_config.LOG_HANDLER_LEVEL = "none"

IMPLEMENTATION_UID = derived_uid("implementation")
PDU_BYTES = 2**20
# Some senders overshoot the PDU size that we announce, so the hard limit lies above it.
MOST_PDU_BYTES = 16 * PDU_BYTES
MOST_INSTANCE_BYTES = 2**31
# For the TLS handshake and the association request; and for any one PDU after that.
GREETING_SECONDS = 10
PDU_SECONDS = 60
IDLE_SECONDS = 600
# Connections that have not yet said who they are. Past this, the oldest is dropped to make room.
MOST_STRANGERS = 128


def application_entity(ae_title: str) -> AE:
    ae = AE(ae_title)
    ae.implementation_class_uid = IMPLEMENTATION_UID
    ae.implementation_version_name = f"EMPH_{__version__}"
    ae.maximum_pdu_size = PDU_BYTES
    ae.connection_timeout = ae.acse_timeout = GREETING_SECONDS
    ae.network_timeout = IDLE_SECONDS
    return ae


class BoundedSocket(AssociationSocket):
    """Reads whole PDUs at once, within limits of size and time. `unanswered` counts the bytes since our last reply."""

    unanswered = 0

    def recv(self, nr_bytes: int) -> bytearray:
        assert self.socket
        known = self.assoc.is_established
        self.unanswered += nr_bytes
        if nr_bytes > (MOST_PDU_BYTES if known else PDU_BYTES) or self.unanswered > MOST_INSTANCE_BYTES:
            raise ConnectionAbortedError("too large")
        deadline = time.monotonic() + (PDU_SECONDS if known else GREETING_SECONDS)
        data, filled = bytearray(nr_bytes), 0
        with memoryview(data) as view:
            while filled < nr_bytes:
                self.socket.settimeout(max(deadline - time.monotonic(), 0.001))
                if not (count := self.socket.recv_into(view[filled:])):
                    return data[:filled]
                filled += count
        return data

    def send(self, bytestream: bytes) -> None:
        self.unanswered = 0
        if self.socket:
            with suppress(OSError):
                self.socket.settimeout(PDU_SECONDS)
        super().send(bytestream)


def bound(association: Association) -> None:
    """Call when the connection opens. pynetdicom makes the socket object itself, so its class is changed in place."""
    wrapper = association.dul.socket
    assert wrapper
    assert wrapper.socket
    wrapper.__class__ = BoundedSocket
    quicken(association)
    wrapper.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class GuardedServer(ThreadedAssociationServer):
    """Keeps a connection away from pynetdicom until it has finished its handshake and has something to say."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, *arguments: Any, tls: ssl.SSLContext | None, **options: Any) -> None:
        self._tls = tls
        self._strangers: dict[socket.socket, None] = {}
        self._lock = threading.Lock()
        super().__init__(*arguments, **options)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            request.settimeout(GREETING_SECONDS)
            if self._tls:
                request = self._tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
            self._await(request)
            if self._tls:
                request.do_handshake()
                spoke = request.pending() or select.select([request], [], [], GREETING_SECONDS)[0]
            else:
                spoke = request.recv(1, socket.MSG_PEEK)
            if spoke:
                super().finish_request(request, client_address)
                return
        except OSError, ValueError:
            pass
        self.admit(request)
        request.close()

    def admit(self, connection: socket.socket | None) -> None:
        """It is a stranger no longer."""
        with self._lock:
            self._strangers.pop(connection, None)  # type: ignore[arg-type]

    def service_actions(self) -> None:
        """pynetdicom collects all garbage here after every 60 connections, which a flood of probes would exploit."""

    def _await(self, connection: socket.socket) -> None:
        with self._lock:
            self._strangers = {waiting: None for waiting in self._strangers if waiting.fileno() >= 0}
            self._strangers[connection] = None
            if len(self._strangers) > MOST_STRANGERS:
                oldest = next(iter(self._strangers))
                del self._strangers[oldest]
                with suppress(OSError):
                    socket.socket.shutdown(oldest, socket.SHUT_RDWR)
