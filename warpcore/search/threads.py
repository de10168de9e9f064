"""Running shards, and other heavy work, on threads. The kernels release the GIL."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from warpcore.search.ranking import MemoryBound
from warpcore.search.scans import Context
from warpcore.search.tasks import TASKS, perform, worker_name
from warpcore.search.work import Control, Finished, Work
from warpcore.store.catalog import Catalog


def compute_pool(threads: int, purpose: str = "faces") -> ThreadPoolExecutor:
    """Return this process's pool for a purpose. Each thread keeps scratch memory, so there are few."""
    return _pool(threads, purpose, os.getpid())


@functools.cache
def _pool(threads: int, purpose: str, _process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, f"warpcore-{purpose}")


class ThreadRunner:
    """The embedded `Runner`."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def workers(self) -> int:
        return self._catalog.settings.threads

    def queue_depth(self) -> int:
        return compute_pool(self.workers(), "shards")._work_queue.qsize()

    def run(self, work: Work, shards: Sequence[Any], control: Control) -> Iterator[Finished[Any]]:
        bounds = dict[int, MemoryBound]()
        context = Context(self._catalog, lambda k: bounds.setdefault(k, MemoryBound(k)))

        def finish(index: int) -> Finished[Any]:
            return Finished(index, perform(context, work, shards[index]), worker_name())

        if TASKS[work.task].brief and len(shards) == 1:
            yield finish(0)
            return
        pool, waiting = compute_pool(self.workers(), "shards"), iter(range(len(shards)))
        running: set[Future[Finished[Any]]] = set()
        # A search queues no more shards than there are threads, so searches take turns.
        while running := running | {
            pool.submit(finish, index) for index in itertools.islice(waiting, self.workers() - len(running))
        }:
            finished, running = wait(running, 0.1, FIRST_COMPLETED)
            control.check()
            yield from (future.result() for future in finished)
