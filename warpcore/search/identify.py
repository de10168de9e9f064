"""Identifying: from images to probe faces, and from those to a result for each."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from warpcore import limits
from warpcore.catalog import Catalog
from warpcore.detection.load import load_faces
from warpcore.errors import InputError, TooLargeError, naming, too_large
from warpcore.execution.executor import Executor
from warpcore.execution.threads import compute_pool
from warpcore.imaging.decode import Source
from warpcore.imaging.face import Face
from warpcore.results import Failure, Identification, Rectangle, Size, Skipped, Stats
from warpcore.search.liveness import checked_result, notices
from warpcore.search.method import Method, without_refused
from warpcore.search.query import Query
from warpcore.search.stored import Search
from warpcore.store.gallery_row import GalleryRow

_BATCH = 4  # faces that a thread describes at a time; a network gains nothing from more


class _Probe(NamedTuple):
    image: int
    face: Face
    notice: Failure | None


def identify(
    executor: Executor,
    gallery: GalleryRow,
    newest: Callable[[], GalleryRow],
    images: Sequence[Source | Face],
    detect: bool,
    query: Query,
) -> Identification:
    """Rank the identities for each face. Bad images are refused before any wait for a rebuild."""
    catalog, control, threads = executor.catalog, executor.control, executor.catalog.settings.threads
    probes, skipped = _find_probes(catalog, gallery, images, query, detect)
    control.report(0, len(probes) * gallery.faces)

    def describe(_: GalleryRow, method: Method[Any]) -> list[Any]:
        templates = list[Any]()
        while faces := [
            probe.face for probe in probes[len(templates) :][: _BATCH * threads]
        ]:  # requests take turns
            size = -(-len(faces) // threads)
            batches = (faces[at : at + size] for at in range(0, len(faces), size))
            templates += itertools.chain(*compute_pool(threads).map(method.templates, batches))
        return templates

    search = Search(executor, newest, query, None if catalog.is_outdated(gallery) else gallery)
    rankings = search.rank(describe)
    warped = sum(ranking.warped for ranking in rankings)
    stats = Stats(
        faces=search.gallery.faces,
        warped=warped,
        pruned=max(0, len(probes) * search.gallery.faces - warped),
        workers=len(control.workers),
        elapsed_ms=round((time.monotonic() - control.started) * 1000, 1),
    )
    results = [
        checked_result(ranking.as_result(image, Rectangle.around(face.box), Size.of(face.image_size)), notice)
        for ranking, (image, face, notice) in zip(rankings, probes, strict=True)
    ]
    return Identification(results=results, skipped=skipped, stats=stats)


def _find_probes(
    catalog: Catalog, gallery: GalleryRow, images: Sequence[Source | Face], query: Query, detect: bool
) -> tuple[list[_Probe], list[Skipped]]:
    """Return every usable face with its image's index. An image without one is skipped, unless all are."""
    if not images:
        raise InputError("invalid_input", "Give at least one image.")
    if len(images) > limits.REQUEST_IMAGES:
        raise too_large("The number of images", str(limits.REQUEST_IMAGES))
    detector = catalog.detector(gallery.detector)
    method = query.method(lambda: catalog.recipe(gallery).recogniser)

    def find(image: Source | Face) -> list[tuple[Face, Failure | None]] | InputError:
        try:
            faces = without_refused(method, load_faces(image, detect=detect, detector=detector))
            return list(zip(faces, notices(query, catalog.settings.model_dir, image, faces), strict=True))
        except InputError as error:
            return error

    probes, failures = list[_Probe](), dict[int, InputError]()
    for index, found in enumerate(compute_pool(catalog.settings.threads).map(find, images)):
        if isinstance(found, InputError):
            failures[index] = found
        else:
            probes += [_Probe(index, *seen) for seen in found]
        if len(probes) > limits.REQUEST_FACES:
            raise too_large("The number of faces", str(limits.REQUEST_FACES))
    for index, error in failures.items():
        if not probes or isinstance(error, TooLargeError):
            with naming(f"Image {index}" if len(images) > 1 else ""):
                raise error
    return probes, [Skipped(image=n, code=e.code, detail=e.message) for n, e in failures.items()]
