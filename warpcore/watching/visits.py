"""Reading the log of visits."""

import math
import time
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from warpcore.results import Attendance, AttendedDay, Visit, VisitDecision, VisitPage, printable
from warpcore.store import names, personal, reading
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.rows import moment
from warpcore.store.schema import identities, visits
from warpcore.store.transaction import Change
from warpcore.watching.periods import Period

personal.register(visits.c.identity)

NAMED = sa.select(visits, identities.c.name).select_from(visits.outerjoin(identities))
"""The rows that `describe` takes."""


def describe(row: reading.Row) -> Visit:
    """Return a logged visit, under its person's present name."""
    return Visit(
        id=row.id,
        camera=row.camera,
        start=moment(row.started),
        end=None if row.ended is None else moment(row.ended),
        decision=row.decision,
        identity=row.name,
        score=row.score,
        position=row.position,
    )


def chosen(
    connection: sa.Connection,
    gallery: GalleryRow,
    period: Period,
    identity: str | None = None,
    camera: str | None = None,
    decision: VisitDecision | None = None,
) -> sa.ColumnElement[bool]:
    """Return the condition for the visits that started in a period, and have what else is given."""
    conditions = [visits.c.gallery == gallery.serial, visits.c.expires > time.time()]
    conditions += [visits.c.started >= period.since, visits.c.started < period.until]
    if identity is not None:
        conditions.append(visits.c.identity == (reading.identity_serial(connection, gallery, identity) or 0))
    if camera is not None:
        # No camera has a NUL, which PostgreSQL would refuse, or bytes that were no text.
        conditions.append(sa.false() if "\0" in camera else visits.c.camera == printable(camera))
    if decision is not None:
        conditions.append(visits.c.decision == decision)
    return sa.and_(*conditions)


def page(
    connection: sa.Connection,
    which: sa.ColumnElement[bool],
    after: str | None,
    limit: int,
    *,
    newest_first: bool,
) -> VisitPage:
    """List visits by their start."""
    order = visits.c.started, visits.c.serial
    query = NAMED.where(which).order_by(*(key.desc() if newest_first else key for key in order))
    if after:
        place, last = sa.tuple_(*order), _read_cursor(after)
        query = query.where(place < last if newest_first else place > last)
    found = connection.execute(query.limit(limit + 1)).all()
    cursor = (
        f"{found[limit - 1].started!r}_{names.face_id(found[limit - 1].serial)}" if found[limit:] else None
    )
    return VisitPage(visits=[describe(row) for row in found[:limit]], next=cursor)


def attendance(connection: sa.Connection, which: sa.ColumnElement[bool], period: Period) -> Attendance:
    """Sum up each person's days. A visit belongs to the day on which it started."""
    last_seen = sa.func.coalesce(visits.c.ended, visits.c.started)
    query = sa.select(identities.c.name, visits.c.started, last_seen).select_from(visits.join(identities))
    days: dict[tuple[date, str], tuple[float, float, int]] = {}
    for name, start, end in connection.execute(query.where(which).order_by(visits.c.started)):
        key = datetime.fromtimestamp(start, period.zone).date(), name
        first, last, count = days.get(key, (start, end, 0))
        days[key] = first, max(last, end), count + 1

    def local(seconds: float) -> datetime:
        return moment(seconds).astimezone(period.zone)

    attended = [
        AttendedDay(day=day, identity=name, first=local(first), last=local(last), visits=count)
        for (day, name), (first, last, count) in days.items()
    ]
    return Attendance(timezone=period.zone and period.zone.key, days=attended)


def cameras(connection: sa.Connection, gallery: GalleryRow) -> list[str]:
    """Return the cameras that are in the log."""
    return sorted(
        connection.scalars(sa.select(visits.c.camera).where(visits.c.gallery == gallery.serial).distinct())
    )


def delete(change: Change, period: Period) -> int:
    """Erase the visits that started before a period's end, and return their number."""
    change.erased = True
    which = visits.c.gallery == change.gallery.serial, visits.c.started < period.until
    return change.connection.execute(sa.delete(visits).where(*which)).rowcount


def _read_cursor(after: str) -> Any:
    start, _, serial = after.partition("_")
    try:
        if serial and math.isfinite(seconds := float(start)):
            return seconds, names.start_of(serial)
    except ValueError:
        pass
    raise names.unknown_cursor()
