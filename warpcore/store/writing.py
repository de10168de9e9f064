"""Adding, changing and erasing faces."""

import hashlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from warpcore.imaging.decode import decode, encode_png
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box
from warpcore.results import Enrollment, Rectangle
from warpcore.store import change_log, names, people, personal, reading, rows
from warpcore.store.derived import Recipe, read_place
from warpcore.store.schema import derived, faces, galleries
from warpcore.store.transaction import Change

_TWIN = sa.select(faces.c.serial).where(
    faces.c.identity == sa.bindparam("identity"), faces.c.digest == sa.bindparam("digest")
)
_FEW = 8  # faces; erasing them fits the least room that `reserve` keeps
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


def add(change: Change, recipe: Recipe, new: NewFace) -> Enrollment:
    """Store a face, unless its identity already has the same one."""
    owner, newcomer = people.ensure(change, new.identity)
    if not newcomer and (
        twin := change.connection.scalar(_TWIN, {"identity": owner, "digest": new.columns["digest"]})
    ):
        stored = reading.stored_face(change.connection, change.gallery, twin)
        return Enrollment(**dict(stored), created=False, other_faces=new.others)
    now = time.time()
    serial = change.connection.scalar(
        _ADD_FACE, new.columns | {"gallery": change.gallery.serial, "identity": owner, "created": now}
    )
    change.connection.execute(sa.insert(derived), new.derived_by(recipe) | {"face": serial})
    change_log.record(change, [serial], owner, new=True)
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
    change: Change,
    serial: int,
    identity: str | None,
    metadata: dict[str, Any] | None,
) -> None:
    """Move a face to an identity, which is added if it is missing, and replace the face's metadata."""
    owner, this = (
        reading.one(change.connection, change.gallery, serial, "identity").identity,
        faces.c.serial == serial,
    )
    change.faces.append(serial)
    if identity is not None and (target := people.ensure(change, identity)[0]) != owner:
        people.move(change, this, target)
        people.remove_if_unused(change, owner, target)
    if metadata is not None:
        change.erased = True
        change.connection.execute(sa.update(faces).where(this).values(metadata=metadata))


def erase_face(change: Change, serial: int) -> int:
    """Erase a face, and its identity if nothing else keeps that."""
    owner = reading.one(change.connection, change.gallery, serial, "identity").identity
    erased = _erase(change, faces.c.serial == serial)
    people.remove_if_unused(change, owner)
    return erased


def erase_identity(change: Change, name: str, *, keep: bool = False) -> int:
    """Erase all about an identity or, with `keep`, only its faces and its files in imports.

    Return the number of faces.
    """
    owner = reading.identity_serial(change.connection, change.gallery, name)
    personal.depart(change, personal.Departure(name, None if keep else owner, erased=True))
    if owner is None:
        return 0
    erased = _erase(change, faces.c.identity == owner)
    if keep:
        people.keep(change, owner, None)
    else:
        people.remove(change, owner)
    return erased


def erase_some(change: Change, name: str | None) -> int:
    """Erase a few of an identity's faces, or of the gallery's, and return how many."""
    owner = name and (reading.identity_serial(change.connection, change.gallery, name) or 0)
    whose = faces.c.gallery == change.gallery.serial if name is None else faces.c.identity == owner
    return _erase(change, faces.c.serial.in_(sa.select(faces.c.serial).where(whose).limit(_FEW)))


def erase_gallery(change: Change) -> int:
    """Erase the gallery. Foreign keys take all that belongs to it. Return the number of faces."""
    personal.erase_everyone(change)
    change.connection.execute(sa.delete(galleries).where(galleries.c.serial == change.gallery.serial))
    return change.gallery.faces


def _erase(change: Change, which: sa.ColumnElement[bool]) -> int:
    serials = change.connection.scalars(sa.delete(faces).where(which).returning(faces.c.serial)).all()
    change_log.record(change, serials, change_log.ERASED)
    return len(serials)
