"""Chores that keep the log true and short. Any process may do them."""

import time

import sqlalchemy as sa

from warpcore.store.database import Database
from warpcore.store.schema import visitors, visits

HEARTBEAT = 5.0
"""Seconds between a watcher's signs of life in the visits that it has open."""

_ABANDONED = 6 * HEARTBEAT
_AT_ONCE = 5000  # rows in one transaction


def tidy(database: Database) -> None:
    """End the visits whose watcher was killed, at its last sign of life, and erase what has expired."""
    now = time.time()
    last = sa.case((visits.c.touched > visits.c.started, visits.c.touched), else_=visits.c.started)
    _apply(database, sa.update(visits).values(ended=last, touched=None), visits.c.touched < now - _ABANDONED)
    expired = [_apply(database, sa.delete(table), table.c.expires <= now) for table in (visitors, visits)]
    if any(expired):
        database.wipe()


def _apply(database: Database, statement: sa.Update | sa.Delete, which: sa.ColumnElement[bool]) -> bool:
    """Return whether any row was chosen. If none is, as is usual, no write begins."""
    serial, applied = statement.table.c.serial, False
    while True:
        with database.connect() as connection:
            chosen = connection.scalars(sa.select(serial).where(which).limit(_AT_ONCE)).all()
        if not chosen:
            return applied
        with database.write() as connection:
            connection.execute(statement.where(serial.in_(chosen), which))
        applied = True
