"""Running the jobs that wait in SQL. Whichever process is free takes one over and coordinates it."""

import concurrent.futures
import threading
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from warpcore.errors import NotFoundError, WarpcoreError
from warpcore.execution.executor import Executor
from warpcore.execution.work import Control
from warpcore.jobs.records import INTERRUPTED, LEASE, POLL, Jobs
from warpcore.results import Failure, Job
from warpcore.stopping import checkpoint
from warpcore.store.schema import jobs as table


def run_next(jobs: Jobs, stop: threading.Event, line: str | None = None, only: str | None = None) -> bool:
    """Take over the oldest job that nobody is running, until it ends or `stop` is set."""
    runs = {name: kind.run for name, kind in jobs.kinds.items() if kind.run and line in (None, kind.line)}
    abandoned = (table.c.state == "running") & (table.c.touched < time.time() - LEASE)
    free = (table.c.id == only if only else table.c.kind.in_(runs)) & (
        (table.c.state == "queued") | abandoned
    )
    with jobs.catalog.database.connect() as connection:
        job = connection.execute(sa.select(table).where(free).order_by(table.c.created).limit(1)).first()
    if job is None:
        return False
    with jobs.catalog.database.write() as connection:
        claim = (
            sa.update(table).where(table.c.id == job.id, free).values(state="running", touched=time.time())
        )
        if not connection.execute(claim).rowcount:
            return True
    executor = Executor(jobs.catalog, Control(), jobs.runner)
    carry_out(
        jobs, job.id, lambda: runs[job.kind](jobs, executor, job), executor.control, stop, resumable=True
    )
    return True


def carry_out(
    jobs: Jobs, job: str, work: Callable[[], Any], control: Control, stop: threading.Event, *, resumable: bool
) -> None:
    """Do a running job's work under a lease, and record how it ends."""
    end: dict[str, Any] = {}
    try:
        with jobs.kept_alive(job, control, stop):
            end = {"result": work(), "state": "done", "total": control.total or table.c.total}
            end["done"] = end["total"]
    except NotFoundError:
        pass  # the gallery was deleted, and the job with it
    except WarpcoreError as error:
        if resumable and error.code in ("database_unavailable", "storage_full"):
            raise  # the lease runs out, and the job is tried again
        if resumable and error.code == "cancelled":
            jobs.touch(job, state="queued")  # hands it back, unless it is the job that was cancelled
        else:
            end = _failed(INTERRUPTED if error.code == "cancelled" else error)
    except Exception:
        # Trying again would fail again, and hold one of the few places for jobs for ever.
        end = _failed(WarpcoreError("internal_error", "The job failed; see the log."))
        raise
    finally:
        if end and jobs.touch(job, **end) and resumable:
            jobs.clear_up(job)


def wait(jobs: Jobs, job: str, control: Control, seconds: float) -> Job:
    """Return a job once it has ended or some time has passed. If nobody else runs it meanwhile, do."""
    stop, until = threading.Event(), time.monotonic() + seconds
    with concurrent.futures.ThreadPoolExecutor(1, "warpcore-job") as pool:
        running = pool.submit(run_next, jobs, stop, only=job)
        try:
            while True:
                ended = concurrent.futures.wait([running], POLL).done
                found = jobs.get(job)
                if control.progress:
                    control.progress(found.progress.done, found.progress.total)
                if found.state not in ("queued", "running") or time.monotonic() > until:
                    return found
                control.check()
                checkpoint()
                if ended:
                    running.result()
                    time.sleep(POLL)
                    running = pool.submit(run_next, jobs, stop, only=job)
        finally:
            stop.set()


def _failed(error: WarpcoreError) -> dict[str, Any]:
    return {"state": "failed", "error": dict(Failure.of(error))}
