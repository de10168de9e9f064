"""Adding, renaming, merging and removing identities."""

from typing import Any

import sqlalchemy as sa

from warpcore.errors import ConflictError
from warpcore.store import change_log, name_index, names, personal, reading, rows
from warpcore.store.schema import faces, identities
from warpcore.store.transaction import Change

_ADD = sa.insert(identities).returning(identities.c.serial)


def ensure(change: Change, name: str) -> tuple[int, bool]:
    """Return an identity's serial, and whether it had to be added."""
    if serial := reading.identity_serial(change.connection, change.gallery, name):
        return serial, False
    values = {
        "gallery": change.gallery.serial,
        "name_hash": names.name_hash(change.gallery.serial, name),
        "name": name,
    }
    added: int = change.connection.execute(_ADD, values).scalar_one()
    name_index.put(change.connection, change.gallery.serial, added, name)
    rows.count_identities(change.connection, change.gallery.serial, 1)
    return added, True


def keep(change: Change, serial: int, metadata: dict[str, Any] | None) -> None:
    """Let an identity exist without faces, and replace its metadata if any is given."""
    change.erased |= metadata is not None and _row(change, serial).metadata not in ({}, metadata)
    _update(change, serial, kept=True, **({} if metadata is None else {"metadata": metadata}))


def adopt(change: Change, serial: int, metadata: dict[str, Any]) -> None:
    """Like `keep`, for an import: metadata that the identity already has stays."""
    keep(change, serial, _row(change, serial).metadata or metadata)


def edit(
    change: Change,
    name: str,
    new_name: str | None,
    metadata: dict[str, Any] | None,
    *,
    merge: bool,
) -> int:
    """Rename an identity or merge it into another, and replace the metadata. Return the resulting serial."""
    if not (serial := reading.identity_serial(change.connection, change.gallery, name)):
        raise reading.unknown_identity()
    change.faces += change.connection.scalars(
        sa.select(faces.c.serial).where(faces.c.identity == serial)
    ).all()
    target = (
        serial if new_name is None else reading.identity_serial(change.connection, change.gallery, new_name)
    )
    if new_name is not None and target != serial:
        if target and not merge:
            message = "Another identity has that name. Ask for a merge if they are one person."
            raise ConflictError("identity_exists", message)
        personal.depart(change, personal.Departure(name, serial, target or serial, new_name))
        if target:
            _merge(change, serial, target, with_metadata=metadata is None)
        else:
            _update(change, serial, name=new_name, name_hash=names.name_hash(change.gallery.serial, new_name))
            name_index.put(change.connection, change.gallery.serial, serial, new_name)
    if metadata is not None:
        keep(change, target or serial, metadata)
    return target or serial


def move(change: Change, which: sa.ColumnElement[bool], owner: int) -> None:
    """Give some faces to an identity that does not have them yet."""
    own = faces.alias()
    twin = sa.exists().where(own.c.identity == owner, own.c.digest == faces.c.digest)
    # Where the identity has the same picture, both faces stay, since either's id may be on record.
    for serial in change.connection.scalars(sa.select(faces.c.serial).where(which, twin)).all():
        change.connection.execute(
            sa.update(faces).where(faces.c.serial == serial).values(digest=f"twin {serial}")
        )
    moved = change.connection.scalars(
        sa.update(faces).where(which).values(identity=owner).returning(faces.c.serial)
    )
    change_log.record(change, moved.all(), owner)


def remove(change: Change, serial: int) -> None:
    """Remove an identity that has no faces."""
    change.connection.execute(sa.delete(identities).where(identities.c.serial == serial))
    name_index.put(change.connection, change.gallery.serial, serial, None)
    rows.count_identities(change.connection, change.gallery.serial, -1)


def remove_if_unused(change: Change, serial: int, successor: int | None = None) -> None:
    """Remove an identity that has lost its last face, unless it is to be kept. `successor` got that face."""
    if change.connection.scalar(sa.select(faces.c.serial).where(faces.c.identity == serial).limit(1)):
        return
    if not (row := _row(change, serial)).kept:
        personal.depart(change, personal.Departure(row.name, serial, successor))
        remove(change, serial)


def _merge(change: Change, source: int, target: int, *, with_metadata: bool) -> None:
    if (leaving := _row(change, source)).kept and with_metadata:
        keep(change, target, names.clean_metadata(leaving.metadata | _row(change, target).metadata))
    move(change, faces.c.identity == source, target)
    remove(change, source)


def _row(change: Change, serial: int) -> reading.Row:
    query = sa.select(identities.c.name, identities.c.metadata, identities.c.kept)
    return change.connection.execute(query.where(identities.c.serial == serial)).one()


def _update(change: Change, serial: int, **values: Any) -> None:
    change.connection.execute(sa.update(identities).where(identities.c.serial == serial).values(values))
