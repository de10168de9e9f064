"""Import jobs: an archive's files wait in SQL until workers have described them."""

import functools
from collections.abc import Sequence
from typing import Any

from warpcore.execution.executor import Executor
from warpcore.jobs import bulk, staging
from warpcore.jobs.photo_tasks import Staged
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import Jobs
from warpcore.jobs.spreading import batches
from warpcore.results import FileReport, Layout
from warpcore.store import names
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.reading import Row
from warpcore.store.transaction import transaction
from warpcore_client.sources.entries import Entry


def stage(
    jobs: Jobs,
    gallery: GalleryRow,
    entries: Sequence[Entry],
    framing: bulk.Framing,
    layout: Layout | None,
    hold: bool,
    key: str | None,
) -> str:
    """Store files as an import, and return the job's id."""
    jobs.catalog.detector(gallery.detector)
    named = functools.partial(bulk.named_by_faces, jobs.catalog, gallery, framing=framing, layout=layout)
    columns = framing._asdict() | {"options": {"layout": layout}}
    return staging.stage(jobs, "import", gallery.serial, entries, key, named, hold=hold, **columns)


def run(jobs: Jobs, executor: Executor, job: Row) -> None:
    """Enroll the files that are still pending."""
    catalog, gallery = jobs.catalog, up_to_date(jobs, job.gallery, executor.control)
    # Whoever describes a file reads it from SQL, so its entry's reader is `bytes`, which gives nothing.
    waiting = (
        (
            row.position,
            Entry(
                row.file,
                row.identity,
                bytes,
                row.sidecar and functools.partial(bytes, row.sidecar),
                notice=row.notice,
            ),
            Staged(job.id, row.position),
        )
        for row in staging.files(catalog, job.id, "pending", "file", "identity", "sidecar", "notice")
    )
    earlier = bulk.newest_face(catalog, gallery)
    with batches(bulk.prepare(executor, gallery, waiting, bulk.Framing(job.detect, job.pick))) as prepared:
        for batch in prepared:
            with transaction(catalog.database, gallery.serial) as change:
                left = staging.claim(change.connection, job.id, [position for position, _ in batch])
                outcomes = {
                    at: _outcome(bulk.store(catalog, change, _under(left[at], file), earlier))
                    for at, file in batch
                    if at in left
                }
                staging.record(change.connection, job.id, outcomes)


def _under(identity: str, prepared: bulk.Prepared) -> bulk.Prepared:
    """A file under the name that it has now, which a rename may have changed since it was prepared."""
    if isinstance(prepared.outcome, FileReport):
        return prepared._replace(outcome=prepared.outcome.model_copy(update={"identity": identity}))
    return prepared._replace(entry=prepared.entry._replace(identity=names.clean_identity(identity)))


def _outcome(report: FileReport) -> dict[str, Any]:
    """The columns of a file that is no longer pending."""
    face = names.serial_of(report.face_id) if report.face_id else None
    return report.model_dump(include={"status", "identity", "error", "other_faces", "notice"}) | {
        "face": face
    }
