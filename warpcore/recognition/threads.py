"""Running shards, and other heavy work, on threads. The kernels release the GIL."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from warpcore.gallery.catalog import Catalog
from warpcore.recognition.ranking import MemoryBound
from warpcore.recognition.scan import scan_shard
from warpcore.recognition.work import Control, Harvest, Shard, Work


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

    def run(self, work: Work, shards: Sequence[Shard], control: Control) -> Iterator[Harvest]:
        scan = functools.partial(scan_shard, self._catalog, work, bound=MemoryBound(work.keep))
        if work.stage == "signature" and len(shards) == 1:
            yield scan(shards[0])
            return
        pool, waiting = compute_pool(self.workers(), "shards"), iter(shards)
        running: set[Future[Harvest]] = set()
        # A search queues no more shards than there are threads, so searches take turns.
        while running := running | {
            pool.submit(scan, s) for s in itertools.islice(waiting, self.workers() - len(running))
        }:
            finished, running = wait(running, 0.1, FIRST_COMPLETED)
            control.check()
            yield from (future.result() for future in finished)
