"""Adding, changing and erasing faces. Each function runs in a transaction that `rows.change` has begun."""

import hashlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from warpcore.imaging.decode import decode, encode_png
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box
from warpcore.results import Enrollment, Rectangle
from warpcore.store import change_log, import_names, names, people, reading, rows
from warpcore.store.derived import Recipe, read_place
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import derived, faces

_TWIN = sa.select(faces.c.serial).where(
    faces.c.identity == sa.bindparam("identity"), faces.c.digest == sa.bindparam("digest")
)
_ADD_FACE = sa.insert(faces).returning(faces.c.serial)


class NewFace(NamedTuple):
    """A face with all its slow work done, so that the transaction is short."""

    identity: str
    columns: dict[str, Any]
    derived: dict[str, Any]
    others: list[Rectangle]  # the faces that were passed over for this one

    @property
    def face(self) -> Face:
        """The face as it will read back."""
        pixels = decode(self.columns["pixels"]).pixels
        return Face(pixels, Box(*self.columns["box"]), read_place(self.derived["place"]))

    def derived_by(self, recipe: Recipe) -> dict[str, Any]:
        """Return the derived data, computed again if the gallery has been rebuilt meanwhile."""
        return self.derived if self.derived["recipe"] == recipe.key else recipe.derive(self.face)


def prepare(face: Face, identity: str, metadata: Mapping[str, Any] | None, recipe: Recipe) -> NewFace:
    """Check, encode and describe a face."""
    columns = face_columns(face, recipe) | {"metadata": names.clean_metadata(metadata)}
    return NewFace(names.clean_identity(identity), columns, recipe.derive(face), passed_over(face))


def face_columns(face: Face, recipe: Recipe) -> dict[str, Any]:
    """Return the columns that hold a face itself, or raise the recogniser's refusal of it."""
    if refusal := recipe.recogniser.refusal(face):
        raise refusal
    box = face.box.rounded()
    digest = hashlib.sha256(f"{box} {face.pixels.shape}".encode() + face.pixels.tobytes()).hexdigest()[:32]
    return {"digest": digest, "box": box, "pixels": encode_png(face.pixels)}


def passed_over(face: Face) -> list[Rectangle]:
    """Return the boxes of the other faces in a face's photo."""
    return [Rectangle.around(box) for box in face.others]


def add(connection: sa.Connection, gallery: GalleryRow, recipe: Recipe, new: NewFace) -> Enrollment:
    """Store a face, unless its identity already has the same one."""
    owner, newcomer = people.ensure(connection, gallery, new.identity)
    if not newcomer and (
        twin := connection.scalar(_TWIN, {"identity": owner, "digest": new.columns["digest"]})
    ):
        stored = reading.stored_face(connection, gallery, twin)
        return Enrollment(**dict(stored), created=False, other_faces=new.others)
    now = time.time()
    serial = connection.scalar(
        _ADD_FACE, new.columns | {"gallery": gallery.serial, "identity": owner, "created": now}
    )
    connection.execute(sa.insert(derived), new.derived_by(recipe) | {"face": serial})
    change_log.record(connection, gallery, [serial], owner, new=True)
    return Enrollment(
        face_id=names.face_id(serial),
        identity=new.identity,
        box=Rectangle.around(new.columns["box"]),
        metadata=new.columns["metadata"],
        created_at=rows.moment(now),
        created=True,
        other_faces=new.others,
    )


def edit_face(
    connection: sa.Connection,
    gallery: GalleryRow,
    serial: int,
    identity: str | None,
    metadata: dict[str, Any] | None,
) -> None:
    """Move a face to an identity, which is added if it is missing, and replace the face's metadata."""
    owner, this = reading.one(connection, gallery, serial, "identity").identity, faces.c.serial == serial
    if identity is not None and (target := people.ensure(connection, gallery, identity)[0]) != owner:
        people.move(connection, gallery, this, target)
        people.remove_if_unused(connection, gallery, owner)
    if metadata is not None:
        connection.execute(sa.update(faces).where(this).values(metadata=metadata))


def erase_face(connection: sa.Connection, gallery: GalleryRow, serial: int) -> int:
    """Erase a face, and its identity if nothing else keeps that."""
    owner = reading.one(connection, gallery, serial, "identity").identity
    erased = _erase(connection, gallery, faces.c.serial == serial)
    people.remove_if_unused(connection, gallery, owner)
    return erased


def erase_identity(connection: sa.Connection, gallery: GalleryRow, name: str) -> int:
    """Erase an identity, its faces, and its files in imports. Return the number of faces."""
    import_names.erase(connection, gallery, name)
    owner = reading.identity_serial(connection, gallery, name)
    if owner is None:
        return 0
    erased = _erase(connection, gallery, faces.c.identity == owner)
    people.remove(connection, gallery, owner)
    return erased


def _erase(connection: sa.Connection, gallery: GalleryRow, which: sa.ColumnElement[bool]) -> int:
    serials = connection.scalars(sa.delete(faces).where(which).returning(faces.c.serial)).all()
    change_log.record(connection, gallery, serials, change_log.ERASED)
    return len(serials)
