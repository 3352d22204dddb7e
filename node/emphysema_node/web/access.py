"""Who may see patient data."""

import ipaddress
import secrets
import socket
import time
from collections import deque
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBasic, HTTPBasicCredentials

from emphysema_node import NAME
from emphysema_node.config import Web

MOST_GUESSES_A_MINUTE = 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """A dependency of every route but health and metrics."""

    def __init__(self, web: Web) -> None:
        self._password = web.password.get_secret_value().encode() if web.password else None
        self._open = web.host == "localhost" or ((address := _address(web.host)) is not None and address.is_loopback)
        self._names = {name.casefold() for name in ("localhost", socket.gethostname(), web.host, *web.names)}
        self._guesses: deque[tuple[float, str]] = deque(maxlen=10_000)

    async def __call__(
        self, request: Request, given: Annotated[HTTPBasicCredentials | None, Depends(HTTPBasic(auto_error=False))]
    ) -> None:
        if not self._password and not self._open:
            raise HTTPException(403, "On this address only health and metrics are served until web.password is set.")
        # Another site's page can reach us under a name of its own (DNS rebinding), but not under an address.
        host, origin = request.headers.get("host", "").casefold(), request.headers.get("origin")
        name = host.rpartition("]")[0].removeprefix("[") or host.partition(":")[0]
        if name not in self._names and not _address(name):
            raise HTTPException(400, "This host name is not listed in web.names.")
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.method != "GET"
        if foreign or (origin is not None and urlsplit(origin.casefold()).netloc != host):
            raise HTTPException(403, "The request comes from another site.")
        if self._password:
            self._check_password(self._password, given, request.client.host if request.client else "")

    def _check_password(self, password: bytes, given: HTTPBasicCredentials | None, client: str) -> None:
        now = time.monotonic()
        while self._guesses and self._guesses[0][0] < now - 60:
            self._guesses.popleft()
        if sum(who == client for _, who in self._guesses) >= MOST_GUESSES_A_MINUTE:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.")
        if not given or not secrets.compare_digest(given.password.encode(), password):
            self._guesses += [(now, client)] if given else []
            raise HTTPException(401, "The password is needed.", {"WWW-Authenticate": f'Basic realm="{NAME}"'})


def operator_of(request: Request) -> str:
    return f"web user at {request.client.host if request.client else 'an unknown address'}"


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
