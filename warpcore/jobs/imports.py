"""Import jobs: an archive's files wait in SQL until workers have described them."""

import functools
from collections.abc import Sequence
from typing import Any

from warpcore.detection.subject import Pick
from warpcore.jobs import bulk, staging
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import Jobs
from warpcore.jobs.spreading import Crew, batches
from warpcore.results import FileReport
from warpcore.search.photo_tasks import Staged
from warpcore.store import names
from warpcore.store.catalog import Catalog
from warpcore.store.reading import Row
from warpcore.transfer.sources import Entry


def stage(
    catalog: Catalog,
    serial: int,
    entries: Sequence[Entry],
    *,
    detect: bool,
    pick: Pick | None = None,
    hold: bool = False,
) -> str:
    """Store files as an import, and return the job's id."""
    gallery = up_to_date(catalog, serial)
    catalog.detector(gallery.detector)
    settle = functools.partial(bulk.settle, catalog, gallery, framing=bulk.Framing(detect, pick))
    return staging.stage(catalog, serial, "import", entries, settle, hold=hold, detect=detect, pick=pick)


def run(crew: Crew, job: Row) -> None:
    """Enroll the files that are still pending."""
    catalog, gallery = crew.catalog, up_to_date(crew.catalog, job.gallery)
    # Whoever describes a file reads it from SQL, so its entry's reader is `bytes`, which gives nothing.
    waiting = (
        (
            row.position,
            Entry(row.file, row.identity, bytes, row.sidecar and functools.partial(bytes, row.sidecar)),
            Staged(job.id, row.position),
        )
        for row in staging.files(catalog, job.id, "pending", "file", "identity", "sidecar")
    )
    with batches(bulk.prepare(crew, gallery, waiting, bulk.Framing(job.detect, job.pick))) as prepared:
        for batch in prepared:
            with catalog.change(gallery.serial) as (connection, row):
                left = staging.claim(connection, job.id, [position for position, _ in batch])
                outcomes = {
                    at: _outcome(bulk.store(catalog, connection, row, _under(left[at], file)))
                    for at, file in batch
                    if at in left
                }
                staging.record(connection, job.id, outcomes)
    Jobs(catalog).complete(job.id)


def _under(identity: str, prepared: bulk.Prepared) -> bulk.Prepared:
    """A file under the name that it has now, which a rename may have changed since it was prepared."""
    if isinstance(prepared.outcome, FileReport):
        return prepared._replace(outcome=prepared.outcome.model_copy(update={"identity": identity}))
    return prepared._replace(entry=prepared.entry._replace(identity=names.clean_identity(identity)))


def _outcome(report: FileReport) -> dict[str, Any]:
    """The columns of a file that is no longer pending."""
    face = names.serial_of(report.face_id) if report.face_id else None
    return report.model_dump(include={"status", "identity", "error", "other_faces"}) | {"face": face}
