"""The `Backend` on the local data folder.

The store and the search are imported on first use, since `verify` and `explain` need neither.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import warpcore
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
    Layout,
    Review,
    SearchedFile,
    StoredFace,
    Verdict,
)
from warpcore.transfer.sources import Entry
from warpcore_cli import output
from warpcore_cli.backend import PAGE, Request

if TYPE_CHECKING:
    from warpcore.gallery.pairs import Comparer


class Local:
    """Galleries in this process; searches go to the workers if the settings name a Redis server."""

    def create(self, gallery: str, recogniser: str | None) -> bool:
        return warpcore.Galleries.open().create(gallery, recogniser=recogniser)

    def galleries(self) -> list[GalleryInfo]:
        return warpcore.Galleries.open().list()

    def info(self, gallery: str) -> GalleryInfo:
        return _open(gallery).info()

    def identities(self, gallery: str, **query: Any) -> IdentityPage:
        return _open(gallery).identities(**query)

    def faces(self, gallery: str, identity: str, after: str | None) -> FacePage:
        return _open(gallery).faces(identity=identity, after=after, limit=PAGE)

    def add_identity(self, gallery: str, identity: str, metadata: dict[str, Any] | None) -> AddedIdentity:
        return _open(gallery).add_identity(identity, metadata=metadata)

    def edit_identity(self, gallery: str, identity: str, changes: dict[str, Any]) -> IdentityInfo:
        return _open(gallery).edit_identity(identity, **changes)

    def edit_face(self, gallery: str, face_id: str, changes: dict[str, Any]) -> StoredFace:
        return _open(gallery).edit_face(face_id, **changes)

    def enroll(
        self,
        gallery: str,
        entries: Sequence[Entry],
        detect: bool,
        pick: Literal["largest"] | None,
        layout: Layout | None,
    ) -> Iterator[FileReport]:
        return _open(gallery).enroll_files(entries, detect=detect, pick=pick, layout=layout)

    def detect(self, image: bytes, options: dict[str, Any]) -> Detections:
        return warpcore.detect(image, **options)

    def identify(
        self, gallery: str, request: Request, progress: Callable[[int, int], object]
    ) -> Identification:
        from warpcore_worker.mode import choose_runner

        galleries = warpcore.Galleries.open(control=warpcore.Control(progress=progress))
        opened = galleries._replace(runner=choose_runner(galleries.catalog)).gallery(gallery)
        return opened.identify(*request.images, detect=request.detect, **request.options)

    def search(
        self, gallery: str, entries: Sequence[Entry], detect: bool, options: dict[str, Any]
    ) -> Iterator[SearchedFile]:
        return _open(gallery).identify_files(entries, detect, options)

    def group(
        self,
        entries: Sequence[Entry],
        detect: bool,
        recogniser: str | None,
        progress: Callable[[int], object],
    ) -> Grouping:
        control = warpcore.Control(progress=lambda done, _: progress(done))
        return warpcore.Galleries.open(control=control).group(entries, detect, recogniser)

    def review(self, gallery: str) -> Review:
        return _open(gallery).review()

    def verify(self, request: Request) -> Verdict:
        from warpcore.gallery import public

        comparer = _comparer(request)
        verdict = comparer.verify(_faces(request), request.images)
        # Say what the missing models cost, unless the user chose to do without them.
        if (
            comparer.recogniser
            and "recogniser" not in request.options
            and (notice := public.weakness(comparer.recogniser, "yunet"))
        ):
            output.say(notice, aside=True)
        return verdict

    def explain(self, request: Request) -> bytes:
        from warpcore.explanation import draw
        from warpcore.gallery.public import CASCADE, imported

        if request.options["algorithm"] == CASCADE:
            return draw(_comparer(request).explain(_faces(request)))
        options = {
            name: imported(value) if name == "features" else value for name, value in request.options.items()
        }
        return draw(warpcore.warp(*_faces(request), **options))

    def delete(self, gallery: str, face_id: str | None, identity: str | None) -> int:
        opened = _open(gallery)
        if face_id is not None or identity is not None:
            return opened.delete(face_id, identity=identity)
        faces = len(opened)
        opened.drop()
        return faces

    def export(self, gallery: str) -> Iterator[Iterable[bytes]]:
        return _open(gallery).export()

    def rebuild(self, gallery: str, models: dict[str, Any], progress: Callable[[int], object]) -> GalleryInfo:
        return _open(gallery).rebuild(progress=progress, **models)


def _comparer(request: Request) -> "Comparer":
    from warpcore.gallery.pairs import Comparer

    options = {name: value for name, value in request.options.items() if name != "recogniser"}
    return Comparer.of(warpcore.Settings().model_dir, options, request.options.get("recogniser"))


def _faces(request: Request) -> tuple["warpcore.Face", "warpcore.Face"]:
    from warpcore.gallery.public import load_pair

    return load_pair((request.images[0], request.images[1]), detect=request.detect)


def _open(gallery: str) -> "warpcore.Gallery":
    return warpcore.Gallery.open(gallery, create=False)
