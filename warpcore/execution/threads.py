"""Running shards, and other heavy work, on threads. The kernels release the GIL.

Each purpose has its own pool, so that quick work never queues behind slow work.
"""

import contextlib
import contextvars
import functools
import itertools
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, ParamSpec, TypeVar, get_args

from warpcore.catalog import Catalog
from warpcore.execution.work import Bound, Context, Control, Finished, Lane, Work
from warpcore.stopping import checkpoint, watched

P = ParamSpec("P")
T = TypeVar("T")

_default_purpose = contextvars.ContextVar("default_purpose", default="faces")


class Pool(ThreadPoolExecutor):
    """Threads whose work stops at the same checks as the code that submitted it."""

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        def run() -> T:
            checkpoint()
            return function(*args, **kwargs)

        return super().submit(contextvars.copy_context().run, run)


def compute_pool(threads: int, purpose: str | None = None) -> Pool:
    """Return this process's pool for a purpose. Each thread keeps scratch memory, so there are few."""
    return _pool(threads, purpose or _default_purpose.get(), os.getpid())


@contextlib.contextmanager
def default_purpose(purpose: str) -> Iterator[None]:
    """Choose the pool for the block's work that names no purpose: decoding, detecting and describing."""
    token = _default_purpose.set(purpose)
    try:
        yield
    finally:
        _default_purpose.reset(token)


@functools.cache
def _pool(threads: int, purpose: str, _process: int) -> Pool:
    return Pool(threads, f"warpcore-{purpose}")


class ThreadRunner:
    """The embedded `Runner`."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def workers(self) -> int:
        return self._catalog.settings.threads

    def queue_depth(self) -> int:
        return sum(compute_pool(self.workers(), lane)._work_queue.qsize() for lane in get_args(Lane))

    def run(self, work: Work, shards: Sequence[Any], control: Control) -> Iterator[Finished[Any]]:
        bounds, lane, own = dict[int, Bound](), work.lane(), Control()
        context = Context(self._catalog, lambda k: bounds.setdefault(k, Bound(k)))

        def finish(index: int) -> Finished[Any]:
            with watched(control.check), watched(own.check):
                return Finished(index, work.perform(context, shards[index]), worker_name())

        if lane == "brief" and len(shards) == 1:
            yield finish(0)
            return
        pool, waiting = compute_pool(self.workers(), lane), iter(range(len(shards)))
        running: set[Future[Finished[Any]]] = set()
        try:
            # A search queues no more shards than there are threads, so searches take turns.
            while running := running | {
                pool.submit(finish, n) for n in itertools.islice(waiting, self.workers() - len(running))
            }:
                finished, running = wait(running, 0.1, FIRST_COMPLETED)
                control.check()
                yield from (future.result() for future in finished)
        finally:
            own.cancelled = True  # after an error or Ctrl-C, the other shards stop too


def worker_name() -> str:
    """Return a name for the calling thread that no other running one has."""
    return f"{socket.gethostname()}/{os.getpid()}/{threading.get_ident()}"
