"""Jobs, recorded in SQL so that any replica can answer for them."""

import contextlib
import re
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from warpcore.errors import ConflictError, UnavailableError, WarpcoreError
from warpcore.jobs import reports
from warpcore.results import Failure, Identification, Job, JobSummary, Progress
from warpcore.search.work import Control
from warpcore.store import reading, rows
from warpcore.store.catalog import Catalog
from warpcore.store.names import JOB_ID, unknown_job
from warpcore.store.schema import galleries, job_files, jobs

LEASE = 5.0
"""Seconds without a sign of life, after which a job's process counts as dead."""

ACTIVE = ("staging", "held", "queued", "running")
DESCRIBED = "described"
"""The status of a file whose faces' signatures wait for the rest of its job."""

_DURABLE = jobs.c.kind != "identify"  # all that the job needs is in SQL, so any process can carry on with it
_SUMMARY = sa.select(
    *jobs.c["id", "kind", "gallery", "state", "done", "total", "unlisted", "created", "touched", "error"],
    galleries.c.id.label("gallery_id"),
).outerjoin_from(jobs, galleries)
_LISTED = 1000  # jobs
_LOOK = 0.1  # seconds between looks at whether the process is stopping
_DISCARDED = 200  # files in one transaction
_PAUSE = 0.02  # seconds between the transactions of a long chore, in which other writers get their turn
_INTERRUPTED = Failure(code="interrupted", detail="The process that ran the search stopped. Send it again.")


class Jobs:
    """The jobs of all galleries."""

    def __init__(self, catalog: Catalog) -> None:
        self._database, self._kept = catalog.database, catalog.settings.job_seconds
        self._room = catalog.settings.max_imports

    def create(self, gallery: int | None, kind: str, state: str, **columns: Any) -> str:
        """Record a job and return its id. `columns` has at least the `total` of its progress."""
        job, now = uuid.uuid4().hex, time.time()
        values = {"kind": kind, "state": state, "detect": False, "done": 0} | columns
        with self._database.write() as connection:
            if gallery:
                rows.change(connection, gallery)
            connection.execute(
                sa.insert(jobs).values(id=job, gallery=gallery, created=now, touched=now, **values)
            )
        return job

    def touch(self, job: str, **values: Any) -> bool:
        """Update a job and renew its lease. Return False if it has ended or was cancelled."""
        with self._database.write() as connection:
            return touch(connection, job, **values)

    @contextlib.contextmanager
    def kept_alive(self, job: str, stop: threading.Event | None = None) -> Iterator[Control]:
        """Renew a job's lease while a block runs. The control is cancelled with the job, or by `stop`."""
        ended, control = threading.Event(), Control()

        def renew() -> None:
            due = time.monotonic() + LEASE / 5
            while not ended.wait(_LOOK):
                control.cancelled |= bool(stop and stop.is_set())
                if time.monotonic() > due:
                    with contextlib.suppress(WarpcoreError):
                        control.cancelled |= not self.touch(job)
                    due = time.monotonic() + LEASE / 5

        threading.Thread(target=renew, name="warpcore-lease", daemon=True).start()
        try:
            yield control
        finally:
            ended.set()
            control.cancelled = True

    def finish(self, job: str, outcome: Identification | WarpcoreError) -> None:
        """Record how a job ended."""
        if isinstance(outcome, WarpcoreError):
            self._end(job, state="failed", error=dict(Failure.of(outcome)))
        else:
            self.complete(job, outcome.model_dump() | {"results": reports.nameless(outcome.results)})

    def complete(self, job: str, result: Any = None) -> None:
        """Mark a job as done."""
        if self.touch(job, state="done", done=jobs.c.total, result=result):
            self._discard_unfinished(job)

    def start(self, job: str) -> Job:
        """Queue a job that is held. Any other stays as it is."""
        self.get(job, limit=0)
        held = (jobs.c.id == job) & (jobs.c.state == "held")
        with self._database.write() as connection:
            connection.execute(sa.update(jobs).where(held).values(state="queued", touched=time.time()))
        return self.get(job)

    def cancel(self, job: str) -> Job:
        """Stop a job, if it has not ended. What an import has enrolled stays."""
        self.get(job, limit=0)
        self._end(job, state="cancelled")
        return self.get(job)

    def get(self, job: str, offset: int = 0, limit: int = 1000) -> Job:
        """Return a job, with `limit` entries of its result's lists from `offset`."""
        with self._database.read() as connection:
            query = _SUMMARY.add_columns(jobs.c.result).where(jobs.c.id == job, self._unexpired())
            if not (row := re.fullmatch(JOB_ID, job) and connection.execute(query).first()):
                raise unknown_job()
            result = reports.READERS[row.kind](connection, row, slice(offset, offset + limit))
        return Job(**dict(self._summary(row)), result=result)

    def recent(self, *which: sa.ColumnElement[bool]) -> list[JobSummary]:
        """Return the newest jobs that meet some conditions on `jobs` and `galleries`."""
        query = _SUMMARY.where(self._unexpired(), *which).order_by(jobs.c.created.desc()).limit(_LISTED)
        with self._database.connect() as connection:
            return [self._summary(row) for row in connection.execute(query)]

    def _unexpired(self) -> sa.ColumnElement[bool]:
        under_way = jobs.c.state.in_(ACTIVE) & (jobs.c.state != "held")
        return under_way | (jobs.c.touched >= time.time() - self._kept)

    def _summary(self, row: reading.Row) -> JobSummary:
        dead = row.kind == "identify" and row.state == "running" and time.time() > row.touched + 4 * LEASE
        return JobSummary(
            id=row.id,
            kind=row.kind,
            gallery=row.gallery_id,
            state="failed" if dead else "queued" if row.state == "staging" else row.state,
            progress=Progress(done=min(row.done, row.total), total=row.total),
            error=_INTERRUPTED if dead else row.error,
            created_at=rows.moment(row.created),
            expires_at=rows.moment(row.touched + self._kept),
        )

    def expire(self) -> None:
        """Forget old jobs. One that was accepted into SQL waits for a process, however long that takes."""
        waiting = _DURABLE & jobs.c.state.in_(("queued", "running"))
        alive = jobs.c.state.in_(ACTIVE) & (jobs.c.touched > time.time() - 12 * LEASE)
        old = (jobs.c.touched < time.time() - self._kept) | (jobs.c.state == "staging")
        expired = old & ~waiting & ~alive
        self._database.finish_wipe()
        with self._database.connect() as connection:
            if not (found := connection.scalars(sa.select(jobs.c.id).where(expired).limit(1000)).all()):
                return
        self._discard(job_files.c.job.in_(found))
        with self._database.write() as connection:
            connection.execute(sa.delete(jobs).where(jobs.c.id.in_(found)))
        self.free_space()

    def free_space(self) -> None:
        """Wipe what the files of jobs took, and give the room back to the disk."""
        while self._database.shrink():
            time.sleep(_PAUSE)
        self._database.wipe()

    def check_room(self) -> None:
        """Refuse a further job if too many wait in SQL."""
        with self._database.read() as connection:
            query = sa.select(sa.func.count()).where(_DURABLE, jobs.c.state.in_(ACTIVE))
            if connection.execute(query).scalar_one() >= self._room:
                raise UnavailableError(
                    "overloaded", "Too many jobs are waiting. Try again when one has finished."
                )

    def _end(self, job: str, **values: Any) -> None:
        self.touch(job, **values)
        self._discard_unfinished(job)
        self.free_space()

    def _discard_unfinished(self, job: str) -> None:
        self._discard((job_files.c.job == job) & job_files.c.status.in_(("pending", DESCRIBED)))

    def _discard(self, which: sa.ColumnElement[bool]) -> None:
        """Delete files of jobs that have ended, a few at a time."""
        key = (job_files.c.job, job_files.c.position)
        some = sa.tuple_(*key).in_(sa.select(*key).where(which).limit(_DISCARDED))
        while True:
            with self._database.write() as connection:
                if connection.execute(sa.delete(job_files).where(some)).rowcount < _DISCARDED:
                    return
            time.sleep(_PAUSE)


def touch(connection: sa.Connection, job: str, *, or_raise: bool = False, **values: Any) -> bool:
    """`Jobs.touch` inside a transaction."""
    update = sa.update(jobs).where(jobs.c.id == job, jobs.c.state.in_(ACTIVE))
    active = bool(connection.execute(update.values({"touched": time.time()} | values)).rowcount)
    if or_raise and not active:
        raise ConflictError("cancelled", "The job has ended.")
    return active
