"""pynetdicom's two loops sleep a millisecond between looks, which is half the cost of an image. These wait instead."""

import queue
import select
import struct
import threading
from contextlib import suppress
from typing import Any

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dul import DULServiceProvider
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

# Whatever else a loop looks after, such as a release, waits at most this long.
LOOK_SECONDS = 0.004


class _Transport(DULServiceProvider):
    to_send: threading.Event

    @property
    def _run_loop_delay(self) -> float:  # type: ignore[override]
        if getattr(self.socket, "unanswered", 0) and self.assoc.dimse.message is None:
            self.to_send.wait(LOOK_SECONDS)
        else:
            with suppress(OSError, ValueError):  # it has been closed
                if self.socket and self.socket.socket:
                    select.select([self.socket.socket], [], [], LOOK_SECONDS / 4)
                    return 0
            return LOOK_SECONDS
        self.to_send.clear()
        return 0

    def send_pdu(self, primitive: Any) -> None:
        super().send_pdu(primitive)
        self.to_send.set()


class _Inbox(queue.Queue[Any]):
    """An image is stored by the thread that read it, which spares it two hand-overs. Anything irregular is queued."""

    def __init__(self, association: Association) -> None:
        super().__init__()
        self._association = association

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        association, (context_id, message) = self._association, item
        context = association._accepted_cx.get(context_id)
        is_store = isinstance(message, C_STORE) and message.is_valid_request and association.is_established
        if is_store and context and context.abstract_syntax == message.AffectedSOPClassUID != Verification:
            StorageServiceClass(association).SCP(message, context)
        else:
            super().put(item, block, timeout)


class _Messages(DIMSEServiceProvider):
    def get_msg(self, block: bool = False) -> Any:
        """Only the association's loop calls this without `block`."""
        if block:
            return super().get_msg(block)
        # We serve nothing where we call. The loop would race the sender for an answer, and throw it away.
        if self.assoc.is_acceptor:
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=LOOK_SECONDS)
        return None, None

    def send_msg(self, primitive: Any, context_id: int) -> None:
        """The answer "stored" (PS3.7 9.3.1.2) takes pynetdicom longer to encode than the image takes to arrive."""
        if not (self.assoc.is_acceptor and isinstance(primitive, C_STORE) and primitive.Status == 0):
            super().send_msg(primitive, context_id)
            return
        words = {0x0100: 0x8001, 0x0120: primitive.MessageIDBeingRespondedTo, 0x0800: 0x0101, 0x0900: 0}
        uids = {0x0002: primitive.AffectedSOPClassUID or "", 0x1000: primitive.AffectedSOPInstanceUID or ""}
        values = {tag: struct.pack("<H", word) for tag, word in words.items()}
        values |= {tag: (text := uid.encode()) + b"\0" * (len(text) % 2) for tag, uid in uids.items()}
        command = b"".join(struct.pack("<HHI", 0, tag, len(value)) + value for tag, value in sorted(values.items()))
        fragment = P_DATA()
        fragment.presentation_data_value_list.append(
            (context_id, struct.pack("<BIII", 3, 0, 4, len(command)) + command)
        )
        self.dul.send_pdu(fragment)


def quicken(association: Association) -> None:
    """pynetdicom makes these objects itself, so their classes are changed in place."""
    association.dul.to_send = threading.Event()  # type: ignore[attr-defined]
    association.dul.__class__, association.dimse.__class__ = _Transport, _Messages
    if association.is_acceptor:
        association.dimse.msg_queue = _Inbox(association)
