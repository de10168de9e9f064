"""The pairs of faces that a user has called different people. A pair is erased with either face."""

import sqlalchemy as sa

from warpcore.store import names, reading
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import dismissals, faces
from warpcore.store.transaction import Change


def add(change: Change, face: int, other: int) -> None:
    """Record a pair, unless it is known."""
    for serial in (face, other):
        reading.stored_face(change.connection, change.gallery, serial)  # refuses another gallery's
    change.connection.execute(sa.delete(dismissals).filter_by(face=face, other=other))
    change.connection.execute(sa.insert(dismissals).values(face=face, other=other))
    change.faces += [face, other]


def pairs(connection: sa.Connection, gallery: GalleryRow) -> list[tuple[str, str]]:
    """Return the ids of a gallery's pairs, each in both orders."""
    query = sa.select(dismissals).join(faces, faces.c.serial == dismissals.c.face)
    found = connection.execute(query.where(faces.c.gallery == gallery.serial))
    ids = [(names.face_id(face), names.face_id(other)) for face, other in found]
    return ids + [(other, face) for face, other in ids]
