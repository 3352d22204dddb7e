"""The commands that run and look after a node."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emphysema_node.cli.common import ConfigOption, Exit, JsonOption, fail, print_table, say, settings_from

if TYPE_CHECKING:
    from emphysema_node.jobs.site import Site

SeriesArgument = Annotated[str, typer.Argument(help="The SeriesInstanceUID, as `jobs` lists it.")]
LimitOption = Annotated[int, typer.Option(min=1, help="How many of the latest to show.")]


class Role(StrEnum):
    ALL = "all"
    RECEIVER = "receiver"
    WORKER = "worker"


def serve(
    config: ConfigOption = None,
    role: Annotated[Role, typer.Option(help="Only receive, or only analyse and send. Needs PostgreSQL.")] = Role.ALL,
) -> None:
    """Run the node."""
    with settings_from(config) as settings, _database_errors():
        from emphysema_node.serve import serve

        serve(settings, role.value)


def check(config: ConfigOption = None) -> None:
    """Check the settings, and echo every peer that has a port."""
    from emphysema_node.network.sender import Unreachable, echo
    from emphysema_node.network.tls import client_context, server_context

    with settings_from(config) as settings:
        server_context(settings.tls)
        client_context(settings.tls)
        models = len(settings.knowledge.estimators) + bool(settings.knowledge.yardstick.model)
    print("The settings are valid" + (f", with {models} model(s)." if models else "."))
    silent = False
    for peer in settings.peers:
        try:
            if peer.port:
                echo(settings, peer)
            verdict = "answers" if peer.port else "only sends"
        except Unreachable as reason:
            silent, verdict = True, f"FAILED: {reason}"
        print(f"{peer.ae_title} at {peer.host}{f':{peer.port}' if peer.port else ''} {verdict}")
    sys.exit(Exit.OTHER if silent else Exit.DONE)


def health(config: ConfigOption = None) -> None:
    """Exit 0 if the node on this machine works. The container's health check runs this."""
    from http.client import HTTPConnection

    with settings_from(config) as settings:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.web.host, settings.web.host)
    connection = HTTPConnection(host, settings.web.port, timeout=10)
    connection.request("GET", "/healthz")
    answer = connection.getresponse()
    print(answer.read().decode())
    sys.exit(Exit.DONE if answer.status == 200 else Exit.OTHER)


def jobs(
    config: ConfigOption = None,
    state: Annotated[str | None, typer.Option(help="Only series in this state.")] = None,
    limit: LimitOption = 50,
    as_json: JsonOption = False,
) -> None:
    """List series with their state and reason, latest first."""
    import sqlalchemy as sa

    from emphysema_node.jobs.tables import Series, State

    query = sa.select(Series.first_image_at, Series.uid, Series.state, Series.reason)
    if state:
        if state.lower() not in list(State):
            fail(f"--state is one of: {', '.join(State)}", Exit.USAGE)
        query = query.where(Series.state == state.lower())
    with _site(config) as site, site.database.reading() as session:
        rows = session.execute(query.order_by(Series.first_image_at.desc()).limit(limit)).all()
    _print(("received", "series", "state", "reason"), [(_moment(at), *rest) for at, *rest in rows], as_json)


def audit(
    config: ConfigOption = None, series: str | None = None, limit: LimitOption = 50, as_json: JsonOption = False
) -> None:
    """Show who sent what, where results went, and what operators did, latest first."""
    import sqlalchemy as sa

    from emphysema_node.jobs.tables import AuditEntry

    query = sa.select(AuditEntry).where(AuditEntry.series_uid == series if series else sa.true())
    with _site(config) as site, site.database.reading() as session:
        entries = session.scalars(query.order_by(AuditEntry.id.desc()).limit(limit))
        rows = [(_moment(e.at), e.action, e.party, e.series_uid or "", e.detail) for e in entries]
    _print(("time", "action", "party", "series", "detail"), rows, as_json)


def retry(series: SeriesArgument, config: ConfigOption = None) -> None:
    """Try again whatever failed: a series that was set aside, or files that a destination did not store."""
    _order("retry", series, config)


def rerun(series: SeriesArgument, config: ConfigOption = None) -> None:
    """Analyse a series again with today's version and settings. Results that differ go out as a revision."""
    _order("rerun", series, config)


def resend(series: SeriesArgument, config: ConfigOption = None) -> None:
    """Send a series' latest results again, under the same UIDs."""
    _order("resend", series, config)


def erase(
    patient_id: str,
    config: ConfigOption = None,
    issuer: Annotated[str | None, typer.Option(help="IssuerOfPatientID, where several use this ID.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete all that the node holds of one patient: images, results and scores."""
    from emphysema_node.jobs import operations

    with _site(config) as site:
        if not yes:
            typer.confirm("Erase this patient's images, results and scores for good?", abort=True, err=True)
        say(f"Erased {operations.erase(site, patient_id, issuer, _operator())} series. Copies in the PACS remain.")


def backup(folder: Path, config: ConfigOption = None) -> None:
    """Copy the data folder, safely while the node runs. To restore, make the copy the data folder."""
    from emphysema_node.jobs import operations

    with _site(config) as site:
        operations.back_up(site, folder)
        say(f"Copied to {folder}." + (" Back up PostgreSQL with pg_dump." if site.database.shared else ""))


COMMANDS = (serve, check, health, jobs, audit, retry, rerun, resend, erase, backup)


def _order(operation: str, series: str, config: Path | None) -> None:
    from emphysema_node.jobs import operations

    with _site(config) as site:
        getattr(operations, operation)(site, series, _operator())
    say("Ordered. The node does it now, or when it next runs.")


@contextmanager
def _site(config: Path | None) -> Iterator[Site]:
    from emphysema_node.jobs.database import SQLITE_FILE
    from emphysema_node.jobs.operations import CannotDo
    from emphysema_node.jobs.site import open_site

    with settings_from(config) as settings, _database_errors():
        if not settings.node.database_url and not (settings.node.data_dir / SQLITE_FILE).exists():
            fail(f"No node has run on {settings.node.data_dir}. Give the node's settings with --config.", Exit.USAGE)
        try:
            yield open_site(settings)
        except CannotDo as reason:
            fail(str(reason), Exit.OTHER)


@contextmanager
def _database_errors() -> Iterator[None]:
    from sqlalchemy.exc import DatabaseError

    try:
        yield
    except DatabaseError as error:
        fail(f"The database cannot be used: {str(error.orig).splitlines()[0]}", Exit.OTHER)


def _operator() -> str:
    return f"user {os.environ.get('SUDO_USER') or os.environ.get('USER') or os.getuid()}"


def _moment(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")


def _print(header: Sequence[str], rows: Sequence[Sequence[object]], as_json: bool) -> None:
    if as_json:
        print(json.dumps([dict(zip(header, row, strict=True)) for row in rows], indent=1))
    else:
        print_table(header, rows)
