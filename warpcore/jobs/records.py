"""Long searches and imports, recorded in SQL so that any replica can answer for them."""

import contextlib
import re
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from warpcore.errors import NotFoundError, WarpcoreError
from warpcore.results import Failure, FileReport, Identification, ImportReport, Job, Progress
from warpcore.store import names, reading, rows
from warpcore.store.catalog import Catalog
from warpcore.store.schema import job_files, jobs

LEASE = 5.0
"""Seconds without a sign of life, after which a job's process counts as dead."""

ACTIVE = ("staging", "queued", "running")
_DISCARDED = 200  # files in one transaction
_PAUSE = 0.02  # seconds between the transactions of a long chore, in which other writers get their turn
_INTERRUPTED = Failure(code="interrupted", detail="The process that ran the search stopped. Send it again.")


class Jobs:
    """The jobs of all galleries."""

    def __init__(self, catalog: Catalog) -> None:
        self._database, self._kept = catalog.database, catalog.settings.job_seconds

    def create(
        self,
        gallery: int,
        kind: str,
        state: str,
        *,
        total: int,
        detect: bool = False,
        pick: str | None = None,
    ) -> str:
        """Record a job and return its id."""
        job, now = uuid.uuid4().hex, time.time()
        values = {"kind": kind, "state": state, "detect": detect, "pick": pick, "done": 0, "total": total}
        with self._database.write() as connection:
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
    def kept_alive(self, job: str) -> Iterator[None]:
        """Renew a job's lease while a block runs."""
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(LEASE):
                with contextlib.suppress(WarpcoreError):
                    self.touch(job)

        threading.Thread(target=renew, name="warpcore-lease", daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def finish(self, job: str, outcome: Identification | WarpcoreError) -> None:
        """Record how a job ended. Names are left out, so that erasing a person erases them here too."""
        if isinstance(outcome, WarpcoreError):
            self._end(job, state="failed", error={"code": outcome.code, "detail": outcome.message})
            return
        personal = {"match": True, "candidates": {"__all__": {"identity", "metadata"}}}
        nameless: Any = {"results": {"__all__": personal}}
        self.touch(job, state="done", done=jobs.c.total, result=outcome.model_dump(exclude=nameless))

    def cancel(self, job: str) -> Job:
        """Stop a job, if it has not ended. What an import has enrolled stays."""
        self.get(job, limit=0)
        self._end(job, state="cancelled")
        return self.get(job)

    def get(self, job: str, offset: int = 0, limit: int = 1000) -> Job:
        """Return a job; for an import, with `limit` of its files' reports from position `offset`."""
        with self._database.read() as connection:
            row = (
                re.fullmatch("[0-9a-f]{32}", job)
                and connection.execute(sa.select(jobs).where(jobs.c.id == job)).first()
            )
            if not row or (row.state not in ACTIVE and time.time() > row.touched + self._kept):
                raise NotFoundError("unknown_job", "There is no such job, or it has expired.")
            result = (
                _report(connection, row, offset, limit) if row.kind == "import" else _named(connection, row)
            )
        dead = row.kind == "identify" and row.state == "running" and time.time() > row.touched + 4 * LEASE
        return Job(
            id=job,
            kind=row.kind,
            state="failed" if dead else "queued" if row.state == "staging" else row.state,
            progress=Progress(done=min(row.done, row.total), total=row.total),
            result=result,
            error=_INTERRUPTED if dead else row.error,
            expires_at=rows.moment(row.touched + self._kept),
        )

    def expire(self) -> None:
        """Forget old jobs. An import that was accepted waits for a process, however long that takes."""
        waiting = (jobs.c.kind == "import") & jobs.c.state.in_(("queued", "running"))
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
        """Wipe what the files of imports took, and give the room back to the disk."""
        while self._database.shrink():
            time.sleep(_PAUSE)
        self._database.wipe()

    def active_imports(self) -> int:
        """Return how many imports are queued or running."""
        with self._database.read() as connection:
            query = sa.select(sa.func.count()).where(jobs.c.kind == "import", jobs.c.state.in_(ACTIVE))
            return connection.execute(query).scalar_one()

    def _end(self, job: str, **values: Any) -> None:
        self.touch(job, **values)
        self._discard((job_files.c.job == job) & (job_files.c.status == "pending"))
        self.free_space()

    def _discard(self, which: sa.ColumnElement[bool]) -> None:
        """Delete files of imports that have ended, a few at a time."""
        key = (job_files.c.job, job_files.c.position)
        some = sa.tuple_(*key).in_(sa.select(*key).where(which).limit(_DISCARDED))
        while True:
            with self._database.write() as connection:
                if connection.execute(sa.delete(job_files).where(some)).rowcount < _DISCARDED:
                    return
            time.sleep(_PAUSE)


def touch(connection: sa.Connection, job: str, **values: Any) -> bool:
    """`Jobs.touch` inside a transaction."""
    update = sa.update(jobs).where(jobs.c.id == job, jobs.c.state.in_(ACTIVE))
    return bool(connection.execute(update.values({"touched": time.time()} | values)).rowcount)


def _named(connection: sa.Connection, job: reading.Row) -> Identification | None:
    """Put the names back into a search's result, as they are now: erased, renamed or merged."""
    if job.result is None:
        return None
    gallery = rows.find(connection, job.gallery)
    for result in job.result["results"]:
        serials = [names.serial_of(candidate["face_id"]) for candidate in result["candidates"]]
        found = reading.by_serial(connection, gallery, serials, "name", "identity_metadata")
        best: dict[str, dict[str, Any]] = {}
        for serial, candidate in zip(serials, result["candidates"], strict=True):
            if row := found.get(serial):
                best.setdefault(
                    row.name, candidate | {"identity": row.name, "metadata": row.identity_metadata}
                )
        kept = list(best.values())
        if result["decision"] == "match" and serials[0] not in found:
            result["decision"] = "no_match"
        result |= {
            "candidates": kept,
            "match": kept[0]["identity"] if result["decision"] == "match" else None,
        }
    return Identification(**job.result)


def _report(connection: sa.Connection, job: reading.Row, offset: int, limit: int) -> ImportReport:
    column, own = job_files.c, job_files.c.job == job.id
    by_status = sa.select(column.status, sa.func.count()).where(own).group_by(column.status)
    counts = dict(connection.execute(by_status).all())
    page = sa.select(*column["file", "identity", "status", "face", "error", "other_faces", "notice"]).where(
        own, column.status != "pending", column.position.between(offset, offset + limit - 1)
    )
    files = [
        FileReport(
            **row._asdict() | {"other_faces": row.other_faces or []},
            face_id=names.face_id(row.face) if row.face else None,
        )
        for row in connection.execute(page.order_by(column.position))
    ]
    return ImportReport(
        enrolled=counts.get("enrolled", 0),
        duplicates=counts.get("duplicate", 0),
        failed=counts.get("failed", 0) + job.unlisted,
        files=files,
    )
