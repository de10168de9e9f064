"""The `Backend` on the local data folder.

The store and the search are imported on first use, since `verify` and `explain` need neither.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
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
    Review,
    SearchedFile,
    StoredFace,
    Verdict,
)
from warpcore.transfer.sources import Entry
from warpcore_cli import output
from warpcore_cli.backend import PAGE, Request

if TYPE_CHECKING:
    from warpcore.store.catalog import Catalog


class Local:
    """Galleries in this process; searches go to the workers if the settings name a Redis server."""

    def create(self, gallery: str, recogniser: str | None) -> bool:
        return _catalog().create(gallery, recogniser=recogniser)[1]

    def galleries(self) -> list[GalleryInfo]:
        return _catalog().galleries()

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
        self, gallery: str, entries: Sequence[Entry], detect: bool, pick: Literal["largest"] | None
    ) -> Iterator[FileReport]:
        from warpcore.jobs.bulk import Framing, enroll_all
        from warpcore.jobs.spreading import Crew

        return enroll_all(Crew.of(_catalog()), _open(gallery).newest(), entries, Framing(detect, pick))

    def detect(self, image: bytes, options: dict[str, Any]) -> Detections:
        return warpcore.detect(image, **options)

    def identify(
        self, gallery: str, request: Request, progress: Callable[[int, int], object]
    ) -> Identification:
        from warpcore.search.query import IdentifyFields, parse_query
        from warpcore.search.work import Control
        from warpcore_worker.mode import choose_runner

        query, control, catalog = parse_query(request.options, IdentifyFields), Control(), _catalog()
        opened = warpcore.Gallery(catalog, catalog.find(gallery), choose_runner(catalog))
        probes = opened.find_probes(request.images, query, detect=request.detect)
        with ThreadPoolExecutor(1) as pool:
            try:
                search = pool.submit(opened.search, probes, query, control)
                while wait([search], 0.2).not_done:
                    progress(control.done, control.total)
                return search.result()
            finally:
                control.cancelled = True

    def search(
        self, gallery: str, entries: Sequence[Entry], detect: bool, options: dict[str, Any]
    ) -> Iterator[SearchedFile]:
        from warpcore.jobs.searches import search_entries
        from warpcore.jobs.spreading import Crew

        return search_entries(Crew.of(_catalog()), _open(gallery).serial, entries, detect, options)

    def group(
        self,
        entries: Sequence[Entry],
        detect: bool,
        recogniser: str | None,
        progress: Callable[[int], object],
    ) -> Grouping:
        from warpcore.jobs.grouping import group_entries
        from warpcore.jobs.spreading import Crew

        return group_entries(Crew.of(_catalog()), entries, detect, recogniser, progress)

    def review(self, gallery: str) -> Review:
        return _open(gallery).review()

    def verify(self, request: Request) -> Verdict:
        verdict = warpcore.verify(*request.images, detect=request.detect, **_pair_options(request))
        _mention_weakness(request.options.get("recogniser"), request.options["algorithm"])
        return verdict

    def explain(self, request: Request) -> bytes:
        from warpcore.explanation import draw
        from warpcore.search.query import CASCADE
        from warpcore.warping.descriptors import imported

        if request.options["algorithm"] == CASCADE:
            return draw(warpcore.explain(*request.images, detect=request.detect, **_pair_options(request)))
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


def _mention_weakness(recogniser: str | None, algorithm: str) -> None:
    """Say what the missing models cost, unless the user chose to do without them."""
    from warpcore.recognisers import table
    from warpcore.search.query import CASCADE

    if recogniser is None and algorithm == CASCADE:
        best = table.best_installed(warpcore.Settings().model_dir)
        if notice := table.weakness(best, "yunet"):
            output.say(notice, aside=True)


def _pair_options(request: Request) -> dict[str, Any]:
    """Check the options first, so that none is taken for an argument that only Python callers may give."""
    from warpcore.search.query import VerifyFields, parse_query

    parse_query(
        {name: value for name, value in request.options.items() if name != "recogniser"}, VerifyFields
    )
    return request.options


def _faces(request: Request) -> tuple["warpcore.Face", "warpcore.Face"]:
    from warpcore.detection.load import load_pair

    return load_pair((request.images[0], request.images[1]), detect=request.detect)


def _catalog() -> "Catalog":
    from warpcore.store.catalog import Catalog

    return Catalog.open()


def _open(gallery: str) -> "warpcore.Gallery":
    return warpcore.Gallery.open(gallery, create=False)
