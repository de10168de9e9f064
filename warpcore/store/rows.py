"""A gallery's own row: creating, reading and locking it."""

import re
import secrets
import time
import uuid
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from warpcore.errors import NotFoundError
from warpcore.recognisers import table
from warpcore.results import GalleryInfo
from warpcore.store import derived
from warpcore.store.derived import Recipe
from warpcore.store.gallery_row import NO_GALLERY, GalleryRow
from warpcore.store.names import GALLERY_ID
from warpcore.store.schema import galleries

_BY_ID = sa.select(galleries).where(galleries.c.id == sa.bindparam("key"))
_BY_SERIAL = sa.select(galleries).where(galleries.c.serial == sa.bindparam("key"))
_UPDATE = sa.update(galleries).where(galleries.c.serial == sa.bindparam("key"))
_CHANGE = _UPDATE.values(version=galleries.c.version + 1).returning(galleries)
_RESTAMP = _UPDATE.values(faces=galleries.c.faces + sa.bindparam("more"), stamp=sa.bindparam("new_stamp"))
_COUNT = _UPDATE.values(identities=galleries.c.identities + sa.bindparam("more"))


def info(gallery: GalleryRow) -> GalleryInfo:
    """Return what users see of a gallery."""
    notice = table.weakness(gallery.recogniser, gallery.detector, "Then rebuild the gallery.")
    return GalleryInfo(**gallery._asdict(), created_at=moment(gallery.created), notice=notice)


def moment(seconds: float) -> datetime:
    """Return a stored time."""
    return datetime.fromtimestamp(seconds, UTC)


def pins(recipe: Recipe) -> dict[str, Any]:
    """Return the columns that pin a gallery to a recipe."""
    return {
        "detector": recipe.detector,
        "model": recipe.recogniser.digest,
        "recogniser": recipe.recogniser.name,
        "signature_size": recipe.recogniser.signature_size,
        "shipped": table.is_shipped(recipe.recogniser),
        "format": derived.FORMAT,
        "recipe": recipe.key,
        "layout": uuid.uuid4().hex,
    }


def insert(connection: sa.Connection, name: str, recipe: Recipe) -> None:
    """Create an empty gallery."""
    start = {"version": 0, "faces": 0, "identities": 0, "stamp": _new_stamp()}
    connection.execute(sa.insert(galleries).values(id=name, created=time.time(), **start, **pins(recipe)))


def unstored(recipe: Recipe) -> GalleryRow:
    """Return a row that only names a recipe, for work that belongs to no gallery."""
    return NO_GALLERY._replace(**pins(recipe))


def find(connection: sa.Connection, key: str | int) -> GalleryRow:
    """Return the newest version of the gallery with an id or a serial."""
    if isinstance(key, str) and not re.fullmatch(GALLERY_ID, key):
        raise NotFoundError("unknown_gallery", "There is no gallery with that id.")
    return _found(
        connection.execute(_BY_ID if isinstance(key, str) else _BY_SERIAL, {"key": key}).first(), key
    )


def current(connection: sa.Connection, gallery: GalleryRow) -> GalleryRow | None:
    """Return a gallery's newest version, or None if it has been rebuilt or deleted since."""
    row = connection.execute(_BY_SERIAL, {"key": gallery.serial}).first()
    return GalleryRow(*row) if row and row.layout == gallery.layout else None


def every(connection: sa.Connection) -> list[GalleryRow]:
    """Return all galleries, by id."""
    return [GalleryRow(*row) for row in connection.execute(sa.select(galleries).order_by(galleries.c.id))]


def change(connection: sa.Connection, serial: int, **values: Any) -> GalleryRow:
    """Begin a new version. The row stays locked until the commit, so changes happen in turn."""
    change = _CHANGE.values(values) if values else _CHANGE
    return _found(connection.execute(change, {"key": serial}).first(), serial)


def lock(connection: sa.Connection, serial: int) -> GalleryRow:
    """Keep changes waiting until the commit."""
    query = _BY_SERIAL.with_for_update(key_share=True)
    return _found(connection.execute(query, {"key": serial}).first(), serial)


def restamp(connection: sa.Connection, serial: int, more_faces: int) -> None:
    """Give a gallery a new stamp, and add to its count of faces."""
    connection.execute(_RESTAMP, {"key": serial, "more": more_faces, "new_stamp": _new_stamp()})


def count_identities(connection: sa.Connection, serial: int, more: int) -> None:
    """Add to a gallery's count of identities."""
    connection.execute(_COUNT, {"key": serial, "more": more})


def _new_stamp() -> str:
    return secrets.token_hex(8)


def _found(row: Any, key: str | int) -> GalleryRow:
    if row is None:
        message = f"There is no gallery {key!r}." if isinstance(key, str) else "The gallery was deleted."
        raise NotFoundError("unknown_gallery", message)
    return GalleryRow(*row)
