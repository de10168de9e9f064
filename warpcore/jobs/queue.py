"""Jobs that wait in SQL. Whichever API process is free takes one over and coordinates it."""

import threading
import time
from collections.abc import Callable, Collection

import sqlalchemy as sa

from warpcore.errors import NotFoundError, WarpcoreError
from warpcore.jobs import grouping, imports, review, searches
from warpcore.jobs.records import LEASE, Jobs
from warpcore.jobs.spreading import Crew
from warpcore.search.work import Runner
from warpcore.store.catalog import Catalog
from warpcore.store.reading import Row
from warpcore.store.schema import jobs

KINDS: dict[str, Callable[[Crew, Row], None]] = {
    "import": imports.run,
    "search": searches.run,
    "group": grouping.run,
    "review": review.run,
}
"""For each kind, the function that carries on with a job from wherever it stands, and marks it done."""

LINES = (["import"], [kind for kind in KINDS if kind != "import"])
"""A process runs one job of each line at a time, so that a long import holds up no search."""


def run_next(
    catalog: Catalog, stop: threading.Event, runner: Runner | None = None, kinds: Collection[str] = KINDS
) -> bool:
    """Take over the oldest job that nobody is running, until it ends or `stop` is set."""
    abandoned = (jobs.c.state == "running") & (jobs.c.touched < time.time() - LEASE)
    free = jobs.c.kind.in_(list(kinds)) & ((jobs.c.state == "queued") | abandoned)
    with catalog.database.connect() as connection:
        job = connection.execute(sa.select(jobs).where(free).order_by(jobs.c.created).limit(1)).first()
    if job is None:
        return False
    with catalog.database.write() as connection:
        claim = sa.update(jobs).where(jobs.c.id == job.id, free).values(state="running", touched=time.time())
        if not connection.execute(claim).rowcount:
            return True
    records = Jobs(catalog)
    try:
        with records.kept_alive(job.id, stop) as control:
            KINDS[job.kind](Crew.of(catalog, runner, control), job)
        records.free_space()
    except NotFoundError:
        pass  # the gallery was deleted, and the job with it
    except WarpcoreError as error:
        if error.code in ("database_unavailable", "storage_full"):
            raise  # the lease runs out, and the job is tried again
        if error.code == "cancelled":
            records.touch(job.id, state="queued")  # hands it back, unless it is the job that was cancelled
        else:
            records.finish(job.id, error)
    except Exception:
        # Trying again would fail again, and hold one of the few places for jobs for ever.
        records.finish(job.id, WarpcoreError("internal_error", "The job failed; see the log."))
        raise
    return True
