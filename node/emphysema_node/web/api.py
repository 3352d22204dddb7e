"""The JSON API. The pages' buttons and downloads use it too."""

import tempfile
from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel

from emphysema_node.jobs import operations
from emphysema_node.jobs.site import audit
from emphysema_node.network.sender import Unreachable, echo
from emphysema_node.report.table import TABLE_FILE, write_table
from emphysema_node.web.access import operator_of
from emphysema_node.web.records import Search, SeriesDetail, SeriesRecord, TheSeries, TheSite, list_series, table_rows

router = APIRouter(prefix="/api")
MEDIA_TYPES = {"dcm": "application/dicom", "pdf": "application/pdf", "json": "application/json"}


class Answer(BaseModel):
    detail: str


class PeerRecord(BaseModel):
    ae_title: str
    host: str
    port: int | None
    tls: bool
    destinations: tuple[str, ...]
    fetch_priors: bool


@router.get("/series", summary="Series, latest first")
def series(site: TheSite, search: Annotated[Search, Query()]) -> list[SeriesRecord]:
    return list_series(site, search)


@router.get("/series/{uid}", summary="One series, with its scores")
def one_series(detail: TheSeries) -> SeriesDetail:
    return detail


@router.get("/series/{uid}/files/{name}", summary="One of the latest result files")
def file(detail: TheSeries, name: str) -> FileResponse:
    if name not in detail.files or not detail.folder:
        raise HTTPException(404, "There is no such file, or it has expired.")
    return FileResponse(detail.folder / name, media_type=MEDIA_TYPES[name.rpartition(".")[2]], filename=name)


@router.post("/series/{uid}/{operation}", status_code=202, summary="Order what the command of that name does")
def order(site: TheSite, detail: TheSeries, operation: Literal["rerun", "resend", "retry"], request: Request) -> Answer:
    try:
        getattr(operations, operation)(site, detail.uid, operator_of(request))
    except operations.CannotDo as reason:
        raise HTTPException(409, str(reason)) from None
    site.changed.set()
    return Answer(detail="Ordered.")


@router.get(f"/{TABLE_FILE}", summary="A row for every series that the search finds, without a limit")
def table(site: TheSite, search: Annotated[Search, Query()], request: Request) -> StreamingResponse:
    def chunks() -> Iterator[str]:
        yield "\ufeff"
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=site.spool.root) as written:
            write_table(table_rows(site, search), written)
            written.seek(0)
            yield from iter(lambda: written.read(2**16), "")

    with site.database.writing() as session:
        audit(session, "export", operator_of(request), None)
    disposition = {"Content-Disposition": f'attachment; filename="{TABLE_FILE}"'}
    return StreamingResponse(chunks(), media_type="text/csv", headers=disposition)


@router.get("/peers", summary="The peers in the settings")
def peers(site: TheSite) -> list[PeerRecord]:
    return [PeerRecord.model_validate(peer, from_attributes=True) for peer in site.settings.peers]


@router.post("/echo", summary="Send a C-ECHO to a peer that has a port")
def echo_peer(site: TheSite, ae_title: str) -> Answer:
    if not (peer := site.settings.destinations.get(ae_title)):
        raise HTTPException(404, "No peer with a port has that AE title.")
    try:
        echo(site.settings, peer)
    except Unreachable as reason:
        raise HTTPException(502, f"Failed: {reason}.") from None
    return Answer(detail="It answers.")
