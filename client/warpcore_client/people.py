"""A gallery's identities and faces."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any

from warpcore_client import names
from warpcore_client.base import GalleryBase
from warpcore_client.errors import InputError
from warpcore_client.results import AddedIdentity, FacePage, IdentityInfo, IdentityPage, Order, StoredFace


class People(GalleryBase):
    """The part of a gallery that lists, edits and erases."""

    async def faces(
        self, *, identity: str | None = None, after: str | None = None, limit: int = 100
    ) -> FacePage:
        """Return a page of faces, of one identity if it is named."""
        return await self._get(FacePage, "/faces", identity=identity, after=after, limit=limit)

    async def all_faces(self, *, identity: str | None = None) -> AsyncGenerator[StoredFace, None]:
        """Yield the faces on all pages."""
        async for page in self._pages(self.faces, identity=identity):
            for face in page.faces:
                yield face

    async def identities(
        self, *, q: str | None = None, order: Order = "enrollment", after: str | None = None, limit: int = 100
    ) -> IdentityPage:
        """Return a page of identities. `q` is part of a name, whatever its case and accents."""
        return await self._get(IdentityPage, "/identities", q=q, order=order, after=after, limit=limit)

    async def all_identities(
        self, *, q: str | None = None, order: Order = "enrollment"
    ) -> AsyncGenerator[IdentityInfo, None]:
        """Yield the identities on all pages."""
        async for page in self._pages(self.identities, q=q, order=order):
            for person in page.identities:
                yield person

    async def identity_info(self, identity: str) -> IdentityInfo:
        """Return an identity's metadata and number of faces."""
        identity = names.clean_identity(identity)
        async for person in self.all_identities(q=identity):
            if person.identity == identity:
                return person
        raise names.unknown_identity()

    async def add_identity(
        self, identity: str, *, metadata: Mapping[str, Any] | None = None
    ) -> AddedIdentity:
        """Make an identity exist, with or without faces, until it is deleted, and set its metadata."""
        return await self._add(AddedIdentity, "/identities", json=_cleaned(metadata, identity=identity))

    async def edit_identity(
        self,
        identity: str,
        *,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        merge: bool = False,
        expected_metadata: Mapping[str, Any] | None = None,
    ) -> IdentityInfo:
        """Rename an identity, replace its metadata or, with `merge`, join it to the one that has the name."""
        fields = (
            _cleaned(metadata, identity=identity, name=name)
            | {"merge": merge}
            | _expecting(expected_metadata)
        )
        return await self._connection.call(IdentityInfo, "PATCH", f"{self._path}/identities", json=fields)

    async def edit_face(
        self,
        face_id: str,
        *,
        identity: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expected_metadata: Mapping[str, Any] | None = None,
    ) -> StoredFace:
        """Move a face to an identity, which may be new, or replace the face's metadata. It keeps its id."""
        fields = _cleaned(metadata, identity=identity) | _expecting(expected_metadata)
        return await self._connection.call(StoredFace, "PATCH", self._path + _face(face_id), json=fields)

    async def dismiss_finding(self, face_id: str, other_face_id: str) -> None:
        """Record that two faces show different people, so that no review brings that finding up again."""
        fields = {"face_ids": [face_id, other_face_id]}
        await self._connection.send("POST", f"{self._path}/review/dismissals", json=fields)

    async def face_info(self, face_id: str) -> StoredFace:
        """Return a face's identity, box and metadata."""
        return await self._get(StoredFace, _face(face_id))

    async def image(self, face_id: str) -> bytes:
        """Return a face's stored pixels as a PNG."""
        return (await self._connection.send("GET", f"{self._path}{_face(face_id)}/image")).content

    async def delete(self, face_id: str | None = None, *, identity: str | None = None) -> int:
        """Erase one face, or an identity with all its faces. Return the number of faces erased."""
        if (face_id is None) == (identity is None):
            raise InputError("invalid_input", "Name either a face id or an identity to delete.")
        if face_id is not None:
            await self._connection.send("DELETE", self._path + _face(face_id))
            return 1
        return await self._erase("/faces", **_cleaned(None, identity=identity))


def _face(face_id: str) -> str:
    """An id such as `..` would lead to the gallery itself."""
    return f"/faces/{names.face_id(names.serial_of(face_id))}"


def _cleaned(metadata: Mapping[str, Any] | None, **identities: str | None) -> dict[str, Any]:
    """Refuse here what JSON could not carry."""
    fields = {field: names.clean_identity(name) for field, name in identities.items() if name is not None}
    return fields | ({} if metadata is None else {"metadata": names.clean_metadata(metadata)})


def _expecting(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    return {} if metadata is None else {"expected_metadata": names.clean_metadata(metadata)}
