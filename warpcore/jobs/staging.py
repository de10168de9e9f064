"""A job's files in SQL: putting them there, and storing their outcomes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from warpcore import limits
from warpcore.catalog import Catalog
from warpcore.errors import InputError, WarpcoreError, too_large
from warpcore.execution.work import Control
from warpcore.imaging.decode import check_format
from warpcore.jobs import file_names
from warpcore.jobs.photo_tasks import Staged, Upload
from warpcore.jobs.records import Jobs, touch
from warpcore.jobs.spreading import batches
from warpcore.results import Failure, printable
from warpcore.store import names
from warpcore.store.reading import Row
from warpcore.store.schema import job_files
from warpcore.store.schema import jobs as table
from warpcore.store.transaction import transaction
from warpcore.transfer import archive
from warpcore_client.sources.entries import Entry

_STAGED_BYTES = 16 * limits.MB  # in one transaction
_ROW_BYTES = 4096  # what a file's row takes in SQLite, besides its data
_LISTED_REFUSALS = 1000  # further files that staging refuses are only counted
_PAGE = 200  # rows that are read at once
_PENDING = (job_files.c.job == sa.bindparam("own_job")) & (job_files.c.status == "pending")
_FINISH = sa.update(job_files).where(_PENDING, job_files.c.position == sa.bindparam("at"))


def stage(
    jobs: Jobs,
    kind: str,
    gallery: int | None,
    entries: Sequence[Entry],
    key: str | None,
    named: Callable[[Sequence[Entry]], Sequence[Entry]] = list,
    *,
    hold: bool = False,
    **columns: Any,
) -> str:
    """Store files as a job and return its id. From then on the job survives any restart.

    `named` may rename the entries first. With `hold`, the job waits for `Jobs.start`. `columns` are those
    of the job's own row.
    """
    if not entries:
        raise InputError("empty_archive", "The archive holds no files.")
    if kind != "import":  # a folder's name then says nothing about whose its files are
        entries = [entry._replace(identity="") for entry in entries]
    request = key and ([entry.file for entry in entries], hold, columns)
    job, new = jobs.create(kind, gallery, "staging", key, request, total=len(entries), **columns)
    try:
        with jobs.kept_alive(job, Control()):
            _store(jobs, kind, gallery, job, named(entries) if new else [], hold)
    except WarpcoreError:
        with contextlib.suppress(WarpcoreError):  # otherwise it expires
            jobs.forget(job)
        raise
    return job


def files(catalog: Catalog, job: str, status: str, *columns: str) -> Iterator[Row]:
    """Yield the position and some columns of a job's files with a status, in order."""
    own = (job_files.c.job == job) & (job_files.c.status == status)
    query = sa.select(*job_files.c["position", *columns]).order_by(job_files.c.position).limit(_PAGE)
    last = -1
    while True:
        with catalog.database.connect() as connection:
            page = connection.execute(query.where(own, job_files.c.position > last)).all()
        if not page:
            return
        yield from page
        last = page[-1].position


def uploads(catalog: Catalog, job: str) -> Iterator[tuple[int, Upload]]:
    """Yield the position of each pending file, and what tells a worker where it is."""
    return ((at, Upload(source=Staged(job, at))) for (at,) in files(catalog, job, "pending"))


def store_outcomes(catalog: Catalog, job: str, outcomes: Iterator[tuple[int, Any]], status: str) -> None:
    """Store what was found in each file, given by position, or the `Failure` in its place."""

    def columns(found: Any) -> dict[str, Any]:
        if isinstance(found, Failure):
            return {"status": "failed", "error": dict(found)}
        return {"status": status, "error": None, "found": found}

    with batches(outcomes) as finished:
        for batch in finished:
            with catalog.database.write() as connection:
                left = claim(connection, job, [at for at, _ in batch])
                record(connection, job, {at: columns(found) for at, found in batch if at in left})


def claim(connection: sa.Connection, job: str, positions: Sequence[int]) -> dict[int, str]:
    """Count some files as done, and return the present identity of each that was still pending.

    A file stops being pending if its person is erased, or another process has taken over.
    """
    touch(connection, job, or_raise=True)  # locks the job, so that two processes count in turn
    among = sa.select(job_files.c.position, job_files.c.identity).where(
        _PENDING, job_files.c.position.in_(positions)
    )
    left: dict[int, str] = dict(connection.execute(among, {"own_job": job}).all())
    touch(connection, job, done=table.c.done + len(left))
    return left


def record(connection: sa.Connection, job: str, outcomes: dict[int, dict[str, Any]]) -> None:
    """Replace the data of pending files by the same columns for each, given by position."""
    emptied = {"own_job": job, "data": None, "sidecar": None, "found": None}
    if outcomes:
        connection.execute(_FINISH, [emptied | values | {"at": at} for at, values in outcomes.items()])


def _store(
    jobs: Jobs, kind: str, gallery: int | None, job: str, entries: Sequence[Entry], hold: bool
) -> None:
    batch, size, refused, whole = list[dict[str, Any]](), 0, 0, 0
    ready = "held" if hold else "queued"
    for position, entry in enumerate(entries):
        row = _pending(gallery or 0, entry, hold)
        if (whole := whole + len(row["data"] or b"")) > limits.ARCHIVE_BYTES or len(
            entries
        ) > limits.ARCHIVE_FILES:
            what = "The archive, with each photo counted once for each face that it names,"
            raise too_large(what, f"{limits.ARCHIVE_BYTES // 10**9} GB or {limits.ARCHIVE_FILES:,} files")
        refused += row["status"] == "failed"
        if row["status"] == "pending" or refused <= _LISTED_REFUSALS:
            batch.append(row | {"job": job, "position": position})
            size += _ROW_BYTES + len(row["data"] or b"") + len(row["sidecar"] or b"")
        if (last := position == len(entries) - 1) or size > _STAGED_BYTES:
            unlisted = max(0, refused - _LISTED_REFUSALS)
            with transaction(jobs.catalog.database, gallery, jobs.by.event(kind) if last else None) as change:
                connection, state = change.connection, ready if last else "staging"
                batch = file_names.without_retired(connection, change.gallery, job, batch)
                if not touch(
                    connection, job, state=state, done=refused, unlisted=unlisted, total=len(entries)
                ):
                    return
                if batch:
                    connection.execute(sa.insert(job_files), batch)
            batch, size = [], 0


def _pending(gallery: int, entry: Entry, hold: bool) -> dict[str, Any]:
    identity, faceless = entry.identity, False
    row = dict[str, Any](status="pending", error=None, sidecar=None, data=None, notice=entry.notice)
    try:
        if entry.sidecar:
            row["sidecar"] = entry.sidecar()
            saved = archive.read_sidecar(row["sidecar"])
            identity, faceless = saved.identity, saved.faceless
        data = entry.read()
        # Junk must not cost more here than it did its sender, nor appear as a person in a held import's plan.
        if (hold or len(data) < _ROW_BYTES) and not faceless:
            check_format(data)
        row["data"] = data
    except InputError as error:
        row |= {"status": "failed", "error": dict(Failure.of(error)), "sidecar": None}
    shown = printable(identity).replace("\0", "\ufffd")  # PostgreSQL's text has no NUL
    name_hash = names.name_hash(gallery, identity)
    return row | {"file": printable(entry.file), "identity": shown, "name_hash": name_hash}
