"""Queries for a gallery's faces and identities."""

import functools
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from warpcore.imaging.decode import decode
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box
from warpcore.results import FacePage, IdentityInfo, IdentityPage, Order, Rectangle, StoredFace
from warpcore.store import name_index, names
from warpcore.store.derived import read_place
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.rows import moment
from warpcore.store.schema import derived, faces, identities

Row = sa.Row[*tuple[Any, ...]]

_OF_IDENTITY = {"name": identities.c.name, "identity_metadata": identities.c.metadata}
_COLUMNS = {column.name: column for column in (*derived.c, *faces.c)} | _OF_IDENTITY
_DESCRIPTION = ("name", "box", "metadata", "created")
FACE_COLUMNS = ("box", "place", "pixels")
_IDENTITY = sa.select(identities.c.serial).where(
    identities.c.gallery == sa.bindparam("gallery"), identities.c.name_hash == sa.bindparam("name_hash")
)
_PICTURED = (
    sa.select(identities.c.name, faces.c.serial)
    .join_from(faces, identities)
    .where(faces.c.gallery == sa.bindparam("gallery"), faces.c.digest == sa.bindparam("digest"))
)


@functools.cache
def _select(columns: tuple[str, ...]) -> sa.Select[Any]:
    """The serial and some columns of a gallery's faces, in order."""
    source: sa.FromClause = faces
    if _OF_IDENTITY.keys() & columns:
        source = source.join(identities, identities.c.serial == faces.c.identity)
    if any(_COLUMNS[name].table is derived for name in columns):
        source = source.join(
            derived, (derived.c.face == faces.c.serial) & (derived.c.recipe == sa.bindparam("recipe"))
        )
    query = sa.select(faces.c.serial, *(_COLUMNS[name].label(name) for name in columns)).select_from(source)
    return query.order_by(faces.c.serial)


@functools.cache
def _select_listed(columns: tuple[str, ...]) -> sa.Select[Any]:
    listed = faces.c.serial.in_(sa.bindparam("serials", expanding=True))
    return _select(columns).where(faces.c.gallery == sa.bindparam("gallery"), listed)


def by_serial(
    connection: sa.Connection, gallery: GalleryRow, serials: Sequence[int], *columns: str
) -> dict[int, Row]:
    """Return some columns of those of the faces that still exist."""
    values = {"gallery": gallery.serial, "recipe": gallery.recipe, "serials": list(serials)}
    return {row.serial: row for row in connection.execute(_select_listed(columns), values)}


def after(
    connection: sa.Connection,
    gallery: GalleryRow,
    start: int,
    limit: int | None,
    *columns: str,
    owner: int | None = None,
) -> Sequence[Row]:
    """Return some columns of the faces that follow serial `start`, of one identity if it is given."""
    whose = faces.c.gallery == gallery.serial if owner is None else faces.c.identity == owner
    query = _select(columns).where(whose, faces.c.serial > start).limit(limit)
    return connection.execute(query, {"recipe": gallery.recipe}).all()


def one(connection: sa.Connection, gallery: GalleryRow, serial: int, *columns: str) -> Row:
    """Return some columns of one face."""
    if row := by_serial(connection, gallery, [serial], *columns).get(serial):
        return row
    raise names.unknown_face()


def identity_serial(connection: sa.Connection, gallery: GalleryRow, name: str) -> int | None:
    """Return the row of an identity, if it is enrolled."""
    key = {"gallery": gallery.serial, "name_hash": names.name_hash(gallery.serial, name)}
    serial: int | None = connection.scalar(_IDENTITY, key)
    return serial


def newest_face(connection: sa.Connection, gallery: GalleryRow) -> int:
    """Return the highest serial of a gallery's faces, or 0."""
    return (
        connection.scalar(sa.select(sa.func.max(faces.c.serial)).where(faces.c.gallery == gallery.serial))
        or 0
    )


def with_digest(connection: sa.Connection, gallery: GalleryRow, digest: str) -> dict[str, int]:
    """Return the identities that have a picture, each with the serial of its face."""
    return dict(connection.execute(_PICTURED, {"gallery": gallery.serial, "digest": digest}).all())


unknown_identity = names.unknown_identity


def as_face(row: Row) -> Face:
    """Return the face in a row of the `FACE_COLUMNS`."""
    return Face(decode(row.pixels).pixels, Box(*row.box), read_place(row.place))


def stored_face(connection: sa.Connection, gallery: GalleryRow, serial: int) -> StoredFace:
    """Describe one face."""
    return _describe(one(connection, gallery, serial, *_DESCRIPTION))


def face_page(
    connection: sa.Connection, gallery: GalleryRow, name: str | None, start: int, limit: int
) -> FacePage:
    """List faces, of one identity if it is named."""
    owner, total = None, gallery.faces
    if name is not None:
        owner = identity_serial(connection, gallery, name) or 0
        total = connection.execute(sa.select(sa.func.count()).where(faces.c.identity == owner)).scalar_one()
    found = after(connection, gallery, start, limit + 1, *_DESCRIPTION, owner=owner)
    return FacePage(faces=[_describe(row) for row in found[:limit]], total=total, next=_cursor(found, limit))


def _identities(*which: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """The serial, name, metadata, number of faces and first face of some identities, in order."""
    own = faces.c.identity == identities.c.serial
    count, first = (
        sa.select(f(faces.c.serial)).where(own).scalar_subquery() for f in (sa.func.count, sa.func.min)
    )
    columns = (identities.c.name, identities.c.metadata, count.label("faces"), first.label("first"))
    return sa.select(identities.c.serial, *columns).where(*which).order_by(identities.c.serial)


def identity_infos(connection: sa.Connection, serials: Sequence[int]) -> list[IdentityInfo]:
    """Describe some identities, in the order given."""
    found = {row.serial: row for row in connection.execute(_identities(identities.c.serial.in_(serials)))}
    return [_describe_identity(found[serial]) for serial in serials]


def faceless(connection: sa.Connection, gallery: GalleryRow) -> Sequence[Row]:
    """Return the serial, name and metadata of each identity that has no face."""
    without = ~sa.exists().where(faces.c.identity == identities.c.serial)
    query = sa.select(identities.c.serial, identities.c.name, identities.c.metadata)
    return connection.execute(query.where(identities.c.gallery == gallery.serial, without)).all()


def identity_page(
    connection: sa.Connection,
    gallery: GalleryRow,
    part: str,
    order: Order,
    after: str | None,
    limit: int,
) -> IdentityPage:
    """List the identities whose names hold `part`."""
    if part or order == "name":
        page = name_index.search(connection, gallery.serial, part, order, after, limit)
        return IdentityPage(
            identities=identity_infos(connection, page.serials), total=page.total, next=page.next
        )
    query = _identities(identities.c.gallery == gallery.serial, identities.c.serial > names.start_of(after))
    found = connection.execute(query.limit(limit + 1)).all()
    listed = [_describe_identity(row) for row in found[:limit]]
    return IdentityPage(identities=listed, total=gallery.identities, next=_cursor(found, limit))


def _describe_identity(row: Row) -> IdentityInfo:
    first = names.face_id(row.first) if row.first else None
    return IdentityInfo(identity=row.name, faces=row.faces, face_id=first, metadata=row.metadata)


def _cursor(found: Sequence[Row], limit: int) -> str | None:
    return names.face_id(found[limit - 1].serial) if len(found) > limit else None


def _describe(row: Row) -> StoredFace:
    return StoredFace(
        face_id=names.face_id(row.serial),
        identity=row.name,
        box=Rectangle.around(row.box),
        metadata=row.metadata,
        created_at=moment(row.created),
    )
