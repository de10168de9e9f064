"""The one transaction in which a change, its erasures and its audit event commit together."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from warpcore.store import events, names, rows
from warpcore.store.database import Database
from warpcore.store.gallery_row import NO_GALLERY, GalleryRow


@dataclass
class Change:
    """A transaction, and what has been done in it so far."""

    connection: sa.Connection
    gallery: GalleryRow  # the version that it makes
    faces: list[int] = field(default_factory=list)  # the serials that its event lists
    erased: bool = False  # whether personal data was deleted or overwritten
    memo: dict[str, Any] = field(default_factory=dict)  # what registered tables read once for many names


@contextlib.contextmanager
def transaction(
    database: Database, gallery: int | None = None, event: events.Entry | None = None
) -> Iterator[Change]:
    """Lock a gallery for a change, record the event with it, and then wipe what it erased from the files."""
    urgent = event and event.action.startswith(("delete_", "revoke_"))  # these work on a full disk too
    with database.spare_room() if urgent else contextlib.nullcontext():
        with database.write() as connection:
            yield (change := Change(connection, rows.change(connection, gallery) if gallery else NO_GALLERY))
            if event:
                face_ids = [names.face_id(serial) for serial in dict.fromkeys(change.faces)]
                events.append(
                    connection, [event._replace(gallery=change.gallery.id or None, face_ids=face_ids)]
                )
        if change.erased:
            database.wipe()
