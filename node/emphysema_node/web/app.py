"""The HTTP application."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from emphysema_node import NAME, __version__

Checks = Callable[[], dict[str, bool]]


def create_app(alive: Checks, ready: Checks) -> FastAPI:
    app = FastAPI(title=NAME, version=__version__, docs_url=None, redoc_url=None)

    @app.get("/healthz", summary="Whether the process works, or needs a restart")
    def healthz() -> JSONResponse:
        return _verdict(alive())

    @app.get("/readyz", summary="Whether a series sent now would be stored and scored")
    def readyz() -> JSONResponse:
        return _verdict(alive() | ready())

    return app


def _verdict(checks: dict[str, bool]) -> JSONResponse:
    passed = all(checks.values())
    return JSONResponse({"ok": passed, "checks": checks}, 200 if passed else 503)
