"""The state of one API process, and the work that it does in the background."""

import asyncio
import concurrent.futures
import contextlib
import functools
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Annotated, Any, ParamSpec, TypeVar

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from warpcore.access.audit import AuditTrail
from warpcore.access.recorder import Recorder
from warpcore.errors import UnavailableError, WarpcoreError
from warpcore.gallery import Gallery
from warpcore.jobs import queue
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import Jobs
from warpcore.results import Identification, Job
from warpcore.search.identify import find_probes
from warpcore.search.query import Query
from warpcore.search.threads import Pool, compute_pool, default_purpose
from warpcore.search.work import Control
from warpcore.settings import Settings
from warpcore.stopping import watched
from warpcore.store.catalog import Catalog
from warpcore_api.admission import Admission
from warpcore_api.callers import caller
from warpcore_api.metrics import Metrics
from warpcore_worker.logs import log_failure
from warpcore_worker.mode import choose_runner
from warpcore_worker.upkeep import repeat

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger("warpcore.api")
_AUDIT_PAUSE = 0.5  # seconds for which searches and refusals wait to be written
_GLANCE = 0.02  # seconds between looks at whether a search that must become a job has its faces
_HEARTBEAT = 0.2  # seconds between a search job's progress reports


class Service:
    """What the routes share."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.catalog = settings, Catalog.open(settings)
        self.runner, self.jobs, self.metrics = choose_runner(self.catalog), Jobs(self.catalog), Metrics()
        self.admission, self.recorder = Admission(settings), Recorder(self.catalog.database)
        self._followed: set[asyncio.Task[None]] = set()
        self._stop = threading.Event()
        # These threads mostly wait; `compute` has one for each core.
        self._waiters = Pool(2 * settings.max_requests + 8, "warpcore-request")
        self.metrics.gauge(
            "requests_in_progress", "Requests that are being worked on.", self.admission.working
        )
        self.metrics.gauge(
            "requests_waiting", "Requests that wait for their clients.", self.admission.waiting
        )
        self.metrics.gauge("search_jobs", "Searches that continue as jobs.", lambda: len(self._followed))
        self.metrics.gauge("queue_depth", "Tasks that wait for a worker.", self.runner.queue_depth)
        self.metrics.gauge("workers", "Threads or live worker processes.", self.runner.workers)

    def gallery(self, name: str) -> Gallery:
        """Open an existing gallery."""
        return Gallery(self.catalog, self.catalog.find(name), self.runner)

    def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[T]":
        """Run something that blocks."""
        return asyncio.wrap_future(self._waiters.submit(function, *args, **kwargs))

    async def compute(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run something that keeps a core busy, until the client leaves or the deadline passes."""
        return await self.compute_for(None, functools.partial(function, *args, **kwargs))

    async def compute_for(self, purpose: str | None, function: Callable[[], T]) -> T:
        """Do the same on the pool for a purpose."""
        with self._controlled() as control:
            queued = compute_pool(self.settings.threads, purpose).submit(function)
        return await _outcome(queued, control)

    @contextlib.contextmanager
    def _controlled(self) -> Iterator[Control]:
        """Tie what the block submits to the request in hand."""
        control = Control((now := time.monotonic()) + self.settings.deadline_seconds, now)
        with watched(control.check), default_purpose("large" if caller.get().large_images else "faces"):
            yield control

    async def identify(
        self, name: str, images: Sequence[bytes], query: Query, *, detect: bool, wait: float
    ) -> Identification | Job:
        """Return a search's result, or a job if `wait` seconds pass first. Bad input never becomes a job."""
        searched: list[int] = []  # the gallery's serial, once the images have given their faces

        def run() -> Identification:
            row = up_to_date(self.catalog, name)
            probes = find_probes(self.catalog, row, images, query, detect=detect)
            searched.append(row.serial)
            found = Gallery(self.catalog, row, self.runner).search(probes, query, control)
            self.metrics.searched(found.stats)
            return found

        with self._controlled() as control:
            running = _quiet(self.call(run))
        try:
            ended = await _attend(running, control.started + wait)
            while not (ended or searched):
                ended = await _attend(running, time.monotonic() + _GLANCE)
            if ended and (wait or not searched):
                return running.result()
            if len(self._followed) >= self.settings.max_requests:
                raise UnavailableError(
                    "overloaded", "Too many searches are running as jobs. Try again later."
                )
            job = await self.call(self.jobs.create, searched[0], "identify", "running", total=control.total)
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
        """Run jobs and upkeep for as long as the service is up."""
        threading.Thread(target=self._recover, daemon=True).start()
        chores = [
            *(repeat(functools.partial(self._run_jobs, kinds), 0.1, self._stop) for kinds in queue.LINES),
            repeat(self._tidy, 1.0, self._stop),
            repeat(self.recorder.flush, _AUDIT_PAUSE, self._stop),
            repeat(AuditTrail(self.catalog).expire, 30.0, self._stop),
        ]
        yield
        self._stop.set()
        await asyncio.gather(*self._followed, *(self.call(functools.partial(t.join, 10)) for t in chores))
        with _logged():
            await self.call(self.recorder.flush)
        # Searches that were cut off need a moment to take their probes out of Redis.
        await asyncio.wait([asyncio.ensure_future(asyncio.to_thread(self._waiters.shutdown))], timeout=5)

    def _run_jobs(self, kinds: Sequence[str]) -> None:
        while not self._stop.is_set() and queue.run_next(self.catalog, self._stop, self.runner, kinds):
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


def _quiet(running: "asyncio.Future[T]") -> "asyncio.Future[T]":
    """Keep asyncio from logging the error of abandoned work as never retrieved."""
    running.add_done_callback(lambda done: done.cancelled() or done.exception())
    return running


async def _attend(running: "asyncio.Future[Any]", until: float) -> bool:
    """Return whether work ends before a time on the monotonic clock. Raise if the client leaves first."""
    departure = asyncio.create_task(caller.get().departure())
    try:
        patience = max(0, until - time.monotonic())
        await asyncio.wait([running, departure], timeout=patience, return_when=asyncio.FIRST_COMPLETED)
        if departure.done() and not running.done():
            raise ClientDisconnect
        return running.done()
    finally:
        departure.cancel()


async def _outcome(queued: "concurrent.futures.Future[T]", control: Control) -> T:
    """Return the result of some work. If it is too late for that, stop the work and say why."""
    running = _quiet(asyncio.wrap_future(queued))
    try:
        while not await _attend(running, max(control.deadline, time.monotonic() + _HEARTBEAT)):
            if time.monotonic() > control.deadline and queued.cancel():
                control.check()
    except ClientDisconnect:
        control.cancelled = True
        # Work that has begun may still store a face, and the request's record has to show that.
        if queued.cancel() or (await asyncio.wait([running]) and running.exception()):
            raise
    except asyncio.CancelledError:  # the time allowed for a shutdown has passed
        control.cancelled = True
        raise _interrupted() from None
    return running.result()


@contextlib.contextmanager
def _logged() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(_log, error)


def _interrupted() -> UnavailableError:
    return UnavailableError("interrupted", "The service stopped. Send the request again.")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(_service)]


async def _gallery(id: str, service: ServiceDep) -> Gallery:
    return await service.call(service.gallery, id)


GalleryDep = Annotated[Gallery, Depends(_gallery)]
