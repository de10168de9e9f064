"""Adding, renaming, merging and removing identities, in a transaction that `rows.change` has begun."""

from typing import Any

import sqlalchemy as sa

from warpcore.errors import ConflictError
from warpcore.store import change_log, import_names, name_index, names, reading, rows
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import faces, identities
from warpcore.store.touched import touched

_ADD = sa.insert(identities).returning(identities.c.serial)


def ensure(connection: sa.Connection, gallery: GalleryRow, name: str) -> tuple[int, bool]:
    """Return an identity's serial, and whether it had to be added."""
    if serial := reading.identity_serial(connection, gallery, name):
        return serial, False
    values = {"gallery": gallery.serial, "name_hash": names.name_hash(gallery.serial, name), "name": name}
    added: int = connection.execute(_ADD, values).scalar_one()
    name_index.put(connection, gallery.serial, added, name)
    rows.count_identities(connection, gallery.serial, 1)
    return added, True


def keep(connection: sa.Connection, serial: int, metadata: dict[str, Any] | None) -> None:
    """Let an identity exist without faces, and replace its metadata if any is given."""
    _update(connection, serial, kept=True, **({} if metadata is None else {"metadata": metadata}))


def adopt(connection: sa.Connection, serial: int, metadata: dict[str, Any]) -> None:
    """Like `keep`, for an import: metadata that the identity already has stays."""
    keep(connection, serial, _row(connection, serial).metadata or metadata)


def edit(
    connection: sa.Connection,
    gallery: GalleryRow,
    name: str,
    new_name: str | None,
    metadata: dict[str, Any] | None,
    *,
    merge: bool,
) -> int:
    """Rename an identity or merge it into another, and replace the metadata. Return the resulting serial."""
    if not (serial := reading.identity_serial(connection, gallery, name)):
        raise reading.unknown_identity()
    touched(connection.scalars(sa.select(faces.c.serial).where(faces.c.identity == serial)).all())
    target = serial if new_name is None else reading.identity_serial(connection, gallery, new_name)
    if new_name is not None and target != serial:
        if target and not merge:
            message = "Another identity has that name. Ask for a merge if they are one person."
            raise ConflictError("identity_exists", message)
        import_names.hand_over(connection, gallery, name, serial, target or serial, new_name)
        if target:
            _merge(connection, gallery, serial, target, with_metadata=metadata is None)
        else:
            _update(connection, serial, name=new_name, name_hash=names.name_hash(gallery.serial, new_name))
            name_index.put(connection, gallery.serial, serial, new_name)
    if metadata is not None:
        keep(connection, target or serial, metadata)
    return target or serial


def move(connection: sa.Connection, gallery: GalleryRow, which: sa.ColumnElement[bool], owner: int) -> None:
    """Give some faces to an identity that does not have them yet."""
    own = faces.alias()
    twin = sa.exists().where(own.c.identity == owner, own.c.digest == faces.c.digest)
    # Where the identity has the same picture, both faces stay, since either's id may be on record.
    for serial in connection.scalars(sa.select(faces.c.serial).where(which, twin)).all():
        connection.execute(sa.update(faces).where(faces.c.serial == serial).values(digest=f"twin {serial}"))
    moved = connection.scalars(sa.update(faces).where(which).values(identity=owner).returning(faces.c.serial))
    change_log.record(connection, gallery, moved.all(), owner)


def remove(connection: sa.Connection, gallery: GalleryRow, serial: int) -> None:
    """Remove an identity that has no faces."""
    connection.execute(sa.delete(identities).where(identities.c.serial == serial))
    name_index.put(connection, gallery.serial, serial, None)
    rows.count_identities(connection, gallery.serial, -1)


def remove_if_unused(connection: sa.Connection, gallery: GalleryRow, serial: int) -> None:
    """Remove an identity that has lost its last face, unless it is to be kept."""
    if connection.scalar(sa.select(faces.c.serial).where(faces.c.identity == serial).limit(1)):
        return
    if not (row := _row(connection, serial)).kept:
        import_names.erase_reports(connection, gallery, row.name)
        remove(connection, gallery, serial)


def _merge(
    connection: sa.Connection, gallery: GalleryRow, source: int, target: int, *, with_metadata: bool
) -> None:
    if (leaving := _row(connection, source)).kept and with_metadata:
        keep(connection, target, names.clean_metadata(leaving.metadata | _row(connection, target).metadata))
    move(connection, gallery, faces.c.identity == source, target)
    remove(connection, gallery, source)


def _row(connection: sa.Connection, serial: int) -> reading.Row:
    query = sa.select(identities.c.name, identities.c.metadata, identities.c.kept)
    return connection.execute(query.where(identities.c.serial == serial)).one()


def _update(connection: sa.Connection, serial: int, **values: Any) -> None:
    connection.execute(sa.update(identities).where(identities.c.serial == serial).values(values))
