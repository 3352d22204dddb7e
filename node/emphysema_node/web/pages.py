"""The pages. Jinja escapes every value."""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any

import jinja2
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import HTMLResponse

from emphysema_node import DISCLAIMER, NAME, __version__
from emphysema_node.dicom.header import Unreadable
from emphysema_node.dicom.pixels import Undecodable
from emphysema_node.jobs.tables import State
from emphysema_node.report.outputs import FIGURES_FILE
from emphysema_node.report.trend import trend_figures
from emphysema_node.report.wording import day, person, summarize
from emphysema_node.web import viewer
from emphysema_node.web.records import Search, SeriesDetail, TheSeries, TheSite, list_series

router = APIRouter(include_in_schema=False)


def _moment(at: datetime) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M:%S}"


def _seconds(span: timedelta) -> str:
    """Images that came again after the scores leave no span to show."""
    return f"{span.total_seconds():.1f} s" if span >= timedelta() else ""


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)
_templates.globals |= {"name": NAME, "version": __version__, "notice": DISCLAIMER}
_templates.filters |= {"day": lambda text: text and day(text), "person": person, "moment": _moment, "seconds": _seconds}


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)


@router.get("/")
def listing(site: TheSite, search: Annotated[Search, Query()], request: Request) -> HTMLResponse:
    found = list_series(site, search)
    older = request.url.include_query_params(after=found[-1].uid).query if len(found) == search.limit else None
    whole = request.url.remove_query_params("after").query
    return page("list", found=found, search=search, states=list(State), older=older, whole=whole)


@router.get("/peers")
def peers(site: TheSite) -> HTMLResponse:
    return page("peers", settings=site.settings)


@router.get("/series/{uid}")
def series(detail: TheSeries) -> HTMLResponse:
    slices = 0
    with suppress(OSError):
        slices = len(viewer.slices_in(detail.folder)["frames"]) if detail.folder and detail.has_images else 0
    summary = summarize(detail.scores) if detail.scores else None
    kinds = [kind for kind in viewer.KINDS if f"{kind}.seg.dcm" in detail.files]
    return page("series", series=detail, summary=summary, figures=_figures(detail), slices=slices, kinds=kinds)


@router.get("/series/{uid}/figures/{name}.svg")
def figure(detail: TheSeries, name: str) -> Response:
    if not (svg := _figures(detail).get(name)):
        raise HTTPException(404, "There is no such figure, or it has expired.")
    return Response(svg, media_type="image/svg+xml")


@router.get("/series/{uid}/slices/{index}.png")
def one_slice(site: TheSite, detail: TheSeries, index: Annotated[int, Path(ge=0)], masks: str = "") -> Response:
    with suppress(OSError, IndexError, Unreadable, Undecodable):
        if detail.folder:
            picture = viewer.slice_png(site.spool.series_folder(detail.uid), detail.folder, index, masks.split(","))
            return Response(picture, media_type="image/png")
    raise HTTPException(404, "There is no such slice, or the images have been deleted.")


def _figures(detail: SeriesDetail) -> dict[str, str]:
    trends = trend_figures(detail.scores.get("change")) if detail.scores else []
    figures = {f"trend-{number}": svg for number, svg in enumerate(trends)}
    with suppress(OSError):
        figures |= json.loads((detail.folder / FIGURES_FILE).read_bytes()) if detail.folder else {}
    return figures
