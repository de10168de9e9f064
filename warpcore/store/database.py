"""The connection to SQLite or PostgreSQL: transactions, migrations and wiping."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from warpcore.errors import UnavailableError, storage_errors, storage_full
from warpcore.settings import Settings
from warpcore.store import schema
from warpcore.store.sqlite import SqliteFile

REVISION = "0007"
_MIGRATION_LOCK = 0x77617270  # any number that all replicas agree on
_POSTGRES_OPTIONS = {
    "connect_timeout": 5,  # s
    "keepalives_idle": 10,  # s
    "tcp_user_timeout": 30_000,  # ms
    "prepare_threshold": None,  # behind PgBouncer, the next transaction may run on another connection
}
# Without the timeout, a host that vanishes would keep its gallery locked for hours.
_POSTGRES_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
_POSTGRES_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_POSTGRES_TIMEOUT}"
_POSTGRES_WRITE = f"BEGIN; {_POSTGRES_TIMEOUT}"


class Database:
    """The SQL store of one process. It may be used from any thread."""

    def __init__(self, settings: Settings) -> None:
        given = settings.database_url and settings.database_url.get_secret_value()
        default = sa.URL.create("sqlite", database=str(settings.data_dir / "warpcore.db"))
        url = sa.make_url(given) if given else default
        self._sqlite: SqliteFile | None = None
        self.purge_caches: Callable[[], None] = lambda: None
        options: dict[str, Any] = {"hide_parameters": True, "pool_size": 10, "max_overflow": 10}
        with storage_errors():
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            if url.get_backend_name() == "sqlite":
                self._sqlite = SqliteFile(url, **options)
                self.engine = self._sqlite.engine
            else:
                url = url.set(drivername="postgresql+psycopg")
                options |= {"pool_pre_ping": True, "isolation_level": "AUTOCOMMIT"}
                self.engine = sa.create_engine(url, connect_args=_POSTGRES_OPTIONS, **options)
            with FileLock(settings.data_dir / "migration.lock", mode=0o600):
                self._migrate()
        with self.read() as connection:
            self.id: str = connection.execute(sa.select(schema.installation.c.id)).scalar_one()

    @contextlib.contextmanager
    def connect(self) -> Iterator[sa.Connection]:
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
    def read(self) -> Iterator[sa.Connection]:
        """Give a connection that sees one state of the database, from its first statement to its last."""
        with self.connect() as connection, connection.begin():
            connection.exec_driver_sql("BEGIN" if self._sqlite else _POSTGRES_READ)
            yield connection

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Give a transaction, which is durable once the block ends."""
        turn = self._sqlite.writer if self._sqlite else contextlib.nullcontext()
        with turn, self.connect() as connection, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._sqlite else _POSTGRES_WRITE)
            yield connection
        if self._sqlite:
            self._sqlite.reserve.top_up()

    def spare_room(self) -> contextlib.AbstractContextManager[None]:
        """Let a block that erases or revokes use the room that SQLite keeps for a full disk."""
        return self._sqlite.reserve.lent() if self._sqlite else contextlib.nullcontext()

    def ping(self) -> None:
        """Raise unless the database answers."""
        with self.connect() as connection:
            connection.execute(sa.select(schema.installation))

    def wipe(self) -> None:
        """Remove what deletions have left in this host's caches, and in SQLite's write-ahead log."""
        self.purge_caches()  # first, since it waits for a copy in progress, which reads the log
        if self._sqlite:
            with storage_errors():
                self._sqlite.wipe(self.connect)

    def finish_wipe(self) -> None:
        """Try again a wipe that any process had to put off."""
        if self._sqlite and self._sqlite.owes_wipe():
            self.wipe()

    def shrink(self) -> bool:
        """Give some of SQLite's free pages back to the disk, and return whether there may be more."""
        return self._sqlite is not None and self._sqlite.shrink(self.connect)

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
