"""Jobs, recorded in SQL so that any replica can answer for them."""

import contextlib
import hashlib
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from warpcore.access.grants import LOCAL, Grant
from warpcore.catalog import Catalog
from warpcore.errors import ConflictError, InputError, UnavailableError, WarpcoreError
from warpcore.execution.executor import Executor
from warpcore.execution.work import Control, Runner
from warpcore.results import Failure, Job, JobSummary, Progress, Scope
from warpcore.store import rows
from warpcore.store.names import JOB_ID, unknown_job
from warpcore.store.reading import Row
from warpcore.store.schema import galleries, job_files, jobs, keys
from warpcore.store.transaction import transaction

LEASE = 5.0
"""Seconds without a sign of life, after which a job's process counts as dead."""

ACTIVE = ("staging", "held", "queued", "running")
DESCRIBED = "described"
"""The status of a file whose faces' signatures wait for the rest of its job."""

POLL = 0.1
"""Seconds between checks on whether a job has ended, or the process is stopping."""

INTERRUPTED = UnavailableError("interrupted", "The process that ran the search stopped. Send it again.")

_SUMMARY = sa.select(
    *(column for column in jobs.c if column.name not in ("padding", "result")),
    galleries.c.id.label("gallery_id"),
).outerjoin_from(jobs, galleries)
_LISTED = 1000  # jobs
_DISCARDED = 200  # files in one transaction
_PAUSE = 0.02  # seconds between the transactions of a long chore, in which other writers get their turn


class Kind(NamedTuple):
    """A kind of job."""

    scope: Scope  # of the keys that start, follow and cancel it
    run: "Callable[[Jobs, Executor, Row], Any] | None"
    """Carries on from wherever a job stands, and returns what to store. None: only its starter can run it."""
    read: Callable[[sa.Connection, Row, slice], Any]  # gives a page of the result
    line: str = "other"  # a process runs one job of each line at a time
    limited: bool = True  # whether it counts towards `max_imports`


@dataclass(frozen=True)
class Jobs:
    """The jobs of all galleries, as far as the grant `by` may see them."""

    catalog: Catalog
    kinds: Mapping[str, Kind]
    runner: Runner | None = None
    by: Grant = LOCAL

    def create(
        self,
        kind: str,
        gallery: int | None,
        state: str = "queued",
        key: str | None = None,
        request: Any = (),
        **columns: Any,
    ) -> tuple[str, bool]:
        """Record a job, and return its id and whether it is new.

        The same idempotency `key` gives the same job again, if the `request` is the same too.
        """
        job, event = uuid.uuid4().hex, self.by.event(kind) if state == "queued" else None
        if key and self._has_begun(
            job := _digest(self.by.key_id, key) + _digest(key, kind, gallery, request)
        ):
            return job, False
        if self.kinds[kind].limited:
            self._check_room(gallery)
        values = {"id": job, "kind": kind, "gallery": gallery, "state": state, "key_id": self.by.key_id}
        start = {"detect": False, "done": 0, "total": 0, "created": time.time(), "touched": time.time()}
        try:
            with transaction(self.catalog.database, gallery, event) as change:
                change.connection.execute(sa.insert(jobs).values(values | start | columns))
        except sa.exc.IntegrityError:  # the same request has just come twice
            return job, False
        return job, True

    def get(self, job: str, offset: int = 0, limit: int = 1000) -> Job:
        """Return a job, with `limit` entries of its result's lists from `offset`.

        A result names people, so another key's is shown only to one that may read the gallery.
        """
        with self.catalog.database.read() as connection:
            row = self._find(connection, job)
            shown = row.key_id == self.by.key_id or "read" in self.by.scopes or not row.gallery
            result = (
                self.kinds[row.kind].read(connection, row, slice(offset, offset + limit)) if shown else None
            )
        return Job(**dict(self._summary(row)), result=result)

    def list(self, gallery: str | None = None) -> list[JobSummary]:
        """Return the newest jobs, of one gallery if it is named."""
        kinds = [name for name, kind in self.kinds.items() if kind.scope in self.by.scopes]
        query = _SUMMARY.where(self._visible(), jobs.c.kind.in_(kinds)).order_by(jobs.c.created.desc())
        with self.catalog.database.connect() as connection:
            chosen = query.where(galleries.c.id == gallery) if gallery else query
            return [self._summary(row) for row in connection.execute(chosen.limit(_LISTED))]

    def start(self, job: str) -> Job:
        """Queue a job that is held. Any other stays as it is."""
        self._set_state(job, "start_job", "queued", jobs.c.state == "held")
        return self.get(job)

    def cancel(self, job: str) -> Job:
        """Stop a job, if it has not ended. What an import has enrolled stays."""
        with self.catalog.database.spare_room():
            self._set_state(job, "cancel_job", "cancelled", jobs.c.state.in_(ACTIVE))
            self.clear_up(job)
        return self.get(job)

    def touch(self, job: str, **values: Any) -> bool:
        """Update a job and renew its lease. Return False if it has ended or was cancelled."""
        with self.catalog.database.write() as connection:
            return touch(connection, job, **values)

    @contextlib.contextmanager
    def kept_alive(self, job: str, control: Control, stop: threading.Event | None = None) -> Iterator[None]:
        """Renew a job's lease and progress while a block runs. Its end, or `stop`, cancels the control."""
        ended = threading.Event()

        def renew() -> None:
            last = time.monotonic()
            while not ended.wait(POLL):
                control.cancelled |= bool(stop and stop.is_set())
                progress = {"done": control.done, "total": control.total} if control.total else {}
                if time.monotonic() - last > (POLL if progress else LEASE / 5):
                    with contextlib.suppress(WarpcoreError):
                        control.cancelled |= not self.touch(job, **progress)
                    last = time.monotonic()

        threading.Thread(target=renew, name="warpcore-lease", daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            control.cancelled = True

    def clear_up(self, job: str) -> None:
        """Erase the files that a job which has ended left unfinished, and give the room back to the disk."""
        self._discard((job_files.c.job == job) & job_files.c.status.in_(("pending", DESCRIBED)))
        self._free_space()

    def forget(self, *ids: str) -> None:
        """Erase jobs with all their files."""
        self._discard(job_files.c.job.in_(ids))
        with self.catalog.database.write() as connection:
            connection.execute(sa.delete(jobs).where(jobs.c.id.in_(ids)))
        self._free_space()

    def expire(self) -> None:
        """Forget old jobs. One that was accepted into SQL waits for a process, however long that takes."""
        waiting = jobs.c.kind.in_([name for name, kind in self.kinds.items() if kind.run])
        alive = jobs.c.state.in_(ACTIVE) & (jobs.c.touched > time.time() - 12 * LEASE)
        old = (jobs.c.touched < time.time() - self.catalog.settings.job_seconds) | (jobs.c.state == "staging")
        expired = old & ~(waiting & jobs.c.state.in_(("queued", "running"))) & ~alive | _orphaned()
        with self.catalog.database.connect() as connection:
            found = connection.scalars(sa.select(jobs.c.id).where(expired).limit(1000)).all()
        if found:
            self.forget(*found)

    def _unexpired(self) -> sa.ColumnElement[bool]:
        under_way = jobs.c.state.in_(ACTIVE) & (jobs.c.state != "held")
        recent = jobs.c.touched >= time.time() - self.catalog.settings.job_seconds
        return under_way | (recent & ~_orphaned())

    def _visible(self) -> sa.ColumnElement[bool]:
        """A job in another gallery is as good as missing. One without a gallery is its starter's alone."""
        if (own := self.by.galleries) is None and "admin" in self.by.scopes:
            return self._unexpired()
        seen = jobs.c.gallery.is_not(None) if own is None else galleries.c.id.in_(list(own))
        return self._unexpired() & (seen | (jobs.c.key_id == (self.by.key_id or "")))

    def _find(self, connection: sa.Connection, job: str) -> Row:
        query = _SUMMARY.add_columns(jobs.c.result).where(jobs.c.id == job, self._visible())
        if not (row := re.fullmatch(JOB_ID, job) and connection.execute(query).first()):
            raise unknown_job()
        self.by.require(self.kinds[row.kind].scope)
        return row

    def _summary(self, row: Row) -> JobSummary:
        dead = (
            not self.kinds[row.kind].run and row.state == "running" and time.time() > row.touched + 4 * LEASE
        )
        return JobSummary(
            id=row.id,
            kind=row.kind,
            gallery=row.gallery_id,
            state="failed" if dead else "queued" if row.state == "staging" else row.state,
            progress=Progress(done=min(row.done, row.total), total=row.total),
            error=Failure.of(INTERRUPTED) if dead else row.error,
            created_at=rows.moment(row.created),
            expires_at=rows.moment(row.touched + self.catalog.settings.job_seconds),
        )

    def _set_state(self, job: str, action: str, state: str, now: sa.ColumnElement[bool]) -> None:
        with self.catalog.database.connect() as connection:
            gallery = self._find(connection, job).gallery
        with transaction(self.catalog.database, gallery, self.by.event(action)) as change:
            update = sa.update(jobs).where(jobs.c.id == job, now)
            change.connection.execute(update.values(state=state, touched=time.time()))

    def _has_begun(self, job: str) -> bool:
        """Say whether a job exists, once its files are stored. Half its id is the key, half the request."""
        query = sa.select(jobs.c.id, jobs.c.state, jobs.c.touched, self._unexpired().label("kept"))
        while True:
            with self.catalog.database.connect() as connection:
                if not (row := connection.execute(query.where(jobs.c.id.startswith(job[:16]))).first()):
                    return False
            if not row.kept or (row.state == "staging" and row.touched < time.time() - LEASE):
                self.forget(row.id)
            elif row.id != job:
                raise InputError("idempotency_key_reused", "That Idempotency-Key came with another request.")
            elif row.state != "staging":
                return True
            time.sleep(POLL)

    def _check_room(self, gallery: int | None) -> None:
        """A held job takes no turn from anyone, so it counts only in its own gallery."""
        counted = (jobs.c.state != "held") | (jobs.c.gallery == gallery)
        limited = jobs.c.kind.in_([name for name, kind in self.kinds.items() if kind.limited])
        with self.catalog.database.connect() as connection:
            waiting = connection.scalar(
                sa.select(sa.func.count()).where(limited, counted, jobs.c.state.in_(ACTIVE), ~_orphaned())
            )
        if (waiting or 0) >= self.catalog.settings.max_imports:
            raise UnavailableError(
                "overloaded", "Too many jobs are waiting. Try again when one has finished."
            )

    def _free_space(self) -> None:
        while self.catalog.database.shrink():
            time.sleep(_PAUSE)
        self.catalog.database.wipe()

    def _discard(self, which: sa.ColumnElement[bool]) -> None:
        """Delete files of jobs that have ended, a few at a time."""
        key = (job_files.c.job, job_files.c.position)
        some = sa.tuple_(*key).in_(sa.select(*key).where(which).limit(_DISCARDED))
        while True:
            with self.catalog.database.write() as connection:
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


def _orphaned() -> sa.ColumnElement[bool]:
    """The held jobs whose key was revoked or has expired."""
    ended = sa.exists().where(keys.c.id == jobs.c.key_id, keys.c.revoked | (keys.c.expires < time.time()))
    return (jobs.c.state == "held") & ended


def _digest(*values: Any) -> str:
    return hashlib.blake2b(ascii(values).encode(), digest_size=8).hexdigest()
