"""The log of what happened to a gallery's faces, which the hosts' caches follow.

An entry says whose a face is from some version on, which covers enrolling, moving, merging and
erasing. Each such change gives the gallery a new random stamp, and its entries name the stamp that
they follow. Versions and serials come again after a backup is restored, but stamps do not.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from warpcore.store import rows
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import changes
from warpcore.store.transaction import Change

ERASED = 0
"""Stands for the identity of an erased face."""

_ADD = sa.insert(changes)
_SINCE = (changes.c.gallery == sa.bindparam("gallery")) & (changes.c.version > sa.bindparam("version"))
_NEXT = sa.select(changes.c.follows).where(_SINCE).order_by(changes.c.version).limit(1)
_ERASURE = sa.select(changes.c.face).where(_SINCE, changes.c.identity == ERASED).limit(1)
_OWNERS = (
    sa.select(changes.c.face, changes.c.identity)
    .where(_SINCE, changes.c.face <= sa.bindparam("last"))
    .order_by(changes.c.version)
)


def record(change: Change, faces: Sequence[int], owner: int, *, new: bool = False) -> None:
    """Log that faces belong to `owner` now, and count them."""
    connection, gallery = change.connection, change.gallery
    change.faces += faces
    change.erased |= owner == ERASED
    if faces:
        entry = {"gallery": gallery.serial, "version": gallery.version, "follows": gallery.stamp}
        connection.execute(_ADD, [entry | {"face": face, "identity": owner} for face in faces])
        rows.restamp(connection, gallery.serial, len(faces) * (-1 if owner == ERASED else int(new)))


def leads_to(connection: sa.Connection, gallery: GalleryRow, version: int, stamp: str) -> bool:
    """Say whether the gallery, as this connection sees it, once had a stamp at a version."""
    following = connection.scalar(_NEXT, {"gallery": gallery.serial, "version": version})
    return stamp == (following or gallery.stamp)


def erased_since(connection: sa.Connection, gallery: GalleryRow, version: int) -> bool:
    """Say whether any face was erased after a version."""
    return connection.scalar(_ERASURE, {"gallery": gallery.serial, "version": version}) is not None


def owners_since(connection: sa.Connection, gallery: GalleryRow, version: int, last: int) -> dict[int, int]:
    """Return the present identity of each face up to serial `last` that changed after a version."""
    values = {"gallery": gallery.serial, "version": version, "last": last}
    return dict(connection.execute(_OWNERS, values).all())
