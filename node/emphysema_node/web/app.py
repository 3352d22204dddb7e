"""The HTTP application."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.exceptions import HTTPException

from emphysema_node import NAME, __version__
from emphysema_node.jobs.site import Site
from emphysema_node.web import api, pages
from emphysema_node.web.access import HEADERS, Gate
from emphysema_node.web.metrics import SiteCollector

Checks = Callable[[], dict[str, bool]]


def create_app(site: Site, alive: Checks, ready: Checks) -> FastAPI:
    app = FastAPI(title=NAME, version=__version__, openapi_url=None)
    app.state.site = site
    guarded = [Depends(Gate(site.settings.web))]
    app.include_router(api.router, dependencies=guarded)
    app.include_router(pages.router, dependencies=guarded)
    app.add_api_route("/openapi.json", lambda: app.openapi(), dependencies=guarded, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.middleware("http")(_with_headers)
    app.exception_handler(HTTPException)(_explain)
    app.exception_handler(RequestValidationError)(_explain)
    registry = CollectorRegistry()
    registry.register(SiteCollector(site))
    ProcessCollector(registry=registry)

    @app.get("/healthz", summary="Whether the process works, or needs a restart")
    def healthz() -> JSONResponse:
        return _verdict(alive())

    @app.get("/readyz", summary="Whether a series sent now would be stored and scored")
    def readyz() -> JSONResponse:
        return _verdict(alive() | ready())

    @app.get("/metrics", summary="Prometheus metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _with_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    response.headers.update(HEADERS)
    return response


def _explain(request: Request, error: HTTPException | RequestValidationError) -> Response:
    if isinstance(error, RequestValidationError):
        error = HTTPException(422, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()))
    if "text/html" in request.headers.get("accept", ""):
        response: Response = pages.page("error", error.status_code, message=error.detail)
    else:
        response = JSONResponse({"detail": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _verdict(checks: dict[str, bool]) -> JSONResponse:
    passed = all(checks.values())
    return JSONResponse({"ok": passed, "checks": checks}, 200 if passed else 503)
