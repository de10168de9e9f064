"""A gallery as CompreFace sees it: names ignore case, and a subject outlasts its last example.

Each call looks names up in the transaction that changes them. So it never acts on a name that has been
erased or changed meanwhile, and never brings one back.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager

import sqlalchemy as sa

from warpcore.errors import ConflictError
from warpcore.gallery.base import GalleryBase
from warpcore.imaging.face import Face
from warpcore.results import FacePage
from warpcore.store import name_index, names, people, reading, writing
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import faces, identities
from warpcore.store.transaction import Change, transaction

_BATCH = 200  # subjects that one transaction erases, so that other writers do not wait long


class Subjects:
    """The subjects and examples of a gallery, which are its identities and faces."""

    def __init__(self, gallery: GalleryBase) -> None:
        self._gallery, self._catalog = gallery, gallery.catalog

    def names(self) -> list[str]:
        """Return all subjects, in order."""
        with self._catalog.snapshot(self._gallery.serial) as (connection, row):
            found = connection.scalars(sa.select(identities.c.name).where(identities.c.gallery == row.serial))
            return sorted(found, key=names.folded)

    def examples(self, subject: str | None, limit: int) -> FacePage:
        """List the first examples, of one subject if it is named."""
        with self._catalog.snapshot(self._gallery.serial) as (connection, row):
            name = subject and (_spelling(connection, row, subject) or subject)
            return reading.face_page(connection, row, name or None, 0, limit)

    def add(self, subject: str) -> str:
        """Add a subject that does not exist yet."""
        subject = names.clean_identity(subject)
        with self._change("add_identity") as change:
            if _spellings(change.connection, change.gallery, subject):
                raise ConflictError("identity_exists", "The subject already exists.")
            people.keep(change, people.ensure(change, subject)[0], None)
        return subject

    def add_example(self, subject: str, face: Face) -> tuple[str, str]:
        """Store a face, adding its subject if that is missing. Return the face's id and the subject."""
        new = writing.prepare(face, subject, None, self._catalog.matching_recipe(self._gallery.newest()))
        with self._change("enroll") as change:
            name = _spelling(change.connection, change.gallery, new.identity) or new.identity
            recipe = self._catalog.matching_recipe(change.gallery)
            stored = writing.add(change, recipe, new._replace(identity=name))
            people.keep(change, people.ensure(change, name)[0], None)
        return stored.face_id, name

    def rename(self, subject: str, new: str) -> None:
        """Rename a subject, or merge it into the one that has the new name."""
        new = names.clean_identity(new)
        with self._change("edit_identity") as change:
            old, taken = _existing(change, subject), _spelling(change.connection, change.gallery, new)
            people.edit(change, old, new if taken in (None, old) else taken, None, merge=True)

    def erase(self, subject: str) -> str:
        """Erase a subject, and return its name."""
        with self._change("delete_identity") as change:
            writing.erase_identity(change, name := _existing(change, subject))
        return name

    def erase_all(self) -> int:
        """Erase all subjects, and count them."""
        return self._erase_everyone("delete_identity", keep=False)[0]

    def erase_examples(self, subject: str | None) -> int:
        """Erase a subject's examples, or everyone's, and count them. The subjects stay."""
        if subject is None:
            return self._erase_everyone("delete_face", keep=True)[1]
        with self._change("delete_face") as change:
            name = _spelling(change.connection, change.gallery, subject)
            return writing.erase_identity(change, name, keep=True) if name else 0

    def erase_listed(self, face_ids: Iterable[str]) -> dict[str, str]:
        """Erase those of some examples that exist, and return the subject of each."""
        with self._change("delete_face") as change:
            serials = [names.serial_of(face_id) for face_id in face_ids]
            found = reading.by_serial(change.connection, change.gallery, serials, "name")
            for serial in found:
                writing.erase_face(change, serial)
        return {names.face_id(serial): found[serial].name for serial in serials if serial in found}

    def _erase_everyone(self, action: str, *, keep: bool) -> tuple[int, int]:
        """Return the numbers of subjects and of examples."""
        left = sa.select(identities.c.name).where(identities.c.gallery == self._gallery.serial).limit(_BATCH)
        if keep:
            left = left.where(sa.exists().where(faces.c.identity == identities.c.serial))
        subjects = examples = 0
        while True:
            with self._change(action) as change:
                batch = change.connection.scalars(left).all()
                examples += sum(writing.erase_identity(change, name, keep=keep) for name in batch)
            subjects += len(batch)
            if len(batch) < _BATCH:
                return subjects, examples

    def _change(self, action: str) -> AbstractContextManager[Change]:
        return transaction(self._catalog.database, self._gallery.serial, self._gallery.by.event(action))


def _spellings(connection: sa.Connection, gallery: GalleryRow, subject: str) -> list[str]:
    """Return the identity with exactly this name or else those whose names differ only in case."""
    if serial := reading.identity_serial(connection, gallery, subject):
        return [reading.identity_infos(connection, [serial])[0].identity]
    alike = reading.identity_infos(connection, name_index.like(connection, gallery.serial, subject))
    return [one.identity for one in alike if one.identity.casefold() == names.spelling(subject).casefold()]


def _spelling(connection: sa.Connection, gallery: GalleryRow, subject: str) -> str | None:
    if len(found := _spellings(connection, gallery, subject)) > 1:
        message = "Several identities have that name but for its case. Spell it exactly as one of them."
        raise ConflictError("ambiguous_identity", message)
    return found[0] if found else None


def _existing(change: Change, subject: str) -> str:
    if name := _spelling(change.connection, change.gallery, subject):
        return name
    raise reading.unknown_identity()
