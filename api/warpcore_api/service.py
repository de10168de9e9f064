"""The state of one API process, and the work that it does in the background."""

import asyncio
import concurrent.futures
import contextlib
import functools
import hashlib
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Annotated, Any, ParamSpec, TypeVar

from fastapi import Depends, Header, Request
from starlette.requests import ClientDisconnect

from warpcore import Control, Galleries, Gallery
from warpcore.access.recorder import Recorder
from warpcore.errors import UnavailableError
from warpcore.execution.threads import Pool, compute_pool, default_purpose
from warpcore.results import Identification, Job
from warpcore.settings import Settings
from warpcore.stopping import watched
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
_POLL = 0.02  # seconds between checks on whether a search that must become a job has its faces
_DEADLINE_POLL = 0.2  # seconds between checks on whether work that is past its deadline has begun


class Service:
    """What the routes share."""

    def __init__(self, settings: Settings) -> None:
        galleries = Galleries.open(settings)
        self.settings, self.runner, self.metrics = settings, choose_runner(galleries.catalog), Metrics()
        self.galleries = galleries._replace(
            runner=self.runner
        )  # with all rights; `reachable` has the caller's
        self.admission, self.recorder = Admission(settings), Recorder(galleries.catalog.database)
        self._followed: set[asyncio.Future[None]] = set()
        self._stop = threading.Event()
        # These threads mostly wait; `compute` has one for each core.
        self._waiters = Pool(3 * settings.max_requests + 8, "warpcore-request")
        self.metrics.gauge(
            "requests_in_progress", "Requests that are being worked on.", self.admission.working
        )
        self.metrics.gauge(
            "requests_waiting", "Requests that wait for their clients.", self.admission.waiting
        )
        self.metrics.gauge("search_jobs", "Searches that continue as jobs.", lambda: len(self._followed))
        self.metrics.gauge("queue_depth", "Tasks that wait for a worker.", self.runner.queue_depth)
        self.metrics.gauge("workers", "Threads or live worker processes.", self.runner.workers)

    def reachable(self, control: Control | None = None) -> Galleries:
        """Return the facade with the rights of the request in hand."""
        return self.galleries._replace(by=caller.get().grant, control=control)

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

    def on_frames(
        self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        """Work on a camera's frame, which should wait behind no photos."""
        return asyncio.wrap_future(
            compute_pool(self.settings.threads, "frames").submit(function, *args, **kwargs)
        )

    @contextlib.contextmanager
    def _controlled(self) -> Iterator[Control]:
        """Tie what the block submits to the request in hand."""
        control = Control((now := time.monotonic()) + self.settings.deadline_seconds, started=now)
        with watched(control.check), default_purpose("large" if caller.get().large_images else "faces"):
            yield control

    async def search(
        self,
        name: str,
        images: Sequence[Any],
        fields: dict[str, Any],
        wait: float = math.inf,
        key: str | None = None,
    ) -> Identification | Job:
        """Identify, or return a job if `wait` seconds pass first. Bad input never becomes a job."""

        def run() -> Identification:
            found = self.reachable(control).gallery(name).identify(*images, **fields)
            self.metrics.searched(found.stats)
            return found

        with self._controlled() as control:
            running = _quiet(asyncio.wrap_future(search := self._waiters.submit(run)))
        try:
            ended = await _attend(running, control.started + wait)
            while not (ended or control.total):  # it has a total once the images have given their faces
                ended = await _attend(running, time.monotonic() + _POLL)
            if ended and (wait or running.exception()):
                return running.result()
            if len(self._followed) >= self.settings.max_requests:
                raise UnavailableError(
                    "overloaded", "Too many searches are running as jobs. Try again later."
                )
            request = key and ([hashlib.sha256(image).digest() for image in images], fields)
            job, follow = await self.call(
                self.reachable().continue_as_job, name, search, control, key, request, self._stop
            )
        except asyncio.CancelledError:  # the time allowed for a shutdown has passed
            control.cancelled = True
            raise _interrupted() from None
        except BaseException:
            control.cancelled = True
            raise
        self._followed.add(followed := self.call(_logged()(follow)))
        followed.add_done_callback(self._followed.discard)
        return job

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run jobs and upkeep for as long as the service is up."""
        threading.Thread(target=self._recover, daemon=True).start()
        galleries, lines = self.galleries, {kind.line for kind in self.galleries.jobs.kinds.values()}
        chores = [
            *(
                repeat(functools.partial(galleries.run_jobs, self._stop, line), 0.1, self._stop)
                for line in lines
            ),
            repeat(galleries.tidy, 1.0, self._stop),
            repeat(self.recorder.flush, _AUDIT_PAUSE, self._stop),
            repeat(galleries.trail.expire, 30.0, self._stop),
        ]
        senders = galleries.send_notices()
        yield
        self._stop.set()
        await asyncio.gather(*(self.call(sender.close) for sender in senders))
        await asyncio.gather(*self._followed, *(self.call(functools.partial(t.join, 10)) for t in chores))
        with _logged():
            await self.call(self.recorder.flush)
        # Searches that were cut off need a moment to take their probes out of Redis.
        await asyncio.wait([asyncio.ensure_future(asyncio.to_thread(self._waiters.shutdown))], timeout=5)

    def _recover(self) -> None:
        """Finish an erasure that a crash cut short, and rebuild what an upgrade has outdated."""
        with _logged():
            self.galleries.catalog.database.wipe()
            for gallery in self.galleries.list():
                with _logged():
                    self.galleries.upgrade(gallery.id)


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
        while not await _attend(running, max(control.deadline, time.monotonic() + _DEADLINE_POLL)):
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


async def _galleries(service: ServiceDep) -> Galleries:
    return service.reachable()


async def _gallery(id: str, service: ServiceDep) -> Gallery:
    return await service.call(service.reachable().gallery, id)


GalleriesDep = Annotated[Galleries, Depends(_galleries)]
GalleryDep = Annotated[Gallery, Depends(_gallery)]
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="The same key gives the same job again, not a second one.")
]
