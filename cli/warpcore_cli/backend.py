"""What the commands need, from the local data folder or from a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from warpcore.results import FileReport, GalleryInfo, Identification, IdentityPage, Verdict
from warpcore.transfer.sources import Entry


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

    def identities(self, gallery: str, after: str | None) -> IdentityPage: ...

    def enroll(self, gallery: str, entries: Sequence[Entry], detect: bool) -> Iterator[FileReport]: ...

    def identify(
        self, gallery: str, request: Request, progress: Callable[[int, int], object]
    ) -> Identification: ...

    def verify(self, request: Request) -> Verdict: ...

    def explain(self, request: Request) -> bytes: ...

    def delete(self, gallery: str, face_id: str | None, identity: str | None) -> int:
        """Erase a face, an identity or, given neither, the gallery. Return the number of faces."""

    def export(self, gallery: str) -> Iterator[Iterable[bytes]]: ...

    def rebuild(
        self, gallery: str, models: dict[str, Any], progress: Callable[[int], object]
    ) -> GalleryInfo: ...
