"""Identifying: from images to probe faces, and from those to a result for each."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from warpcore import limits
from warpcore.errors import InputError, TooLargeError, UnavailableError, naming, too_large
from warpcore.imaging.decode import Source
from warpcore.imaging.face import Face
from warpcore.results import Identification, Rectangle, Resemblance, Result, Skipped, Stats
from warpcore.search.attempt import Attempt
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Strictness
from warpcore.search.probes import usable_faces
from warpcore.search.query import IDENTIFY_RATE, Query
from warpcore.search.threads import ThreadRunner, compute_pool
from warpcore.search.work import Control, Runner
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.writing import NewFace

_BATCH = 4  # faces that a thread describes at a time; a network gains nothing from more
_RESEMBLING = 5  # the most identities that an enrollment names


class Probes(NamedTuple):
    """The usable faces of a request."""

    faces: list[tuple[int, Face]]  # each with the index of its image
    skipped: Sequence[Skipped] = ()
    gallery: GalleryRow | None = None  # the version that was the newest when they came


def find_probes(
    catalog: Catalog, gallery: GalleryRow, images: Sequence[Source | Face], query: Query, *, detect: bool
) -> Probes:
    """Find every usable face. An image without one is skipped, unless all are."""
    if not images:
        raise InputError("invalid_input", "Give at least one image.")
    if len(images) > limits.REQUEST_IMAGES:
        raise too_large("The number of images", str(limits.REQUEST_IMAGES))
    detector = catalog.detector(gallery.detector)
    method = query.method(lambda: catalog.recipe(gallery).recogniser)

    def find(image: Source | Face) -> list[Face] | InputError:
        try:
            return usable_faces(image, method, detector, detect=detect)
        except InputError as error:
            return error

    probes, failures = list[tuple[int, Face]](), dict[int, InputError]()
    for index, found in enumerate(compute_pool(catalog.settings.threads).map(find, images)):
        if isinstance(found, InputError):
            failures[index] = found
        else:
            probes += [(index, face) for face in found]
        if len(probes) > limits.REQUEST_FACES:
            raise too_large("The number of faces", str(limits.REQUEST_FACES))
    for index, error in failures.items():
        if not probes or isinstance(error, TooLargeError):
            with naming(f"Image {index}" if len(images) > 1 else ""):
                raise error
    skipped = [Skipped(image=n, code=e.code, detail=e.message) for n, e in failures.items()]
    return Probes(probes, skipped, gallery)


def identify(
    catalog: Catalog,
    runner: Runner,
    newest: Callable[[], GalleryRow],
    probes: Probes,
    query: Query,
    control: Control,
) -> Identification:
    """Rank the identities for each probe face, on the newest version of a gallery."""
    gallery, results, warped, seen = probes.gallery or newest(), list[Result](), 0, 0
    while waiting := probes.faces[len(results) :]:
        method = query.method(lambda: catalog.matching_recipe(gallery).recogniser)  # noqa: B023
        faces = [face for _, face in waiting[: _BATCH * catalog.settings.threads]]
        size = -(-len(faces) // catalog.settings.threads)
        batches = [faces[at : at + size] for at in range(0, len(faces), size)]
        described = compute_pool(catalog.settings.threads).map(method.templates, batches)
        for (image, face), template in zip(waiting, [t for batch in described for t in batch], strict=False):
            control.check()
            control.done, control.total = len(results) * gallery.faces, len(probes.faces) * gallery.faces
            if not (ranking := Attempt(catalog, runner, gallery, control).rank(method, template, query)):
                gallery = changed(gallery, newest())
                break
            results.append(ranking.as_result(image, Rectangle.around(face.box)))
            warped, seen = warped + ranking.warped, seen + max(gallery.faces, ranking.warped)
    stats = Stats(
        faces=gallery.faces,
        warped=warped,
        pruned=seen - warped,
        workers=len(control.workers),
        elapsed_ms=round((time.monotonic() - control.started) * 1000, 1),
    )
    return Identification(results=results, skipped=list(probes.skipped), stats=stats)


def resemblances(catalog: Catalog, gallery: GalleryRow, new: NewFace) -> list[Resemblance]:
    """Return the other identities that a new face matches. No worker is needed, as none is for enrolling."""
    query = Query(None, Strictness(IDENTIFY_RATE), 1 + _RESEMBLING)
    while True:
        recipe = catalog.matching_recipe(gallery)
        method = BySignature(recipe.recogniser)
        probe = method.from_stored(new.derived_by(recipe)["signature"])
        if ranking := Attempt(catalog, ThreadRunner(catalog), gallery, Control()).rank(method, probe, query):
            break
        gallery = changed(gallery, catalog.find(gallery.serial))
    return [
        Resemblance(identity=found.identity, face_id=found.face_id, score=found.score)
        for found in ranking.candidates
        if found.identity != new.identity and found.score >= (ranking.judgement.threshold or 0)
    ][:_RESEMBLING]


def changed(before: GalleryRow, after: GalleryRow) -> GalleryRow:
    """Return the version to try again on. Without a change, trying again would never end."""
    if after == before:
        message = "A cache does not match the database. Delete `cache` in each data folder."
        raise UnavailableError("storage_unavailable", message)
    return after
