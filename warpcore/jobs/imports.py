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
from warpcore.imaging.decode import check_format
from warpcore.imaging.subject import Pick
from warpcore.jobs import bulk
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import LEASE, Jobs, touch
from warpcore.results import FileReport, printable
from warpcore.store import import_names, names
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import job_files, jobs
from warpcore.transfer import archive
from warpcore.transfer.sources import Entry

_STAGED_BYTES = 16 * limits.MB  # in one transaction
_ROW_BYTES = 4096  # what a file's row takes in SQLite, besides its data
_LISTED_REFUSALS = 1000  # further files that staging refuses are only counted
_PENDING = (job_files.c.job == sa.bindparam("own_job")) & (job_files.c.status == "pending")
_AT = _PENDING & (job_files.c.position == sa.bindparam("at"))
_READ = {name: sa.select(job_files.c[name]).where(_AT) for name in ("data", "sidecar")}


def stage(
    catalog: Catalog, serial: int, entries: Sequence[Entry], *, detect: bool, pick: Pick | None = None
) -> str:
    """Store files as a job and return its id. From then on the import survives any restart."""
    gallery, records = up_to_date(catalog, serial), Jobs(catalog)
    catalog.detector(gallery.detector)
    if not entries:
        raise InputError("empty_archive", "The archive holds no files to enroll.")
    if records.active_imports() >= catalog.settings.max_imports:
        raise UnavailableError("overloaded", "Too many imports are waiting. Try again when one has finished.")
    job = records.create(gallery.serial, "import", "staging", total=len(entries), detect=detect, pick=pick)
    try:
        with records.kept_alive(job):
            _stage(catalog, gallery, job, bulk.settle(catalog, gallery, entries, bulk.Framing(detect, pick)))
    except WarpcoreError:
        with contextlib.suppress(WarpcoreError):  # otherwise it expires
            records.cancel(job)
        raise
    return job


def _stage(catalog: Catalog, gallery: GalleryRow, job: str, entries: Sequence[Entry]) -> None:
    batch, size, refused = list[dict[str, Any]](), 0, 0
    for position, entry in enumerate(entries):
        row = _pending(gallery.serial, entry)
        refused += row["status"] == "failed"
        if row["status"] == "pending" or refused <= _LISTED_REFUSALS:
            batch.append(row | {"job": job, "position": position})
            size += _ROW_BYTES + len(row["data"] or b"") + len(row["sidecar"] or b"")
        if (last := position == len(entries) - 1) or size > _STAGED_BYTES:
            progress = {"done": refused, "unlisted": max(0, refused - _LISTED_REFUSALS)}
            with catalog.change(gallery.serial) as (connection, _):
                if not touch(connection, job, **progress, state="queued" if last else "staging"):
                    return
                if kept := import_names.without_retired(connection, gallery, job, batch):
                    connection.execute(sa.insert(job_files), kept)
            batch, size = [], 0


def _pending(gallery: int, entry: Entry) -> dict[str, Any]:
    identity, faceless = entry.identity, False
    row = dict[str, Any](status="pending", error=None, sidecar=None, data=None, notice=entry.notice)
    try:
        if entry.sidecar:
            row["sidecar"] = entry.sidecar()
            saved = archive.read_sidecar(row["sidecar"])
            identity, faceless = saved.identity, saved.faceless
        data = entry.read()
        if len(data) < _ROW_BYTES and not faceless:  # junk must not cost more here than it did its sender
            check_format(data)
        row["data"] = data
    except InputError as error:
        row |= {"status": "failed", "error": {"code": error.code, "detail": error.message}, "sidecar": None}
    shown = printable(identity).replace("\0", "\ufffd")  # PostgreSQL's text has no NUL
    name_hash = names.name_hash(gallery, identity)
    return row | {"file": printable(entry.file), "identity": shown, "name_hash": name_hash}


def run_next(catalog: Catalog, stop: threading.Event) -> bool:
    """Take over the oldest import that nobody is running, until it ends or `stop` is set."""
    abandoned = (jobs.c.state == "running") & (jobs.c.touched < time.time() - LEASE)
    free = (jobs.c.kind == "import") & ((jobs.c.state == "queued") | abandoned)
    with catalog.database.connect() as connection:
        job = connection.execute(sa.select(jobs).where(free).order_by(jobs.c.created).limit(1)).first()
    if job is None:
        return False
    with catalog.database.write() as connection:
        claim = sa.update(jobs).where(jobs.c.id == job.id, free).values(state="running", touched=time.time())
        if not connection.execute(claim).rowcount:
            return True
    try:
        _enroll(catalog, up_to_date(catalog, job.gallery), job.id, bulk.Framing(job.detect, job.pick), stop)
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


def _enroll(
    catalog: Catalog, gallery: GalleryRow, job: str, framing: bulk.Framing, stop: threading.Event
) -> None:
    positions, own_job = list[int](), {"own_job": job}

    def column(name: str, position: int) -> bytes:
        with catalog.database.connect() as connection:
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
    for batch in bulk.prepare_batches(catalog, gallery, entries(), framing):
        own, stored = positions[stored : stored + len(batch)], stored + len(batch)
        with catalog.change(gallery.serial) as (connection, row):
            # A file stops being pending if its person is erased, or another process has taken over.
            among = sa.select(job_files.c.position, job_files.c.identity)
            left = dict(
                connection.execute(among.where(_PENDING, job_files.c.position.in_(own)), own_job).all()
            )
            if not touch(connection, job, done=jobs.c.done + len(left)):
                return
            outcomes = [
                _outcome(bulk.store(catalog, connection, row, _under(left[position], prepared)))
                | own_job
                | {"at": position}
                for position, prepared in zip(own, batch, strict=True)
                if position in left
            ]
            if outcomes:
                connection.execute(sa.update(job_files).where(_AT), outcomes)
        if stop.is_set():
            Jobs(catalog).touch(job, state="queued")
            return
    Jobs(catalog).touch(job, state="done", done=jobs.c.total)
    Jobs(catalog).free_space()


def _under(identity: str, prepared: bulk.Prepared) -> bulk.Prepared:
    """A file under the name that it has now, which a rename may have changed since it was prepared."""
    if isinstance(prepared.outcome, FileReport):
        return prepared._replace(outcome=prepared.outcome.model_copy(update={"identity": identity}))
    return prepared._replace(entry=prepared.entry._replace(identity=names.clean_identity(identity)))


def _outcome(report: FileReport) -> dict[str, Any]:
    """The columns of a file that is no longer pending."""
    face = names.serial_of(report.face_id) if report.face_id else None
    return report.model_dump(include={"status", "identity", "error", "other_faces"}) | {
        "face": face,
        "data": None,
        "sidecar": None,
    }
