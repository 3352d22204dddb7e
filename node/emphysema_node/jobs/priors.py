"""A patient's earlier scans: which ones the node holds, fetching more, and revising when one comes late."""

import time

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from emphysema_node.cohort.patients import Patient, is_before, is_placeholder
from emphysema_node.jobs.site import Site, TryAgain, audit
from emphysema_node.jobs.tables import SCORED, UNDER_WAY, Fetch, Revision, Series, State
from emphysema_node.logs import log
from emphysema_node.network.query import find_priors, retrieve
from emphysema_node.network.sender import Unreachable
from emphysema_node.report.scores import Scores

MOST_PRIORS = 30
# With the pauses between them, these span about half an hour.
MOST_FETCH_TRIES = 35


def latest_revision(site: Site, session: Session, series: Series) -> Revision | None:
    """The results that stand for this series: its own, or where only the best is wanted, its study's."""
    rivals = Series.uid == series.uid
    if site.settings.selection.series == "best":
        rivals |= (Series.study_uid == series.study_uid) & (Series.patient_id == series.patient_id)
    scored = sa.select(Revision).join(Series).where(rivals, Revision.number > 0)
    return session.scalar(scored.order_by(Revision.id.desc()).limit(1))


def earlier_scores(site: Site, session: Session, series: Series) -> tuple[Scores, ...]:
    """Those under the same ID, from the same issuer or archive. The worker checks the rest against the images."""
    earlier = _others(series).where(Series.study_date <= series.study_date, Series.revisions.any())
    found = {}
    for other in session.scalars(earlier.order_by(Series.study_date.desc(), Series.uid).limit(MOST_PRIORS)):
        revision = latest_revision(site, session, other) if is_before(other.moment, series.moment) else None
        if revision and (series.issuer or _archives(series) <= _archives(revision.series)):
            found[revision.id] = revision.scores
    return tuple(found.values())


def note_scored(site: Site, session: Session, series: Series) -> None:
    """Later scans of the patient may now have a change to report, and an archive may hold earlier ones."""
    for other in session.scalars(_others(series).where(Series.has_images, Series.state.in_((*UNDER_WAY, *SCORED)))):
        if is_before(series.moment, other.moment):
            other.stale = True
    if series.is_prior or series.fetches or not series.study_date or is_placeholder(series.patient_id):
        return
    involved = series.destinations | {transfer.sender for transfer in series.transfers}
    for title, peer in site.settings.destinations.items():
        if peer.fetch_priors and title in involved:
            series.fetches.append(fetch := Fetch(archive=title))
            fetch.new_job()


def revise_stale(site: Site) -> None:
    """Once nothing more of a patient is on its way, so that five priors make one revision."""
    other = aliased(Series)
    coming = other.state.in_(UNDER_WAY) | other.fetches.any(Fetch.job.is_not(None) & (Fetch.tries == 0))
    ready = sa.select(Series).where(Series.stale, ~sa.exists().where(other.patient_id == Series.patient_id, coming))
    with site.database.reading() as session:
        uids = session.scalars(ready.with_only_columns(Series.uid)).all()
    for uid in uids:
        with site.database.writing() as session:
            if series := session.scalar(ready.where(Series.uid == uid).with_for_update(of=Series)):
                series.stale, latest = False, latest_revision(site, session, series)
                current = latest and latest.series is series and series.state in SCORED
                if current and series.has_images and not series.is_prior:
                    series.become(State.WAITING, time.time(), "An earlier scan was scored.", due_at=time.time())


def fetch_priors(site: Site, job: str) -> None:
    with site.database.reading() as session:
        if not (fetch := session.scalar(sa.select(Fetch).where(Fetch.job == job))):
            return
        scores, archive = fetch.series.results[-1].scores, site.settings.destinations.get(fetch.archive)
        # A study that came from this archive, and was scored or refused, is not worth having again.
        seen = session.scalars(_others(fetch.series).where(Series.state.in_((*SCORED, State.REFUSED))))
        held = [series for series in seen if fetch.series.issuer or fetch.archive in _archives(series)]
        known = {series.study_uid if series.results else series.uid for series in held}
    try:
        if archive is None:
            raise Unreachable("it is no longer a peer with a port")
        priors = find_priors(
            site.settings, archive, Patient(**scores["patient"]), fetch.series.moment, scores["scan"]["slices"]
        )
        wanted = [pair for pair in priors if not known.intersection(pair)]
        for study_uid, series_uid in wanted:
            with site.database.writing() as session:
                session.execute(sa.update(Fetch).where(Fetch.job == job).values(moving=series_uid))
                audit(session, "fetch", fetch.archive, series_uid)
            retrieve(site.settings, archive, study_uid, series_uid)
    except Unreachable as fault:
        log.warning("priors not fetched", series=fetch.series_uid, archive=fetch.archive, reason=str(fault))
        again = fetch.tries + 1 < MOST_FETCH_TRIES
        _record(site, job, f"{fault}{'; trying again' if again else ''}", again=again)
        if again:
            raise TryAgain from None
    else:
        _record(site, job, f"{len(wanted)} series retrieved", again=False)


def _record(site: Site, job: str, reason: str, *, again: bool) -> None:
    outcome = {"moving": None, "reason": reason, "tries": Fetch.tries + 1, "job": job if again else None}
    with site.database.writing() as session:
        session.execute(sa.update(Fetch).where(Fetch.job == job).values(outcome))


def _others(series: Series) -> sa.Select[Series]:
    """The series of other studies under this one's ID."""
    same = (Series.patient_id == series.patient_id) & (Series.issuer == series.issuer)
    return sa.select(Series).where(same & (not is_placeholder(series.patient_id)), Series.study_uid != series.study_uid)


def _archives(series: Series) -> set[str]:
    """Where its ID has meaning: where its results go, or else where it came from."""
    return series.destinations or {transfer.sender for transfer in series.transfers}
