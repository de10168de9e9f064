"""Writing to the audit trail."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from warpcore.results import Outcome
from warpcore.store.schema import events, galleries

_REPEAT_SECONDS = 60  # for which equal refusals are counted in one event
_APPEND_LOCK = 0x61756474  # any number that all replicas agree on
_ADD = sa.insert(events)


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
        connection.execute(_ADD, {"count": row.pop("times"), **row})


def _count_again(connection: sa.Connection, entry: Entry) -> bool:
    """Add a refusal to an equal and recent one, if there is any."""
    equal = (
        events.c[name] == getattr(entry, name) for name in ("outcome", "key", "key_id", "action", "gallery")
    )
    recent = events.c.time.between(entry.time - _REPEAT_SECONDS, entry.time + _REPEAT_SECONDS)
    update = sa.update(events).where(*equal, recent)
    return bool(connection.execute(update.values(count=events.c["count"] + entry.times)).rowcount)
