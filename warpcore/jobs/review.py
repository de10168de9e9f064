"""Reviewing a gallery for people under two names and for faces under the wrong one."""

from typing import Any

from warpcore.execution.executor import Executor
from warpcore.jobs.findings import Findings, examine
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import Jobs
from warpcore.search.neighbours import find_neighbours
from warpcore.stopping import watched
from warpcore.store import names
from warpcore.store.reading import Row


def run(jobs: Jobs, executor: Executor, job: Row) -> dict[str, Any]:
    """Review the gallery as it is now."""
    return findings(jobs, executor, job.gallery)


def findings(jobs: Jobs, executor: Executor, serial: int) -> dict[str, Any]:
    """Return each list of findings as (face id, the other face's id, score)."""
    catalog = jobs.catalog
    while True:
        columns = catalog.columns(gallery := up_to_date(jobs, serial, executor.control))
        signatures, owners = columns.signature.copy(), columns.identity.copy()  # an erasure wipes the cache
        present, found = owners != 0, Findings([], [])
        serials, signatures, owners = columns.serial[present].tolist(), signatures[present], owners[present]
        executor.control.report(0, len(serials))
        neighbours = find_neighbours(executor, gallery, signatures, serials)
        if catalog.find(serial).layout == gallery.layout:  # else a rebuild has emptied the caches
            break
    if serials:
        with watched(executor.control.check):
            found = examine(catalog.recipe(gallery).recogniser, signatures, owners, neighbours)
    return {
        kind: [(names.face_id(serials[f.face]), names.face_id(serials[f.other]), f.score) for f in listed]
        for kind, listed in found._asdict().items()
    }
