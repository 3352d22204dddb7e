"""What the pages and the JSON API show of the tables."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy.orm import selectinload

from emphysema_node.dicom.header import is_uid
from emphysema_node.dicom.identity import FILES, PDF_FILE, SCORES_FILE
from emphysema_node.jobs.site import Site
from emphysema_node.jobs.tables import Revision, Series, State, searchable
from emphysema_node.report.table import Row, scored_row

DOWNLOADS = (PDF_FILE, SCORES_FILE, *FILES.values())
# A form sends an empty field as an empty text.
Blank = BeforeValidator(lambda value: value or None)


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]


class Search(BaseModel):
    q: str = Field(
        "", max_length=200, pattern=r"^[^\x00]*$", description="Words of a name, ID or accession number, or a UID."
    )
    state: Annotated[State | None, Blank] = None
    since: Annotated[date | None, Blank] = Field(None, description="The earliest study date.")
    until: Annotated[date | None, Blank] = Field(None, description="The latest study date.")
    after: str = Field(
        "", max_length=64, pattern=r"^[\d.]*$", description="The UID of the last series of the page before."
    )
    limit: int = Field(50, ge=1, le=500)

    def query(self) -> sa.Select[Series]:
        words = [Series.search.contains(word, autoescape=True) for word in searchable(self.q).split()]
        found = sa.select(Series)
        if is_uid(uid := self.q.strip()) and "." in uid:
            words = [sa.or_(Series.uid == uid, Series.study_uid == uid, *words)]
        words += [Series.state == self.state] if self.state else []
        words += [Series.study_date >= f"{self.since:%Y%m%d}"] if self.since else []
        words += [Series.study_date.between("1", f"{self.until:%Y%m%d}")] if self.until else []
        if self.after:
            last = sa.select(Series.first_image_at).where(Series.uid == self.after).correlate(None).scalar_subquery()
            words += [Series.first_image_at <= last, (Series.first_image_at < last) | (Series.uid < self.after)]
        return found.where(*words).order_by(Series.first_image_at.desc(), Series.uid.desc())


class Record(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class DeliveryRecord(Record):
    destination: str
    pending: bool
    reason: str


class FetchRecord(Record):
    archive: str
    pending: bool
    reason: str


class RevisionRecord(Record):
    """Number 0 is the notice of a refusal."""

    number: int
    created_at: datetime
    seconds: float = Field(description="The time that the analysis took.")
    has_files: bool
    deliveries: list[DeliveryRecord]


class SeriesRecord(Record):
    uid: str
    study_uid: str
    patient_id: str
    patient_name: str
    accession_number: str
    study_date: str
    description: str
    state: State
    reason: str
    first_image_at: datetime
    last_image_at: datetime
    changed_at: datetime
    has_images: bool
    revisions: list[RevisionRecord]


class SeriesDetail(SeriesRecord):
    fetches: list[FetchRecord]
    scores: dict[str, Any] | None = Field(None, description="The latest scores.json.")
    files: list[str] = []
    folder: Path | None = Field(None, exclude=True)


def list_series(site: Site, search: Search) -> list[SeriesRecord]:
    loaded = selectinload(Series.revisions).selectinload(Revision.deliveries)
    with site.database.reading() as session:
        return list(
            map(SeriesRecord.model_validate, session.scalars(search.query().options(loaded).limit(search.limit)))
        )


def series_detail(site: TheSite, uid: str) -> SeriesDetail:
    with site.database.reading() as session:
        if not is_uid(uid) or not (series := session.get(Series, uid)):
            raise HTTPException(404, "No series has that UID.")
        detail = SeriesDetail.model_validate(series)
        if latest := (series.results or series.revisions)[-1:]:
            detail.scores, detail.folder = latest[0].scores or None, site.spool.results / latest[0].fingerprint
            detail.files = [name for name in DOWNLOADS if (detail.folder / name).exists()]
    return detail


TheSeries = Annotated[SeriesDetail, Depends(series_detail)]


def table_rows(site: Site, search: Search) -> Iterator[Row]:
    """Every series that the search finds. Each page is a short transaction, so that none holds up the node."""
    loaded = selectinload(Series.revisions).undefer(Revision.scores)
    while True:
        with site.database.reading() as session:
            page = session.scalars(search.query().options(loaded).limit(200)).all()
        if not page:
            return
        for series in page:
            scored: Row = scored_row(series.results[-1].scores) if series.results else {"status": series.state}
            yield scored | {
                "series_instance_uid": series.uid,
                "reason": series.reason,
                "patient_id": series.patient_id,
                "study_instance_uid": series.study_uid,
                "series_description": series.description,
                "state": series.state,
                "received": datetime.fromtimestamp(series.first_image_at, UTC).isoformat(timespec="seconds"),
            }
        search = search.model_copy(update={"after": page[-1].uid})
