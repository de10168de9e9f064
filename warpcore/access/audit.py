"""The audit trail. It holds ids, and never a person's name, pixels or metadata."""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from warpcore.access.grants import LOCAL, Grant
from warpcore.catalog import Catalog
from warpcore.errors import invalid_option
from warpcore.results import Event, EventPage
from warpcore.settings import Settings
from warpcore.store import names
from warpcore.store.rows import moment
from warpcore.store.schema import events

_REFUSALS = ("unauthorized", "forbidden", "failed")
_REFUSALS_KEPT = 50_000  # events of each of those outcomes
_EXPIRED_AT_ONCE = 5000  # events that one transaction deletes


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
