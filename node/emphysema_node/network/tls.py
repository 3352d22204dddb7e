"""TLS contexts, to DICOM's BCP 195 profile: TLS 1.2 or later."""

import ssl

from emphysema_node.config import BadSettings, Tls


def server_context(tls: Tls) -> ssl.SSLContext | None:
    if not tls.listen:
        return None
    context = _context(ssl.Purpose.CLIENT_AUTH, tls)
    context.verify_mode = ssl.CERT_REQUIRED if tls.require_client_certificate else ssl.CERT_NONE
    return context


def client_context(tls: Tls) -> ssl.SSLContext:
    """Checks the peer's certificate and name, against `trusted` or else the system's authorities."""
    context = _context(ssl.Purpose.SERVER_AUTH, tls)
    # A TLS 1.3 server sends session tickets unasked. pynetdicom takes them for a PDU and blocks on it before it has
    # sent its request.
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    return context


def _context(purpose: ssl.Purpose, tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(purpose, cafile=tls.trusted)
        if tls.certificate:
            context.load_cert_chain(tls.certificate, tls.key, password="")
    except OSError as error:
        raise BadSettings(f"tls: certificate, key and trusted must be PEM, and the key unencrypted: {error}") from None
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context
