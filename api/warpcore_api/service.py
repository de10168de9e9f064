"""The state of one API process, and the work that it does in the background."""

import asyncio
import contextlib
import functools
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, ParamSpec, TypeVar

from fastapi import Depends, Request

from warpcore.errors import UnavailableError, WarpcoreError
from warpcore.gallery import Gallery
from warpcore.jobs import imports
from warpcore.jobs.records import Jobs
from warpcore.results import Identification, Job
from warpcore.search.identify import Probes
from warpcore.search.query import Query
from warpcore.search.threads import compute_pool
from warpcore.search.work import Control
from warpcore.settings import Settings
from warpcore.store.catalog import Catalog
from warpcore_api.metrics import Metrics
from warpcore_worker.logs import log_failure
from warpcore_worker.mode import choose_runner
from warpcore_worker.upkeep import repeat

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger("warpcore.api")
_HEARTBEAT = 0.25  # seconds between a search job's progress reports


class Service:
    """What the routes share."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.catalog = settings, Catalog.open(settings)
        self.runner, self.jobs, self.metrics = choose_runner(self.catalog), Jobs(self.catalog), Metrics()
        self.requests = 0  # in progress
        self._followed: set[asyncio.Task[None]] = set()
        self._stop = threading.Event()
        # These threads mostly wait; `compute` has one for each core.
        self._waiters = ThreadPoolExecutor(2 * settings.max_requests + 8, "warpcore-request")
        self.metrics.gauge(
            "requests_in_progress", "Requests admitted and not yet answered.", lambda: self.requests
        )
        self.metrics.gauge("search_jobs", "Searches that continue as jobs.", lambda: len(self._followed))
        self.metrics.gauge("queue_depth", "Tasks that wait for a worker.", self.runner.queue_depth)
        self.metrics.gauge("workers", "Threads or live worker processes.", self.runner.workers)

    def gallery(self, name: str) -> Gallery:
        """Open an existing gallery."""
        return Gallery(self.catalog, self.catalog.find(name), self.runner)

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[T]":
        """Run something that blocks."""
        return asyncio.wrap_future(self._waiters.submit(function, *args, **kwargs))

    def compute(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[T]":
        """Run something that keeps a core busy."""
        return asyncio.wrap_future(compute_pool(self.settings.threads).submit(function, *args, **kwargs))

    async def search(
        self, gallery: Gallery, probes: Probes, query: Query, wait: float, started: float
    ) -> Identification | Job:
        """Return a search's result, or a job if `wait` seconds pass first."""
        control = Control(started + self.settings.deadline_seconds, started)

        def run() -> Identification:
            found = gallery.search(probes, query, control)
            self.metrics.searched(found.stats)
            return found

        running = self.call(run)
        # asyncio would log the error of an abandoned search as never retrieved.
        running.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            if wait and (await asyncio.wait([running], timeout=max(0, started + wait - time.monotonic())))[0]:
                return running.result()
            if len(self._followed) >= self.settings.max_requests:
                raise UnavailableError(
                    "overloaded", "Too many searches are running as jobs. Try again later."
                )
            job = await self.call(
                self.jobs.create, gallery.serial, "identify", "running", total=control.total
            )
        except asyncio.CancelledError:  # the time allowed for a shutdown has passed
            control.cancelled = True
            raise _interrupted() from None
        except BaseException:
            control.cancelled = True
            raise
        self._followed.add(task := asyncio.create_task(self._follow(job, running, control)))
        task.add_done_callback(self._followed.discard)
        return await self.call(self.jobs.get, job)

    async def _follow(self, job: str, running: "asyncio.Future[Identification]", control: Control) -> None:
        """Report a job's progress, pass on a cancellation from any replica, and record the end."""
        outcome: Identification | WarpcoreError = _interrupted()
        try:
            while not self._stop.is_set() and not (await asyncio.wait([running], timeout=_HEARTBEAT))[0]:
                with contextlib.suppress(UnavailableError):
                    control.cancelled = not await self.call(
                        self.jobs.touch, job, done=control.done, total=control.total
                    )
            outcome = running.result() if running.done() else outcome
        except WarpcoreError as error:
            outcome = error
        except Exception as error:
            log_failure(_log, error, job=job)
            outcome = WarpcoreError("internal_error", "The search failed; the log says where.")
        control.cancelled = True
        with contextlib.suppress(UnavailableError):  # it then shows as interrupted
            await self.call(self.jobs.finish, job, outcome)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run imports and upkeep for as long as the service is up."""
        threading.Thread(target=self._recover, daemon=True).start()
        chores = [repeat(self._run_imports, 0.1, self._stop), repeat(self._tidy, 1.0, self._stop)]
        yield
        self._stop.set()
        await asyncio.gather(*self._followed, *(self.call(functools.partial(t.join, 10)) for t in chores))
        # Searches that were cut off need a moment to take their probes out of Redis.
        await asyncio.wait([asyncio.ensure_future(asyncio.to_thread(self._waiters.shutdown))], timeout=5)

    def _run_imports(self) -> None:
        while not self._stop.is_set() and imports.run_next(self.catalog, self._stop):
            pass

    def _tidy(self) -> None:
        self.catalog.caches.purge()
        self.jobs.expire()

    def _recover(self) -> None:
        """Finish an erasure that a crash cut short, and rebuild what an upgrade has outdated."""
        with _logged():
            self.catalog.wipe()
            for gallery in self.catalog.galleries():
                with _logged():
                    self.gallery(gallery.id).newest()


@contextlib.contextmanager
def _logged() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(_log, error)


def _interrupted() -> UnavailableError:
    return UnavailableError("interrupted", "The service stopped. Search again.")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(_service)]


async def _gallery(id: str, service: ServiceDep) -> Gallery:
    return await service.call(service.gallery, id)


GalleryDep = Annotated[Gallery, Depends(_gallery)]
