"""What only SQLite needs: its settings, and the upkeep of its files."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa

from warpcore.errors import UnavailableError
from warpcore.store.reserve import Reserve

Connect: TypeAlias = Callable[[], contextlib.AbstractContextManager[sa.Connection]]

_OLDEST = (3, 35)  # the first with RETURNING and DROP COLUMN
_BUSY_MS = 60_000
_WIPE_TURN_MS = 100  # for which one try at wiping may keep writers waiting
_WIPE_SECONDS = 2.0  # far longer than any of our own reads
_SPARE_PAGES = 2048  # free pages that are left for reuse, and that are given back in one turn


class SqliteFile:
    """A database file, and this process's connections to it."""

    def __init__(self, url: sa.URL, **options: Any) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            message = (
                f"This Python has SQLite {sqlite3.sqlite_version}, and warpcore needs 3.35 or newer. "
                "Use a newer Python, or set WARPCORE_DATABASE_URL to a PostgreSQL database."
            )
            raise UnavailableError("database_unavailable", message)
        if not (path := Path(url.database or "")).exists():
            path.touch(0o600)
        self.writer = threading.Lock()  # waiting here is quicker than SQLite's polling
        self.engine = sa.create_engine(url, connect_args={"timeout": _BUSY_MS / 1000}, **options)
        self._reminder = path.with_name(f"{path.name}-wipe")  # a file, so that any process can finish a wipe
        self.reserve = Reserve(path)
        sa.event.listen(self.engine, "connect", _configure)

    def owes_wipe(self) -> bool:
        """Say whether a wipe was put off."""
        return self._reminder.exists()

    def wipe(self, connect: Connect) -> None:
        """Empty the write-ahead log, or put that off while a long reader, such as a backup, needs it."""
        deadline = time.monotonic() + (0 if self.owes_wipe() else _WIPE_SECONDS)
        while True:
            with self.writer, connect() as connection, _impatient(connection):
                self._reminder.unlink(missing_ok=True)
                try:
                    if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                        return
                except sa.exc.OperationalError:  # the file has no room for what is in the log
                    deadline = 0
                if time.monotonic() > deadline:
                    self._reminder.touch(0o600)
                    return
            time.sleep(_WIPE_TURN_MS / 1000)

    def shrink(self, connect: Connect) -> bool:
        """Give some free pages back to the disk, and return whether there were any to spare."""
        # On a full disk, and in a file made without `auto_vacuum`, the pages stay for reuse.
        with self.writer, connect() as connection, contextlib.suppress(sqlite3.OperationalError):
            spare = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one() > _SPARE_PAGES
            if spare and connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
                driver: Any = connection.connection.driver_connection
                driver.executescript(f"PRAGMA incremental_vacuum({_SPARE_PAGES})")  # `execute` frees one page
                return True
        return False


@contextlib.contextmanager
def _impatient(connection: sa.Connection) -> Iterator[None]:
    connection.exec_driver_sql(f"PRAGMA busy_timeout={_WIPE_TURN_MS}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_MS}")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database` begins transactions itself
    if not connection.execute("PRAGMA page_count").fetchone()[0]:
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
