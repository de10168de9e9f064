"""A gallery's identities and faces: listing, changing and erasing them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import sqlalchemy as sa

from warpcore.detection.detect import Detector
from warpcore.detection.load import guided
from warpcore.errors import ConflictError, InputError, UnavailableError, invalid_option
from warpcore.gallery.base import GalleryBase
from warpcore.imaging.face import Face
from warpcore.results import AddedIdentity, FacePage, IdentityInfo, IdentityPage, Order, StoredFace, Value
from warpcore.store import dismissals, names, people, reading, writing
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.transaction import Change

V = TypeVar("V", bound=Value)


class People(GalleryBase):
    """A part of `Gallery`."""

    def faces(self, *, identity: str | None = None, after: str | None = None, limit: int = 100) -> FacePage:
        """List faces, of one identity if it is named."""
        with self._snapshot() as (connection, row):
            return reading.face_page(connection, row, identity, names.start_of(after), limit)

    def identities(
        self, *, q: str | None = None, order: Order = "enrollment", after: str | None = None, limit: int = 100
    ) -> IdentityPage:
        """List identities.

        Args:
            q: Part of a name. Case, accents and the difference between `_` and a space are ignored.
            order: `enrollment` or `name`.
            after: The `next` of the previous page.
            limit: The most identities on a page.
        """
        if order not in ("enrollment", "name"):
            raise invalid_option("order: choose enrollment or name.")
        with self._snapshot() as (connection, row):
            return reading.identity_page(connection, row, q or "", order, after, limit)

    def identity_info(self, identity: str) -> IdentityInfo:
        """Return an identity's metadata and number of faces."""
        with self._snapshot() as (connection, row):
            return _info(connection, row, identity)

    def add_identity(self, identity: str, *, metadata: Mapping[str, Any] | None = None) -> AddedIdentity:
        """Make an identity exist, with or without faces, until it is deleted, and set its metadata."""
        identity, cleaned = names.clean_identity(identity), _cleaned(metadata)
        with self._change("add_identity") as change:
            serial, created = people.ensure(change, identity)
            people.keep(change, serial, cleaned)
            added = AddedIdentity(
                **dict(reading.identity_infos(change.connection, [serial])[0]), created=created
            )
        return self._shown(added, metadata=cleaned or {}, face_id=None)

    def edit_identity(
        self,
        identity: str,
        *,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        merge: bool = False,
        expected_metadata: Mapping[str, Any] | None = None,
    ) -> IdentityInfo:
        """Rename an identity, merge it into another, or replace its metadata. Faces keep their ids.

        Args:
            identity: Its present name.
            name: Its new name. The old one is erased.
            metadata: Replaces the identity's own.
            merge: If another identity has the new name, give it the faces instead of raising. It also
                gains the keys of the metadata that it lacks.
            expected_metadata: Change nothing unless this is still the identity's metadata.

        Example:
            >>> gallery.edit_identity("Adda", name="Ada", merge=True).faces  # doctest: +SKIP
            3
        """
        if name is None and metadata is None:
            raise invalid_option("Give a name or metadata.")
        name, cleaned = None if name is None else names.clean_identity(name), _cleaned(metadata)
        with self._change("edit_identity") as change:
            if expected_metadata is not None:
                self.by.require("read")  # or it could try guesses
                _expect(expected_metadata, _info(change.connection, change.gallery, identity))
            serial = people.edit(change, identity, name, cleaned, merge=merge)
            info = reading.identity_infos(change.connection, [serial])[0]
        return self._shown(info, metadata=cleaned or {}, face_id=None)

    def edit_face(
        self,
        face_id: str,
        *,
        identity: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expected_metadata: Mapping[str, Any] | None = None,
    ) -> StoredFace:
        """Move a face to an identity, which may be new, or replace the face's metadata. It keeps its id."""
        if identity is None and metadata is None:
            raise invalid_option("Give an identity or metadata.")
        identity, cleaned = None if identity is None else names.clean_identity(identity), _cleaned(metadata)
        serial = names.serial_of(face_id)
        with self._change("edit_face") as change:
            if expected_metadata is not None:
                self.by.require("read")  # or it could try guesses
                _expect(expected_metadata, reading.stored_face(change.connection, change.gallery, serial))
            writing.edit_face(change, serial, identity, cleaned)
            face = reading.stored_face(change.connection, change.gallery, serial)
        return self._shown(face, identity=identity or "", metadata=cleaned or {})

    def dismiss_finding(self, face_id: str, other_face_id: str) -> None:
        """Record that two faces show different people, so that no review brings that finding up again."""
        with self._change("dismiss_finding") as change:
            dismissals.add(change, names.serial_of(face_id), names.serial_of(other_face_id))

    def face_info(self, face_id: str) -> StoredFace:
        """Return a face's identity, box and metadata."""
        with self._snapshot() as (connection, row):
            return reading.stored_face(connection, row, names.serial_of(face_id))

    def face(self, face_id: str) -> Face:
        """Return a stored face, for `warpcore.warp` for example."""
        face = reading.as_face(self._read(face_id, *reading.FACE_COLUMNS))
        return guided(face, Detector(self.newest().detector, self.catalog.settings.model_dir))

    def image(self, face_id: str) -> bytes:
        """Return a face's stored pixels as a PNG."""
        return bytes(self._read(face_id, "pixels").pixels)

    def delete(self, face_id: str | None = None, *, identity: str | None = None) -> int:
        """Erase one face, or an identity with all its faces. Return the number of faces erased."""
        if (face_id is None) == (identity is None):
            raise InputError("invalid_input", "Name either a face id or an identity to delete.")
        if face_id is not None:
            with self._change("delete_face") as change:
                return writing.erase_face(change, names.serial_of(face_id))
        name = names.clean_identity(identity or "")
        return self._erase("delete_identity", name, lambda change: writing.erase_identity(change, name))

    def drop(self) -> None:
        """Erase the whole gallery."""
        self._erase("delete_gallery", None, writing.erase_gallery)

    def _erase(self, action: str, name: str | None, erase: Callable[[Change], int]) -> int:
        """Erase an identity or the gallery. If the disk has no room for that, go a few faces at a time."""
        erased = 0
        try:
            with self._change(action) as change:
                return erase(change)
        except UnavailableError as error:
            if error.code != "storage_full":
                raise
        while True:
            with self._change(action) as change:
                if not (count := writing.erase_some(change, name)):
                    return erased + erase(change)
            erased += count

    def _shown(self, reply: V, **sent: Any) -> V:
        """A key that may not read gets back only what it sent, in place of what is stored."""
        return reply if "read" in self.by.scopes else reply.model_copy(update=sent)

    def _read(self, face_id: str, *columns: str) -> reading.Row:
        with self._snapshot() as (connection, row):
            return reading.one(connection, row, names.serial_of(face_id), *columns)


def _info(connection: sa.Connection, gallery: GalleryRow, identity: str) -> IdentityInfo:
    if not (serial := reading.identity_serial(connection, gallery, identity)):
        raise reading.unknown_identity()
    return reading.identity_infos(connection, [serial])[0]


def _expect(metadata: Mapping[str, Any], stored: IdentityInfo | StoredFace) -> None:
    if stored.metadata != metadata:
        raise ConflictError("metadata_changed", "The metadata is no longer the expected one. Read it again.")


def _cleaned(metadata: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """None leaves the stored metadata alone."""
    return None if metadata is None else names.clean_metadata(metadata)
