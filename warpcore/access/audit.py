"""The audit trail. It holds ids, and never a person's name, pixels or metadata."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from pydantic import Field

from warpcore.access.grants import LOCAL, Grant
from warpcore.access.tables import events
from warpcore.errors import invalid_option
from warpcore.results import Value
from warpcore.settings import Settings
from warpcore.store import names
from warpcore.store.catalog import Catalog
from warpcore.store.rows import moment
from warpcore.store.schema import galleries

Outcome: TypeAlias = Literal["ok", "unauthorized", "forbidden", "failed"]

_REFUSALS = ("unauthorized", "forbidden", "failed")
_REFUSALS_KEPT = 50_000  # events of each of those outcomes
_REPEAT_SECONDS = 60  # for which equal refusals are counted in one event
_EXPIRED_AT_ONCE = 5000  # events that one transaction deletes
_APPEND_LOCK = 0x61756474  # any number that all replicas agree on


class Entry(NamedTuple):
    """An event to be recorded."""

    time: float
    key: str | None
    key_id: str | None
    action: str
    gallery: str | None = None
    face_ids: Sequence[str] = ()
    subject: str | None = None
    outcome: Outcome = "ok"
    times: int = 1


class Event(Value):
    """Something that was done or refused."""

    id: str
    time: datetime
    key: str | None = Field(description="The key's name; null if no known key was sent.")
    key_id: str | None
    action: str
    gallery: str | None
    face_ids: list[str] = Field(description="The faces that were changed, shown or matched.")
    subject: str | None = Field(description="The id of the key that was created or revoked.")
    outcome: Outcome
    count: int = Field(description="Equal refusals within a minute are one event.")


class EventPage(Value):
    """Events in the order in which they were recorded."""

    events: list[Event]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class AuditTrail:
    """The events of a database, as far as the grant `by` may see them."""

    def __init__(self, catalog: Catalog, by: Grant = LOCAL) -> None:
        self._database, self._by = catalog.database, by
        self._kept_seconds = catalog.settings.audit_days * 86_400

    @classmethod
    def open(cls, settings: Settings | None = None) -> "AuditTrail":
        """Open the trail in the database that the settings name, by default those of the environment."""
        return cls(Catalog.open(settings))

    def events(
        self,
        *,
        after: str | None = None,
        limit: int = 100,
        gallery: str | None = None,
        newest_first: bool = False,
    ) -> EventPage:
        """List events, of one gallery if it is named. `after` is an event's id.

        Example:
            >>> [event.action for event in warpcore.AuditTrail.open().events().events]  # doctest: +SKIP
            ['create_key', 'enroll', 'identify']
        """
        if not 1 <= limit <= 1000:
            raise invalid_option("limit is from 1 to 1,000.")
        serial = events.c.serial
        query = sa.select(events).where(~self._too_old()).order_by(serial.desc() if newest_first else serial)
        if after:
            last = names.serial_of(after)
            query = query.where(serial < last if newest_first else serial > last)
        if gallery is not None:
            names.check_gallery_id(gallery)
            self._by.require("admin", gallery=gallery)
            query = query.where(events.c.gallery == gallery)
        elif self._by.galleries is not None:
            query = query.where(events.c.gallery.in_(self._by.galleries))
        with self._database.connect() as connection:
            found = connection.execute(query.limit(limit + 1)).all()
        page = [
            Event(**row._asdict() | {"id": names.face_id(row.serial), "time": moment(row.time)})
            for row in found[:limit]
        ]
        return EventPage(events=page, next=page[-1].id if len(found) > limit else None)

    def expire(self) -> None:
        """Delete the events past their retention, and the oldest refusals beyond a fixed number."""
        surplus = [
            sa.select(events.c.serial)
            .where(events.c.outcome == outcome)
            .order_by(events.c.time.desc())
            .offset(_REFUSALS_KEPT)
            for outcome in _REFUSALS
        ]
        for query in (sa.select(events.c.serial).where(self._too_old()), *surplus):
            while serials := self._some(query):
                with self._database.write() as connection:
                    connection.execute(sa.delete(events).where(events.c.serial.in_(serials)))

    def _some(self, query: "sa.Select[int]") -> Sequence[int]:
        with self._database.connect() as connection:
            return connection.scalars(query.limit(_EXPIRED_AT_ONCE)).all()

    def _too_old(self) -> sa.ColumnElement[bool]:
        return events.c.time < time.time() - self._kept_seconds


def append(connection: sa.Connection, entries: Sequence[Entry]) -> None:
    """Record events in a transaction."""
    if connection.dialect.name == "postgresql":  # ids then appear in order, so that paging misses none
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_APPEND_LOCK)))
    existing = set[str]()
    if claimed := {entry.gallery for entry in entries if entry.outcome != "ok" and entry.gallery}:
        existing.update(connection.scalars(sa.select(galleries.c.id).where(galleries.c.id.in_(claimed))))
    for entry in entries:
        if entry.outcome != "ok":
            # The id of a missing gallery is any text that a client chose, perhaps a name.
            entry = entry._replace(gallery=entry.gallery if entry.gallery in existing else None)
            if _count_again(connection, entry):
                continue
        row = entry._asdict()
        connection.execute(sa.insert(events), {"count": row.pop("times"), **row})


def _count_again(connection: sa.Connection, entry: Entry) -> bool:
    """Add a refusal to an equal and recent one, if there is any."""
    equal = (
        events.c[name] == getattr(entry, name) for name in ("outcome", "key", "key_id", "action", "gallery")
    )
    update = sa.update(events).where(*equal, events.c.time > entry.time - _REPEAT_SECONDS)
    return bool(connection.execute(update.values(count=events.c["count"] + entry.times)).rowcount)
