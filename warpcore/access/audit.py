"""The audit trail. It holds ids, and never a person's name, pixels or metadata."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from warpcore.access.grants import LOCAL, Grant
from warpcore.catalog import Catalog
from warpcore.errors import invalid_option
from warpcore.results import Event, EventPage, Outcome
from warpcore.settings import Settings
from warpcore.store.names import check_gallery_id, face_id, serial_of
from warpcore.store.rows import moment
from warpcore.store.schema import events, faces, identities, keys

_DAY = 86_400
_REFUSALS = ("unauthorized", "forbidden", "failed")
_REFUSALS_KEPT = 50_000  # events of each of those outcomes
_EXPIRED_AT_ONCE = 5000  # events that one transaction deletes
_LOOKED_UP = 10_000  # faces in one statement
_OWNERS = sa.select(faces.c.serial, identities.c.name).join(
    identities, identities.c.serial == faces.c.identity
)


class AuditTrail:
    """The events of a database, as far as the grant `by` may see them."""

    def __init__(self, catalog: Catalog, by: Grant = LOCAL) -> None:
        self._database, self._by = catalog.database, by
        self._kept_seconds = catalog.settings.audit_days * _DAY
        self._anchor = 0.0, 0.0  # an event's time, and when on the monotonic clock it was first relied on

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
        action: Sequence[str] = (),
        without: Sequence[str] = (),
        outcome: Outcome | None = None,
        key: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        names: bool = False,
    ) -> EventPage:
        """List events.

        Args:
            after: An event's id.
            limit: The most events on a page.
            gallery: Only this gallery's.
            newest_first: Reverse the order.
            action: Only these actions.
            without: Leave out these actions, unless they were refused or failed.
            outcome: Only this outcome.
            key: Part of the name of the key that was used, in any case.
            since: The earliest time. One without a zone is in UTC.
            until: Only events before this time.
            names: Look up whose the faces are now, and which key was created or revoked.

        Example:
            >>> [event.action for event in warpcore.AuditTrail.open().events().events]  # doctest: +SKIP
            ['create_key', 'enroll', 'identify']
        """
        if not 1 <= limit <= 1000:
            raise invalid_option("limit is from 1 to 1,000.")
        serial = events.c.serial
        query = (
            sa.select(events)
            .where(~self._too_old(time.time()))
            .order_by(serial.desc() if newest_first else serial)
        )
        query = query.where(*_filters(action, without, outcome, key, since, until))
        if after:
            last = serial_of(after)
            query = query.where(serial < last if newest_first else serial > last)
        if gallery is not None:
            check_gallery_id(gallery)
            self._by.require("admin", gallery=gallery)
            query = query.where(events.c.gallery == gallery)
        elif self._by.galleries is not None:
            own = self._own_keys()
            about_keys = events.c.subject.in_(own) | (events.c.gallery.is_(None) & events.c.key_id.in_(own))
            query = query.where(events.c.gallery.in_(self._by.galleries) | about_keys)
        with self._database.connect() as connection:
            found = connection.execute(query.limit(limit + 1)).all()
        page = [
            Event(**row._asdict() | {"id": face_id(row.serial), "time": moment(row.time)})
            for row in found[:limit]
        ]
        return EventPage(
            events=self._named(page) if names else page, next=page[-1].id if len(found) > limit else None
        )

    def _own_keys(self) -> list[str]:
        """The keys, revoked ones too, that reach no further than the grant."""
        with self._database.connect() as connection:
            found = connection.execute(sa.select(keys.c.id, keys.c.galleries))
            return [key for key, galleries in found if self._by.covers(galleries)]

    def _named(self, page: list[Event]) -> list[Event]:
        """People's names are only for a grant that may read them."""
        readable, owners = "read" in self._by.scopes, dict[str, str]()
        serials = list({serial_of(face) for event in page for face in event.face_ids if readable})
        with self._database.connect() as connection:
            subjects = dict(connection.execute(sa.select(keys.c.id, keys.c.name)).all())
            for at in range(0, len(serials), _LOOKED_UP):
                found = connection.execute(_OWNERS.where(faces.c.serial.in_(serials[at : at + _LOOKED_UP])))
                owners |= {face_id(serial): name for serial, name in found}

        def named(event: Event) -> Event:
            people = sorted({owners[face] for face in event.face_ids if face in owners}) if readable else None
            return event.model_copy(
                update={"identities": people, "subject_name": subjects.get(event.subject)}
            )

        return [named(event) for event in page]

    def expire(self) -> None:
        """Delete the events past their retention, and the oldest refusals beyond a fixed number."""
        surplus = [
            sa.select(events.c.serial)
            .where(events.c.outcome == outcome)
            .order_by(events.c.time.desc())
            .offset(_REFUSALS_KEPT)
            for outcome in _REFUSALS
        ]
        for query in (sa.select(events.c.serial).where(self._too_old(self._credible_time())), *surplus):
            while serials := self._some(query):
                with self._database.write() as connection:
                    connection.execute(sa.delete(events).where(events.c.serial.in_(serials)))

    def _some(self, query: "sa.Select[int]") -> Sequence[int]:
        with self._database.connect() as connection:
            return connection.scalars(query.limit(_EXPIRED_AT_ONCE)).all()

    def _too_old(self, now: float) -> sa.ColumnElement[bool]:
        return events.c.time < now - self._kept_seconds

    def _credible_time(self) -> float:
        """Return the time, as far as the trail bears it out. A leap of the clock counts a day later.

        That is a day after the newest event that is a day old, plus the time that has passed here since.
        """
        now, day = time.time(), min(_DAY, self._kept_seconds / 10)
        with self._database.connect() as connection:
            anchor = connection.scalar(sa.select(sa.func.max(events.c.time)).where(events.c.time < now - day))
        if anchor != self._anchor[0]:
            self._anchor = anchor or 0, time.monotonic()
        return min(now, self._anchor[0] + day + time.monotonic() - self._anchor[1])


def _filters(
    action: Sequence[str],
    without: Sequence[str],
    outcome: Outcome | None,
    key: str | None,
    since: datetime | None,
    until: datetime | None,
) -> Iterator[sa.ColumnElement[bool]]:
    column = events.c
    if action:
        yield column.action.in_(action)
    if without:
        yield column.action.not_in(without) | (column.outcome != "ok")
    if outcome:
        yield column.outcome == outcome
    if key:
        yield column["key"].icontains(key, autoescape=True)
    if since:
        yield column.time >= since.replace(tzinfo=since.tzinfo or UTC).timestamp()
    if until:
        yield column.time < until.replace(tzinfo=until.tzinfo or UTC).timestamp()
