"""What the commands need, from the local data folder or from a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from warpcore.results import (
    AddedIdentity,
    Detections,
    FacePage,
    FileReport,
    GalleryInfo,
    Grouping,
    Identification,
    IdentityInfo,
    IdentityPage,
    Review,
    SearchedFile,
    StoredFace,
    Verdict,
)
from warpcore.transfer.sources import Entry

PAGE = 1000


class Request(NamedTuple):
    """Images, and how to compare them."""

    images: Sequence[bytes]
    detect: bool
    options: dict[str, Any]


class Backend(Protocol):
    """The methods mirror the REST routes."""

    def create(self, gallery: str, recogniser: str | None) -> bool:
        """Return whether the gallery was missing."""

    def galleries(self) -> list[GalleryInfo]: ...

    def info(self, gallery: str) -> GalleryInfo: ...

    def identities(self, gallery: str, **query: Any) -> IdentityPage: ...

    def faces(self, gallery: str, identity: str, after: str | None) -> FacePage: ...

    def add_identity(self, gallery: str, identity: str, metadata: dict[str, Any] | None) -> AddedIdentity: ...

    def edit_identity(self, gallery: str, identity: str, changes: dict[str, Any]) -> IdentityInfo: ...

    def edit_face(self, gallery: str, face_id: str, changes: dict[str, Any]) -> StoredFace: ...

    def enroll(
        self, gallery: str, entries: Sequence[Entry], detect: bool, pick: Literal["largest"] | None
    ) -> Iterator[FileReport]: ...

    def detect(self, image: bytes, options: dict[str, Any]) -> Detections: ...

    def identify(
        self, gallery: str, request: Request, progress: Callable[[int, int], object]
    ) -> Identification: ...

    def search(
        self, gallery: str, entries: Sequence[Entry], detect: bool, options: dict[str, Any]
    ) -> Iterator[SearchedFile]: ...

    def group(
        self,
        entries: Sequence[Entry],
        detect: bool,
        recogniser: str | None,
        progress: Callable[[int], object],
    ) -> Grouping: ...

    def review(self, gallery: str) -> Review: ...

    def verify(self, request: Request) -> Verdict: ...

    def explain(self, request: Request) -> bytes: ...

    def delete(self, gallery: str, face_id: str | None, identity: str | None) -> int:
        """Erase a face, an identity or, given neither, the gallery. Return the number of faces."""

    def export(self, gallery: str) -> Iterator[Iterable[bytes]]: ...

    def rebuild(
        self, gallery: str, models: dict[str, Any], progress: Callable[[int], object]
    ) -> GalleryInfo: ...


def all_identities(backend: Backend, gallery: str, **query: Any) -> list[IdentityInfo]:
    """Return the identities on every page of a list."""
    people = list((page := backend.identities(gallery, limit=PAGE, **query)).identities)
    while page.next:
        people += (page := backend.identities(gallery, limit=PAGE, after=page.next, **query)).identities
    return people
