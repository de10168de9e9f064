"""Adding and erasing faces. Each function runs in a transaction that `rows.change` has begun."""

import hashlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from warpcore.imaging.decode import encode_png
from warpcore.imaging.face import Face
from warpcore.results import Enrollment, Rectangle
from warpcore.store import names, rows
from warpcore.store.derived import Recipe
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.reading import identity_serial, stored_face
from warpcore.store.schema import derived, faces, identities, job_files, removals

_TWIN = sa.select(faces.c.serial).where(
    faces.c.identity == sa.bindparam("identity"), faces.c.digest == sa.bindparam("digest")
)
_ADD_IDENTITY = sa.insert(identities).returning(identities.c.serial)
_ADD_FACE = sa.insert(faces).returning(faces.c.serial)


class NewFace(NamedTuple):
    """A face with all its slow work done, so that the transaction is short."""

    face: Face
    identity: str
    columns: dict[str, Any]
    derived: dict[str, Any]


def prepare(face: Face, identity: str, metadata: Mapping[str, Any] | None, recipe: Recipe) -> NewFace:
    """Check, encode and describe a face."""
    if refusal := recipe.recogniser.refusal(face):
        raise refusal
    identity, box = names.clean_identity(identity), face.box.rounded()
    digest = hashlib.sha256(f"{box} {face.pixels.shape}".encode() + face.pixels.tobytes()).hexdigest()[:32]
    columns = {
        "digest": digest,
        "box": box,
        "metadata": names.clean_metadata(metadata),
        "pixels": encode_png(face.pixels),
    }
    return NewFace(face, identity, columns, recipe.derive(face))


def add(connection: sa.Connection, gallery: GalleryRow, recipe: Recipe, new: NewFace) -> Enrollment:
    """Store a face, unless its identity already has the same one."""
    owner = identity_serial(connection, gallery, new.identity)
    if newcomer := owner is None:
        key = {"gallery": gallery.serial, "name_hash": names.name_hash(gallery.serial, new.identity)}
        owner = connection.scalar(_ADD_IDENTITY, key | {"name": new.identity})
    elif twin := connection.scalar(_TWIN, {"identity": owner, "digest": new.columns["digest"]}):
        return Enrollment(**dict(stored_face(connection, gallery, twin)), created=False)
    now = time.time()
    serial = connection.scalar(
        _ADD_FACE, new.columns | {"gallery": gallery.serial, "identity": owner, "created": now}
    )
    rebuilt_meanwhile = new.derived["recipe"] != recipe.key
    connection.execute(
        sa.insert(derived), (recipe.derive(new.face) if rebuilt_meanwhile else new.derived) | {"face": serial}
    )
    rows.count(connection, gallery.serial, 1, int(newcomer))
    return Enrollment(
        face_id=names.face_id(serial),
        identity=new.identity,
        box=Rectangle.around(new.face.box),
        metadata=new.columns["metadata"],
        created_at=rows.moment(now),
        created=True,
    )


def erase_face(connection: sa.Connection, gallery: GalleryRow, serial: int) -> int:
    """Erase a face, and its identity if it has no other."""
    owner = connection.scalar(
        sa.select(faces.c.identity).where(faces.c.gallery == gallery.serial, faces.c.serial == serial)
    )
    if owner is None:
        raise names.unknown_face()
    others = sa.select(faces.c.serial).where(faces.c.identity == owner, faces.c.serial != serial).limit(1)
    if connection.scalar(others):
        return _erase(connection, gallery, faces.c.serial == serial)
    name = connection.execute(sa.select(identities.c.name).where(identities.c.serial == owner)).scalar_one()
    return erase_identity(connection, gallery, name, waiting_files=False)


def erase_identity(
    connection: sa.Connection, gallery: GalleryRow, name: str, *, waiting_files: bool = True
) -> int:
    """Erase an identity, its faces, and its files in imports. Return the number of faces."""
    files = sa.delete(job_files).where(job_files.c.name_hash == names.name_hash(gallery.serial, name))
    connection.execute(files if waiting_files else files.where(job_files.c.status != "pending"))
    owner = identity_serial(connection, gallery, name)
    if owner is None:
        return 0
    erased = _erase(connection, gallery, faces.c.identity == owner)
    connection.execute(sa.delete(identities).where(identities.c.serial == owner))
    rows.count(connection, gallery.serial, 0, -1)
    return erased


def _erase(connection: sa.Connection, gallery: GalleryRow, which: sa.ColumnElement[bool]) -> int:
    serials = connection.scalars(sa.delete(faces).where(which).returning(faces.c.serial)).all()
    notes = [{"gallery": gallery.serial, "version": gallery.version, "face": serial} for serial in serials]
    connection.execute(sa.insert(removals), notes)
    rows.count(connection, gallery.serial, -len(serials), 0)
    return len(serials)
