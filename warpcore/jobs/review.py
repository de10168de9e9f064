"""Reviewing a gallery for people under two names and for faces under the wrong one."""

from collections.abc import Callable
from typing import Any

from warpcore.jobs import reports
from warpcore.jobs.findings import Findings, examine
from warpcore.jobs.neighbour_search import find_neighbours
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import Jobs
from warpcore.jobs.spreading import Crew
from warpcore.results import Review
from warpcore.stopping import watched
from warpcore.store import names
from warpcore.store.catalog import Catalog
from warpcore.store.reading import Row


def review(crew: Crew, serial: int) -> Review:
    """Review a gallery now."""
    found = _findings(crew, serial, lambda _: None)
    with crew.catalog.snapshot(serial) as (connection, gallery):
        return reports.named_review(connection, gallery, found, slice(None))


def stage(catalog: Catalog, serial: int) -> str:
    """Queue a review, and return the job's id."""
    records = Jobs(catalog)
    records.check_room()
    return records.create(serial, "review", "queued", total=catalog.find(serial).faces)


def run(crew: Crew, job: Row) -> None:
    """Review the gallery as it is now."""
    records = Jobs(crew.catalog)
    records.complete(job.id, _findings(crew, job.gallery, lambda done: records.touch(job.id, done=done)))


def _findings(crew: Crew, serial: int, progress: Callable[[int], object]) -> dict[str, Any]:
    """Return each list of findings as (face id, the other face's id, score)."""
    catalog = crew.catalog
    while True:
        columns = catalog.caches.of(gallery := up_to_date(catalog, serial)).columns(gallery)
        signatures, owners = columns.signature.copy(), columns.identity.copy()  # an erasure wipes the cache
        if catalog.find(serial).layout == gallery.layout:  # else a rebuild has emptied it
            break
    present, found = owners != 0, Findings([], [])
    serials, signatures, owners = columns.serial[present].tolist(), signatures[present], owners[present]
    if serials:
        neighbours = find_neighbours(crew, gallery, signatures, progress)
        with watched(crew.control.check):
            found = examine(catalog.recipe(gallery).recogniser, signatures, owners, neighbours)
    return {
        kind: [(names.face_id(serials[f.face]), names.face_id(serials[f.other]), f.score) for f in listed]
        for kind, listed in found._asdict().items()
    }
