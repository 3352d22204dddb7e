"""Opening the database, and bringing its schema up to date."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.orm import Session

from emphysema_node.config import BadSettings, Node

SQLITE_FILE = "node.sqlite"
MIGRATIONS = Path(__file__).with_name("migrations")
# Any number will do, as long as every process takes the same lock.
MIGRATION_LOCK = 0x656D7068


class Database:
    def __init__(self, node: Node) -> None:
        self.shared = node.database_url is not None
        if node.database_url:
            self.url = sa.make_url(re.sub(r"^[^:]+", "postgresql+psycopg", node.database_url.get_secret_value()))
            # A process that freezes inside a transaction must not keep its locks from the one that takes over.
            patience = f"-c idle_in_transaction_session_timeout={1000 * max(node.takeover_seconds, 15):.0f}"
            self.url = self.url.set(query={"options": patience, **self.url.query})
        else:
            self.url = sa.URL.create("sqlite", database=str(node.data_dir / SQLITE_FILE))
        # An error's message must not quote the patient's name that was being written.
        self.engine = sa.create_engine(
            self.url,
            hide_parameters=True,
            pool_pre_ping=self.shared,
            max_overflow=40,
            connect_args={"connect_timeout": 5} if self.shared else {"timeout": 30, "isolation_level": None},
        )
        if not self.shared:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. SQLite admits one writer at a time; on PostgreSQL, lock what you read `FOR UPDATE`."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            if not self.shared:
                session.execute(sa.text("BEGIN IMMEDIATE"))
            yield session

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.writing() as session:
            if self.shared:
                session.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            config.attributes["connection"] = session.connection()
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise BadSettings("node.data_dir: the database was written by a later version; run that one") from None


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # A commit is on disk when it returns, and a row that is erased is overwritten.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
