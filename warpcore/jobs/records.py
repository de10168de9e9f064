"""Long searches and imports, recorded in SQL so that any replica can answer for them."""

import re
import time
import uuid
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
_INTERRUPTED = Failure(code="interrupted", detail="The process that ran the search stopped. Send it again.")


class Jobs:
    """The jobs of all galleries."""

    def __init__(self, catalog: Catalog) -> None:
        self._database, self._kept = catalog.database, catalog.settings.job_seconds

    def create(self, gallery: int, kind: str, state: str, *, total: int, detect: bool = False) -> str:
        """Record a job and return its id."""
        job, now = uuid.uuid4().hex, time.time()
        values = {"kind": kind, "state": state, "detect": detect, "done": 0, "total": total}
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

    def finish(self, job: str, outcome: Identification | WarpcoreError) -> None:
        """Record how a job ended. Names are left out, so that erasing a person erases them here too."""
        if isinstance(outcome, WarpcoreError):
            self._end(job, state="failed", error={"code": outcome.code, "detail": outcome.message})
            return
        nameless: Any = {"results": {"__all__": {"match": True, "candidates": {"__all__": {"identity"}}}}}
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
                _report(connection, job, offset, limit) if row.kind == "import" else _named(connection, row)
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
        with self._database.read() as connection:
            if not connection.scalar(sa.select(jobs.c.id).where(expired).limit(1)):
                return
        with self._database.write() as connection:
            connection.execute(sa.delete(jobs).where(expired))
        self._database.wipe()

    def active_imports(self) -> int:
        """Return how many imports are queued or running."""
        with self._database.read() as connection:
            query = sa.select(sa.func.count()).where(jobs.c.kind == "import", jobs.c.state.in_(ACTIVE))
            return connection.execute(query).scalar_one()

    def _end(self, job: str, **values: Any) -> None:
        with self._database.write() as connection:
            touch(connection, job, **values)
            connection.execute(
                sa.delete(job_files).where(job_files.c.job == job, job_files.c.status == "pending")
            )
        self._database.wipe()


def touch(connection: sa.Connection, job: str, **values: Any) -> bool:
    """`Jobs.touch` inside a transaction."""
    update = sa.update(jobs).where(jobs.c.id == job, jobs.c.state.in_(ACTIVE))
    return bool(connection.execute(update.values({"touched": time.time()} | values)).rowcount)


def _named(connection: sa.Connection, job: reading.Row) -> Identification | None:
    """Put the names back into a search's result, leaving out faces that have been erased since."""
    if job.result is None:
        return None
    gallery = rows.find(connection, job.gallery)
    for result in job.result["results"]:
        serials = [names.serial_of(candidate["face_id"]) for candidate in result["candidates"]]
        found = reading.by_serial(connection, gallery, serials, "name")
        ranked = zip(serials, result["candidates"], strict=True)
        kept = [
            candidate | {"identity": found[serial].name} for serial, candidate in ranked if serial in found
        ]
        if result["decision"] == "match" and serials[0] not in found:
            result["decision"] = "no_match"
        result |= {
            "candidates": kept,
            "match": kept[0]["identity"] if result["decision"] == "match" else None,
        }
    return Identification(**job.result)


def _report(connection: sa.Connection, job: str, offset: int, limit: int) -> ImportReport:
    column = job_files.c
    by_status = sa.select(column.status, sa.func.count()).where(column.job == job).group_by(column.status)
    counts = dict(connection.execute(by_status).all())
    page = sa.select(column.file, column.identity, column.status, column.face, column.error).where(
        column.job == job, column.status != "pending", column.position.between(offset, offset + limit - 1)
    )
    files = [
        FileReport(**row._asdict(), face_id=names.face_id(row.face) if row.face else None)
        for row in connection.execute(page.order_by(column.position))
    ]
    return ImportReport(
        enrolled=counts.get("enrolled", 0),
        duplicates=counts.get("duplicate", 0),
        failed=counts.get("failed", 0),
        files=files,
    )
