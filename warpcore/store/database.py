"""The connection to SQLite or PostgreSQL: transactions, migrations and wiping."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from warpcore.errors import UnavailableError, storage_errors, storage_full
from warpcore.settings import Settings
from warpcore.store import schema

REVISION = "0004"
_MIGRATION_LOCK = 0x77617270  # any number that all replicas agree on
_POSTGRES_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}  # s, s, ms
# Without the timeout, a host that vanishes would keep its gallery locked for hours.
_POSTGRES_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'"


class Database:
    """The SQL store of one process. It may be used from any thread."""

    def __init__(self, settings: Settings) -> None:
        given = settings.database_url and settings.database_url.get_secret_value()
        default = sa.URL.create("sqlite", database=str(settings.data_dir / "warpcore.db"))
        url = sa.make_url(given) if given else default
        self._sqlite = url.get_backend_name() == "sqlite"
        self._writer: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        options: dict[str, Any] = {"hide_parameters": True, "pool_size": 10, "max_overflow": 10}
        with storage_errors():
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._sqlite:
                self._writer = threading.Lock()  # waiting here is quicker than SQLite's polling
                if not (path := Path(url.database or "")).exists():
                    path.touch(0o600)
                self.engine = sa.create_engine(url, connect_args={"timeout": 60}, **options)
                sa.event.listen(self.engine, "connect", _configure_sqlite)
            else:
                url = url.set(drivername="postgresql+psycopg")
                options |= {"pool_pre_ping": True, "isolation_level": "AUTOCOMMIT"}
                self.engine = sa.create_engine(url, connect_args=_POSTGRES_TIMEOUTS, **options)
            with FileLock(settings.data_dir / "migration.lock", mode=0o600):
                self._migrate()
        with self.read() as connection:
            self.id: str = connection.execute(sa.select(schema.installation.c.id)).scalar_one()

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Give a connection on which each statement sees all that was committed before it."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError) as error:
            cause = getattr(error, "orig", error)
            if (
                getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL"
                or getattr(cause, "sqlstate", "") == "53100"
            ):
                raise storage_full() from error
            reason = str(cause).partition("\n")[0]
            raise UnavailableError(
                "database_unavailable", f"The database is unavailable: {reason}"
            ) from error

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Give a transaction, which is durable once the block ends."""
        with self._writer, self.read() as connection, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._sqlite else _POSTGRES_BEGIN)
            yield connection

    def ping(self) -> None:
        """Raise unless the database answers."""
        with self.read() as connection:
            connection.execute(sa.select(schema.installation))

    def wipe(self) -> None:
        """Empty SQLite's write-ahead log, which holds copies of deleted rows."""
        if self._sqlite:
            with self._writer, self.read() as connection:
                # A checkpoint that another process is running makes this one give up at once.
                for _ in range(100):
                    if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                        return
                    time.sleep(0.02)
            raise UnavailableError(
                "database_unavailable", "Deleted, but the database is too busy to wipe its log."
            )

    def _migrate(self) -> None:
        with self.read() as connection:
            if _revision(connection) == REVISION:
                return
        from alembic import command, config

        with self.write() as connection:
            if not self._sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            if _revision(connection) > REVISION:
                raise UnavailableError(
                    "newer_database", "The database is from a newer warpcore. Upgrade this one."
                )
            setup = config.Config(attributes={"connection": connection})
            setup.set_main_option("script_location", "warpcore.store:migrations")
            command.upgrade(setup, "head")


def _revision(connection: sa.Connection) -> str:
    if not sa.inspect(connection).has_table("alembic_version"):
        return ""
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database.write` begins transactions itself
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
