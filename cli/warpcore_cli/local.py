"""The `Backend` on the local data folder.

The store and the search are imported on first use, since `verify` and `explain` need neither.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

import warpcore
from warpcore.gallery.sources import Entry
from warpcore.results import FileReport, GalleryInfo, Identification, IdentityPage, Verdict
from warpcore_cli.backend import Request

if TYPE_CHECKING:
    from warpcore.gallery.catalog import Catalog


class Local:
    """Galleries in this process; searches go to the workers if the settings name a Redis server."""

    def create(self, gallery: str) -> bool:
        return _catalog().create(gallery)[1]

    def galleries(self) -> list[GalleryInfo]:
        return _catalog().galleries()

    def info(self, gallery: str) -> GalleryInfo:
        return _open(gallery).info()

    def identities(self, gallery: str, after: str | None) -> IdentityPage:
        return _open(gallery).identities(after=after, limit=1000)

    def enroll(self, gallery: str, entries: Sequence[Entry], detect: bool) -> Iterator[FileReport]:
        from warpcore.gallery.bulk import enroll_all

        return enroll_all(_catalog(), _open(gallery).newest(), entries, detect=detect)

    def identify(
        self, gallery: str, request: Request, progress: Callable[[int, int], object]
    ) -> Identification:
        from warpcore.recognition.query import SearchChoice, parse_query
        from warpcore.recognition.work import Control
        from warpcore_worker.choice import choose_runner

        query, control, catalog = parse_query(request.options, SearchChoice), Control(), _catalog()
        opened = warpcore.Gallery(catalog, catalog.find(gallery), choose_runner(catalog))
        probes = opened.find_probes(request.images, detect=request.detect)
        with ThreadPoolExecutor(1) as pool:
            try:
                search = pool.submit(opened.search, probes, query, control)
                while wait([search], 0.2).not_done:
                    progress(control.done, control.total)
                return search.result()
            finally:
                control.cancelled = True

    def verify(self, request: Request) -> Verdict:
        from warpcore.recognition.query import Choice, parse_query
        from warpcore.recognition.verify import verify_pair

        query = parse_query(request.options, Choice)
        return verify_pair(_faces(request), query, warpcore.Settings().model_dir)

    def explain(self, request: Request) -> bytes:
        from warpcore.explanation import draw

        return draw(warpcore.warp(*_faces(request), **request.options))

    def delete(self, gallery: str, face_id: str | None, identity: str | None) -> int:
        opened = _open(gallery)
        if face_id is not None or identity is not None:
            return opened.delete(face_id, identity=identity)
        faces = len(opened)
        opened.drop()
        return faces

    def export(self, gallery: str) -> Iterator[Iterable[bytes]]:
        return _open(gallery).export()

    def rebuild(self, gallery: str, detector: Any, progress: Callable[[int], object]) -> GalleryInfo:
        return _open(gallery).rebuild(detector, progress)


def _faces(request: Request) -> tuple["warpcore.Face", "warpcore.Face"]:
    from warpcore.imaging.load import load_pair

    return load_pair((request.images[0], request.images[1]), detect=request.detect)


def _catalog() -> "Catalog":
    from warpcore.gallery.catalog import Catalog

    return Catalog.open()


def _open(gallery: str) -> "warpcore.Gallery":
    return warpcore.Gallery.open(gallery, create=False)
