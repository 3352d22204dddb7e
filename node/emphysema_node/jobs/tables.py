"""The node's tables. Times are seconds since the epoch. A change here needs a migration."""

import unicodedata
import uuid
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, Double, ForeignKey, Index, MetaData, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from emphysema_node.dicom.identity import Predecessor


class State(StrEnum):
    RECEIVING = "receiving"
    WAITING = "waiting"
    QUEUED = "queued"
    ANALYSING = "analysing"
    SENDING = "sending"
    DELIVERED = "delivered"
    # Scored, but a destination did not take everything.
    UNDELIVERED = "undelivered"
    SKIPPED = "skipped"
    REFUSED = "refused"
    # Set aside, after crashing, hanging or exhausting its worker.
    FAILED = "failed"


UNDER_WAY = (State.RECEIVING, State.WAITING, State.QUEUED, State.ANALYSING)
SCORED = (State.SENDING, State.DELIVERED, State.UNDELIVERED)


def searchable(text: str) -> str:
    """Without letter case, accents, or the marks between the parts of a name."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(" " if letter in "^=," else letter for letter in letters if not unicodedata.combining(letter))


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_N_label)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {str: Text, float: Double, dict[str, Any]: JSON(none_as_null=True)}  # noqa: RUF012


class Job:
    """`job` is the ID of the one workflow that may act on the row; `enqueued`, whether DBOS has been told of it.

    Changing `job` therefore cancels whatever is under way, on any machine.
    """

    job: Mapped[str | None] = mapped_column(index=True)
    enqueued: Mapped[bool] = mapped_column(default=False)

    @property
    def pending(self) -> bool:
        return self.job is not None

    def new_job(self) -> None:
        self.job, self.enqueued = uuid.uuid4().hex, False


class Series(Job, Base):
    __tablename__ = "series"
    __table_args__ = (Index(None, "state", "first_image_at"), Index(None, "has_images", "changed_at"))

    uid: Mapped[str] = mapped_column(primary_key=True)
    study_uid: Mapped[str] = mapped_column(index=True)
    patient_id: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str]
    patient_name: Mapped[str]
    accession_number: Mapped[str] = mapped_column(index=True)
    study_date: Mapped[str] = mapped_column(index=True)
    study_time: Mapped[str]
    description: Mapped[str]
    # What the web page searches: name, ID and accession number, case-folded.
    search: Mapped[str]
    # How unsuitable its header looks; of a study's series that are due together, the lowest goes first.
    rank: Mapped[int] = mapped_column(default=0)
    state: Mapped[str]
    reason: Mapped[str] = mapped_column(default="")
    first_image_at: Mapped[float] = mapped_column(index=True)
    last_image_at: Mapped[float]
    changed_at: Mapped[float]
    due_at: Mapped[float | None] = mapped_column(index=True)
    tries: Mapped[int] = mapped_column(default=0)
    # An outcome that is held back until the quiet period has passed.
    draft: Mapped[dict[str, Any] | None]
    has_images: Mapped[bool] = mapped_column(default=False)
    # An earlier scan of the patient has been scored since this one's analysis began.
    stale: Mapped[bool] = mapped_column(default=False, index=True)

    fetches: Mapped[list[Fetch]] = relationship(back_populates="series", cascade="all, delete-orphan")
    transfers: Mapped[list[Transfer]] = relationship(cascade="all, delete-orphan")
    revisions: Mapped[list[Revision]] = relationship(
        back_populates="series", cascade="all, delete-orphan", order_by="Revision.id"
    )

    @property
    def moment(self) -> tuple[str, str]:
        return self.study_date, self.study_time

    @property
    def results(self) -> list[Revision]:
        return [revision for revision in self.revisions if revision.number]

    @property
    def is_prior(self) -> bool:
        """Whether it is here only because we asked an archive for it."""
        return bool(self.transfers) and all(transfer.fetched for transfer in self.transfers)

    @property
    def destinations(self) -> set[str]:
        return {title for transfer in self.transfers for title in transfer.destinations.split("\\") if title}

    def become(self, state: State, now: float, reason: str = "", *, due_at: float | None = None) -> None:
        """Enter a state in which no job is under way."""
        self.state, self.reason, self.changed_at, self.due_at, self.job = state, reason, now, due_at, None


class Transfer(Base):
    """The images of one series in one association."""

    __tablename__ = "transfers"

    id: Mapped[int] = mapped_column(primary_key=True)
    series_uid: Mapped[str] = mapped_column(ForeignKey("series.uid"), index=True)
    executor: Mapped[str]
    sender: Mapped[str]
    # It answers a C-MOVE of ours, and so has no destinations.
    fetched: Mapped[bool]
    # The AE titles that the sender's results go to, with a backslash between them.
    destinations: Mapped[str]
    last_image_at: Mapped[float]
    open: Mapped[bool] = mapped_column(index=True)


class Fetch(Job, Base):
    """The search of one archive for the priors of one series. It is pending while it has a job."""

    __tablename__ = "fetches"

    id: Mapped[int] = mapped_column(primary_key=True)
    series_uid: Mapped[str] = mapped_column(ForeignKey("series.uid"), index=True)
    archive: Mapped[str]
    # The series that is being retrieved.
    moving: Mapped[str | None] = mapped_column(index=True)
    tries: Mapped[int] = mapped_column(default=0)
    reason: Mapped[str] = mapped_column(default="")

    series: Mapped[Series] = relationship(back_populates="fetches")


class Revision(Job, Base):
    """One set of results, or with the number 0 the notice of a refusal. Its files are in the folder named by its
    fingerprint. It has a job until its pictures are drawn.
    """

    __tablename__ = "revisions"
    # The second index lets the metrics sum without reading every row's scores.
    __table_args__ = (Index(None, "has_files", "written_at"), Index(None, "number", "seconds"))

    id: Mapped[int] = mapped_column(primary_key=True)
    series_uid: Mapped[str] = mapped_column(ForeignKey("series.uid"), index=True)
    fingerprint: Mapped[str] = mapped_column(unique=True)
    number: Mapped[int]
    # The fingerprint of the revision before it.
    replaces: Mapped[str | None]
    created_at: Mapped[float]
    written_at: Mapped[float]
    seconds: Mapped[float]
    # The table positions that the results depend on, and the digest of the images there.
    low_mm: Mapped[float]
    high_mm: Mapped[float]
    span_digest: Mapped[str]
    scores: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    has_files: Mapped[bool] = mapped_column(default=True)
    # Why the pictures were given up, after how many tries.
    tries: Mapped[int] = mapped_column(default=0)
    reason: Mapped[str] = mapped_column(default="")

    series: Mapped[Series] = relationship(back_populates="revisions")
    deliveries: Mapped[list[Delivery]] = relationship(
        back_populates="revision", cascade="all, delete-orphan", order_by="Delivery.id"
    )

    @property
    def predecessor(self) -> Predecessor | None:
        return Predecessor(self.replaces, self.number - 1) if self.replaces else None


class Delivery(Job, Base):
    """One revision's way to one destination. It is pending while it has a job."""

    __tablename__ = "deliveries"
    __table_args__ = (UniqueConstraint("revision_id", "destination"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    revision_id: Mapped[int] = mapped_column(ForeignKey("revisions.id"))
    destination: Mapped[str]
    # By file name: "" once it is stored, or else why it was given up.
    settled: Mapped[dict[str, Any]] = mapped_column(default=dict)
    strikes: Mapped[int] = mapped_column(default=0)
    reason: Mapped[str] = mapped_column(default="")

    revision: Mapped[Revision] = relationship(back_populates="deliveries")

    @property
    def failed(self) -> bool:
        return any(self.settled.values())


class AuditEntry(Base):
    """Who sent what, where results went, and what operators did. It outlives an erased series, without its UID."""

    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[float]
    action: Mapped[str]
    party: Mapped[str]
    series_uid: Mapped[str | None] = mapped_column(index=True)
    detail: Mapped[str] = mapped_column(default="")


class Executor(Base):
    """A running process of the node."""

    __tablename__ = "executors"

    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[float]
