"""Who may connect."""

import ipaddress
import socket
from collections.abc import Sequence

from emphysema_node.config import Peer


def identify(peers: Sequence[Peer], ae_title: str, address: str) -> Peer | None:
    """The first listed peer with this AE title whose host covers the address."""
    return next((peer for peer in peers if peer.ae_title == ae_title and _covers(peer.host, address)), None)


def _covers(host: str, address: str) -> bool:
    caller = ipaddress.ip_address(address)
    # A socket that listens on "::" sees IPv4 callers in this form.
    caller = getattr(caller, "ipv4_mapped", None) or caller
    try:
        return caller in ipaddress.ip_network(host, strict=False)
    except ValueError:
        pass
    # A name is looked up each time, since containers change their address.
    try:
        return any(ipaddress.ip_address(found[4][0]) == caller for found in socket.getaddrinfo(host, None))
    except OSError, UnicodeError:
        return False
