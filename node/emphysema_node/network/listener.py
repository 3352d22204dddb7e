"""The SCP: C-ECHO, and C-STORE of every storage class."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from io import BytesIO
from typing import Protocol

from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset
from pydicom.uid import UID
from pynetdicom import build_context, evt, register_uid
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import ServiceClass, StorageServiceClass
from pynetdicom.sop_class import Verification, uid_to_service_class  # type: ignore[attr-defined]

from emphysema_node.config import Peer, Settings
from emphysema_node.dicom.encoding import file_opening
from emphysema_node.dicom.header import CT_CLASSES, Attributes, is_uid
from emphysema_node.dicom.pixels import TRANSFER_SYNTAXES, UNCOMPRESSED
from emphysema_node.faults import fault_of
from emphysema_node.logs import log
from emphysema_node.network.peers import identify
from emphysema_node.network.tls import server_context
from emphysema_node.network.transport import IMPLEMENTATION_UID, GuardedServer, application_entity, bound

MOST_ASSOCIATIONS = 64
# All that the node needs of an image while receiving it lies before this tag.
LAST_TAG = 0x00200011
SHUTDOWN_SECONDS = 5


class Status(IntEnum):
    """PS3.4 B.2.3 and PS3.7 C."""

    SUCCESS = 0x0000
    INVALID_SOP_INSTANCE = 0x0117
    OUT_OF_RESOURCES = 0xA700
    DOES_NOT_MATCH_SOP_CLASS = 0xA900
    CANNOT_UNDERSTAND = 0xC000


# An A-ASSOCIATE-RJ's result, source and reason (PS3.8 9.3.4).
REJECTIONS = {
    "calling AE title or address not listed": (1, 1, 3),
    "called AE title is not ours": (1, 1, 7),
    "too many associations": (2, 3, 2),
}


@dataclass(frozen=True)
class Instance:
    """One object as it arrived. `file` is the parts of its DICOM file, and `head` its leading attributes."""

    sop_class: UID
    sop_instance: str
    series: str
    head: Dataset
    file: tuple[bytes, memoryview]
    # Whose C-MOVE it answers, if any.
    moved_for: str = ""


class Session(Protocol):
    """What one association's objects are handed to."""

    def store(self, instance: Instance) -> None:
        """Return once the object is safe. Any error is answered as out of resources, so the sender tries again."""

    def end(self) -> None: ...


class Listener:
    def __init__(self, settings: Settings, open_session: Callable[[Peer, str], Session]) -> None:
        self._settings, self._open_session = settings, open_session
        self._sessions: dict[Association, Session] = {}
        self._stopping = False
        ae = application_entity(settings.node.ae_title)
        # pynetdicom would count connections that have not said who they are, so we count for ourselves.
        ae.maximum_associations = 10_000
        self._server = ae.make_server(
            (settings.node.host, settings.node.port),
            contexts=[build_context(Verification, list(UNCOMPRESSED))],
            evt_handlers=[
                (evt.EVT_CONN_OPEN, lambda event: bound(event.assoc)),
                (evt.EVT_REQUESTED, self._on_request),
                (evt.EVT_C_STORE, self._on_store),
            ],
            server_class=GuardedServer,
            tls=server_context(settings.tls),
        )
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.2,), daemon=True)
        self._thread.start()

    @property
    def listening(self) -> bool:
        return self._thread.is_alive() and not self._stopping

    def stop(self) -> None:
        """Take no new association, and give those that are open a moment to finish."""
        self._stopping = True
        self._server.ae._servers.append(self._server)  # as start_server does, and shutdown expects
        self._server.shutdown()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while self._sessions and time.monotonic() < deadline:
            time.sleep(0.05)

    def _on_request(self, event: Event) -> None:
        # pynetdicom carries on after an error in this handler, which must not let anyone in.
        association = event.assoc
        try:
            why_not = self._admit(association)
        except Exception as error:  # noqa: BLE001
            log.error("association failed", fault=fault_of(error))
            why_not = "too many associations"
        if why_not:
            association.acse.send_reject(*REJECTIONS[why_not])
            association.kill()

    def _admit(self, association: Association) -> str | None:
        request, address = association.requestor.primitive, association.requestor.address
        assert request
        peer = identify(self._settings.peers, request.calling_ae_title, address)
        if peer is None:
            why_not = "calling AE title or address not listed"
        elif request.called_ae_title != self._settings.node.ae_title:
            why_not = "called AE title is not ours"
        elif len(self._sessions) >= MOST_ASSOCIATIONS or self._stopping:
            why_not = "too many associations"
        else:
            association.acceptor.supported_contexts += _storage_contexts(association.requestor.requested_contexts)
            assert isinstance(self._server, GuardedServer)
            self._server.admit(association.dul.socket.socket if association.dul.socket else None)
            self._sessions[association] = self._open_session(peer, address)
            threading.Thread(target=self._see_out, args=(association,), daemon=True).start()
            return None
        log.warning("association rejected", calling=request.calling_ae_title, address=address, reason=why_not)
        return why_not

    def _see_out(self, association: Association) -> None:
        """An association can end in ways that raise no event, but its thread always ends."""
        association.join()
        try:
            self._sessions[association].end()
        except Exception as error:  # noqa: BLE001  the quiet period then completes its series
            log.error("association not recorded as ended", fault=fault_of(error))
        finally:
            del self._sessions[association]

    def _on_store(self, event: Event) -> int:
        instance = _instance(event)
        if isinstance(instance, Status):
            if instance:
                log.warning("image rejected", calling=event.assoc.requestor.ae_title, reason=instance.name)
            return int(instance)
        try:
            self._sessions[event.assoc].store(instance)
        except Exception as error:  # noqa: BLE001
            log.error(
                "image not stored", series=instance.series, reason=getattr(error, "strerror", 0) or fault_of(error)
            )
            return int(Status.OUT_OF_RESOURCES)
        return int(Status.SUCCESS)


def _storage_contexts(requested: list[PresentationContext]) -> list[PresentationContext]:
    """CT in what we decode; any other storage class, private ones too, in whatever is offered: it is discarded."""
    offered: dict[UID, list[UID]] = {}
    for context in requested:
        if context.abstract_syntax and is_uid(context.abstract_syntax):
            offered.setdefault(context.abstract_syntax, []).extend(context.transfer_syntax)
    for sop_class in offered:
        if uid_to_service_class(sop_class) is ServiceClass and (sop_class.is_private or ".5.1.4.1.1." in sop_class):
            register_uid(sop_class, f"Storage_{sop_class.replace('.', '_')}", StorageServiceClass)
    return [
        build_context(sop_class, list(TRANSFER_SYNTAXES if sop_class in CT_CLASSES else dict.fromkeys(syntaxes)))
        for sop_class, syntaxes in offered.items()
        if issubclass(uid_to_service_class(sop_class), StorageServiceClass)
    ]


def _instance(event: Event) -> Instance | Status:
    """The object, or the answer if there is nothing to hand on."""
    request, syntax = event.request, event.context.transfer_syntax
    assert isinstance(request, C_STORE)
    sop_class, sop_instance = UID(request.AffectedSOPClassUID or ""), UID(request.AffectedSOPInstanceUID or "")
    stream = request.DataSet or BytesIO()
    try:
        stream.seek(0)
        implicit, little = syntax == UNCOMPRESSED[1], syntax != UNCOMPRESSED[2]
        head = read_dataset(stream, implicit, little, stop_when=lambda tag, vr, length: int(tag) > LAST_TAG)
        stated_class, stated_instance, series = map(
            Attributes(head).text, ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID")
        )
    except Exception:  # noqa: BLE001  pydicom raises a dozen types on damaged input
        stated_class = stated_instance = series = ""
    if sop_class not in CT_CLASSES:
        return Instance(sop_class, "", series, head, (b"", memoryview(b""))) if is_uid(series) else Status.SUCCESS
    if not is_uid(sop_instance):
        return Status.INVALID_SOP_INSTANCE
    if not is_uid(series) or syntax not in TRANSFER_SYNTAXES:
        return Status.CANNOT_UNDERSTAND
    if (stated_class, stated_instance) != (sop_class, sop_instance):
        return Status.DOES_NOT_MATCH_SOP_CLASS
    opening = file_opening(sop_class, sop_instance, syntax, IMPLEMENTATION_UID)
    moved_for = (request.MoveOriginatorApplicationEntityTitle or "").strip()
    return Instance(sop_class, sop_instance, series, head, (opening, memoryview(stream.getvalue())), moved_for)
