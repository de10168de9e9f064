"""Import jobs: an archive's files wait in SQL, and whichever process is free enrolls them."""

import contextlib
import functools
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from warpcore import limits
from warpcore.errors import InputError, NotFoundError, UnavailableError, WarpcoreError
from warpcore.jobs import bulk
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import LEASE, Jobs, touch
from warpcore.results import FileReport
from warpcore.store import names, rows
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import job_files, jobs
from warpcore.transfer import archive
from warpcore.transfer.sources import Entry

_STAGED_BYTES = 16 * limits.MB  # in one transaction
_PENDING = (job_files.c.job == sa.bindparam("own_job")) & (job_files.c.status == "pending")
_AT = _PENDING & (job_files.c.position == sa.bindparam("at"))
_READ = {name: sa.select(job_files.c[name]).where(_AT) for name in ("data", "sidecar")}


def stage(catalog: Catalog, serial: int, entries: Sequence[Entry], *, detect: bool) -> str:
    """Store files as a job and return its id. From then on the import survives any restart."""
    gallery, records = up_to_date(catalog, serial), Jobs(catalog)
    catalog.detector(gallery.detector)
    if not entries:
        raise InputError("empty_archive", "The archive holds no files to enroll.")
    if records.active_imports() >= catalog.settings.max_imports:
        raise UnavailableError("overloaded", "Too many imports are waiting. Try again when one has finished.")
    job = records.create(gallery.serial, "import", "staging", total=len(entries), detect=detect)
    batch, size, refused = list[dict[str, Any]](), 0, 0
    try:
        for position, entry in enumerate(entries):
            row = _pending(gallery.serial, entry)
            batch.append(row | {"job": job, "position": position})
            size += 4096 + len(row["data"] or b"") + len(row["sidecar"] or b"")
            refused += row["status"] == "failed"
            if (last := position == len(entries) - 1) or size > _STAGED_BYTES:
                with catalog.database.write() as connection:
                    rows.change(connection, gallery.serial)
                    touch(connection, job, done=refused, state="queued" if last else "staging")
                    connection.execute(sa.insert(job_files), batch)
                batch, size = [], 0
    except WarpcoreError:
        with contextlib.suppress(WarpcoreError):  # otherwise it expires
            records.cancel(job)
        raise
    return job


def _pending(gallery: int, entry: Entry) -> dict[str, Any]:
    identity, row = entry.identity, dict[str, Any](status="pending", error=None, sidecar=None, data=None)
    try:
        if entry.sidecar:
            row["sidecar"] = entry.sidecar()
            identity = archive.read_sidecar(row["sidecar"]).identity
        row["data"] = entry.read()
    except InputError as error:
        row |= {"status": "failed", "error": {"code": error.code, "detail": error.message}, "sidecar": None}
    shown = identity.replace("\0", "\ufffd")  # PostgreSQL's text has no NUL
    return row | {"file": entry.file, "identity": shown, "name_hash": names.name_hash(gallery, identity)}


def run_next(catalog: Catalog, stop: threading.Event) -> bool:
    """Take over the oldest import that nobody is running, until it ends or `stop` is set."""
    abandoned = (jobs.c.state == "running") & (jobs.c.touched < time.time() - LEASE)
    free = (jobs.c.kind == "import") & ((jobs.c.state == "queued") | abandoned)
    with catalog.database.read() as connection:
        job = connection.execute(sa.select(jobs).where(free).order_by(jobs.c.created).limit(1)).first()
    if job is None:
        return False
    with catalog.database.write() as connection:
        claim = sa.update(jobs).where(jobs.c.id == job.id, free).values(state="running", touched=time.time())
        if not connection.execute(claim).rowcount:
            return True
    try:
        _enroll(catalog, up_to_date(catalog, job.gallery), job.id, job.detect, stop)
    except NotFoundError:
        pass  # the gallery was deleted, and the job with it
    except WarpcoreError as error:
        if error.code in ("database_unavailable", "storage_full"):
            raise  # the lease runs out, and the import is tried again
        Jobs(catalog).finish(job.id, error)
    except Exception:
        # Trying again would fail again, and hold one of the few places for imports for ever.
        Jobs(catalog).finish(job.id, WarpcoreError("internal_error", "The import failed; see the log."))
        raise
    return True


def _enroll(catalog: Catalog, gallery: GalleryRow, job: str, detect: bool, stop: threading.Event) -> None:
    positions, own_job = list[int](), {"own_job": job}

    def column(name: str, position: int) -> bytes:
        with catalog.database.read() as connection:
            return connection.scalar(_READ[name], own_job | {"at": position}) or b""

    def entries() -> Iterator[Entry]:
        described = sa.select(
            job_files.c.position, job_files.c.file, job_files.c.identity, job_files.c.sidecar.is_not(None)
        )
        with catalog.database.read() as connection:
            waiting = connection.execute(
                described.where(_PENDING).order_by(job_files.c.position), own_job
            ).all()
        for position, file, identity, exported in waiting:
            positions.append(position)
            sidecar = functools.partial(column, "sidecar", position) if exported else None
            yield Entry(file, identity, functools.partial(column, "data", position), sidecar)

    stored = 0
    for batch in bulk.prepare_batches(catalog, gallery, entries(), detect=detect):
        own, stored = positions[stored : stored + len(batch)], stored + len(batch)
        with catalog.database.write() as connection:
            row = rows.change(connection, gallery.serial)
            # A file stops being pending if its person is erased, or another process has taken over.
            among = sa.select(job_files.c.position).where(_PENDING, job_files.c.position.in_(own))
            left = set(connection.scalars(among, own_job))
            if not touch(connection, job, done=jobs.c.done + len(left)):
                return
            outcomes = [
                _outcome(bulk.store(catalog, connection, row, prepared)) | own_job | {"at": position}
                for position, prepared in zip(own, batch, strict=True)
                if position in left
            ]
            if outcomes:
                connection.execute(sa.update(job_files).where(_AT), outcomes)
        if stop.is_set():
            Jobs(catalog).touch(job, state="queued")
            return
    Jobs(catalog).touch(job, state="done", done=jobs.c.total)
    catalog.database.wipe()


def _outcome(report: FileReport) -> dict[str, Any]:
    """The columns of a file that is no longer pending."""
    face = names.serial_of(report.face_id) if report.face_id else None
    return report.model_dump(include={"status", "identity", "error"}) | {
        "face": face,
        "data": None,
        "sidecar": None,
    }
