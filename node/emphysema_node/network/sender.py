"""The SCU: C-ECHO and C-STORE to a configured peer."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from pydicom.dataset import FileMetaDataset
from pydicom.filereader import dcmread, read_file_meta_info
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import _config, build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from emphysema_node.config import Peer, Settings
from emphysema_node.network.tls import client_context
from emphysema_node.network.transport import PDU_BYTES, application_entity, bound

# A file that is sent by its path goes as it lies on disk, unparsed.
_config.STORE_SEND_CHUNKED_DATASET = True

# From the start of sending an object, which may be 100 MB, to its answer.
ANSWER_SECONDS = 180
SOP_CLASS_NOT_SUPPORTED = 0x0122


class Unreachable(Exception):
    """The peer takes nothing at present."""


class Fate(Enum):
    STORED = "stored"
    # It will never take this object.
    REFUSED = "refused"
    # It answered with an error, or broke off; either may pass.
    FAILED = "failed"
    BROKEN_OFF = "broken off"


@dataclass(frozen=True)
class Receipt:
    path: Path
    fate: Fate
    reason: str = ""


@contextmanager
def associated(settings: Settings, peer: Peer, contexts: Iterable[PresentationContext]) -> Iterator[Association]:
    """An association, which is not established if the peer accepts none of the contexts. Raises `Unreachable`."""
    assert peer.port
    ae = application_entity(settings.node.ae_title)
    ae.dimse_timeout = ANSWER_SECONDS
    try:
        association = ae.associate(
            peer.host,
            peer.port,
            list(contexts),
            peer.ae_title,
            PDU_BYTES,
            tls_args=(client_context(settings.tls), peer.host) if peer.tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, lambda event: bound(event.assoc))],
        )
    except OSError as error:
        raise Unreachable(f"its host cannot be found ({error.strerror})") from None
    if association.is_rejected:
        assert association.acceptor.primitive
        raise Unreachable(f"it rejects the association ({association.acceptor.primitive.reason_str})")
    if not association.is_established and not association.rejected_contexts:
        raise Unreachable("it does not answer" + (", or the TLS handshake fails" if peer.tls else ""))
    try:
        yield association
    finally:
        association.release()


def echo(settings: Settings, peer: Peer) -> None:
    """Raises `Unreachable`."""
    with associated(settings, peer, [build_context(Verification)]) as association:
        association.dimse_timeout = association.acse_timeout
        if not association.is_established or association.send_c_echo().get("Status") != 0:
            raise Unreachable("it does not accept C-ECHO")


def store(settings: Settings, peer: Peer, paths: Sequence[Path]) -> Iterator[Receipt]:
    """Send each file once, reconnecting after one on which the peer breaks off. Raises `Unreachable`."""
    metas = {path: read_file_meta_info(path) for path in paths}
    kinds = dict.fromkeys((meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID) for meta in metas.values())
    # Every peer must take the default syntax, and pynetdicom converts to it.
    kinds |= {(sop, ImplicitVRLittleEndian): None for sop, syntax in kinds if syntax == ExplicitVRLittleEndian}
    waiting = list(reversed(paths))
    while waiting:
        with associated(settings, peer, (build_context(*kind) for kind in kinds)) as association:
            while waiting:
                path = waiting.pop()
                receipt = _store_one(association, path, metas[path])
                yield receipt
                if receipt.fate is Fate.BROKEN_OFF:
                    break


def _store_one(association: Association, path: Path, meta: FileMetaDataset) -> Receipt:
    sop_class = meta.MediaStorageSOPClassUID
    syntaxes = [each.transfer_syntax[0] for each in association.accepted_contexts if each.abstract_syntax == sop_class]
    if not syntaxes:
        return Receipt(path, Fate.REFUSED, f"it does not accept {sop_class.name}")
    try:
        status = association.send_c_store(path if meta.TransferSyntaxUID in syntaxes else dcmread(path)).get("Status")
    except RuntimeError:
        status = None
    if status is None:
        return Receipt(path, Fate.BROKEN_OFF, "it broke off the transfer")
    if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        return Receipt(path, Fate.STORED)
    if status >> 8 == 0xA7:
        raise Unreachable(f"it is out of resources (status {status:04X})")
    final = status == SOP_CLASS_NOT_SUPPORTED or status >> 8 == 0xA9
    return Receipt(path, Fate.REFUSED if final else Fate.FAILED, f"it answers status {status:04X}")
