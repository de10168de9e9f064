"""Spreading a long series of items over workers or threads, in bounded memory."""

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from warpcore import limits
from warpcore.errors import InputError, UnavailableError
from warpcore.results import Failure, printable
from warpcore.search.photo_tasks import Upload
from warpcore.search.threads import ThreadRunner
from warpcore.search.work import Control, Finished, Runner, Work
from warpcore.store.catalog import Catalog
from warpcore.transfer.sources import Entry

T = TypeVar("T")

BATCH = 32
"""How many files are stored in one transaction."""

_SHARD = 4  # items: a fifth of a second for small photos, against 3 ms for the hand-over
_ROUND = 512  # items that are handed out at once; at most their results wait in Redis
_ROUND_BYTES = 64 * limits.MB  # of files that a round holds in memory
_FINAL = ("deadline_exceeded", "shard_failed")  # what kills workers must not be tried in the API


class WorkersOrThreads:
    """A `Runner` that does on this process's threads whatever the workers cannot."""

    def __init__(self, catalog: Catalog, runner: Runner | None = None) -> None:
        self._threads = ThreadRunner(catalog)
        self._remote = None if isinstance(runner, ThreadRunner) else runner

    def workers(self) -> int:
        return (self._remote and self._remote.workers()) or self._threads.workers()

    def queue_depth(self) -> int:
        return (self._remote or self._threads).queue_depth()

    def run(self, work: Work, shards: Sequence[Any], control: Control) -> Iterator[Finished[Any]]:
        left = dict(enumerate(shards))
        if self._remote and self._remote.workers():
            try:
                for finished in self._remote.run(work, shards, control):
                    del left[finished.shard]
                    yield finished
            except UnavailableError as error:
                if error.code in _FINAL:
                    raise
        places = list(left)
        for finished in self._threads.run(work, list(left.values()), control):
            yield finished._replace(shard=places[finished.shard])


class Crew(NamedTuple):
    """What a job's work runs with."""

    catalog: Catalog
    runner: Runner
    control: Control

    @classmethod
    def of(cls, catalog: Catalog, runner: Runner | None = None, control: Control | None = None) -> "Crew":
        """Use a runner's workers while there are any, and otherwise threads."""
        return cls(catalog, WorkersOrThreads(catalog, runner), control or Control())

    def in_order(self, work: Work, shards: Sequence[Any]) -> Iterator[Any]:
        """Yield the shards' results in the order of the shards."""
        early, due = dict[int, Any](), 0
        for finished in self.runner.run(work, shards, self.control):
            early[finished.shard] = finished.result
            while due in early:
                yield early.pop(due)
                due += 1

    def each(self, work: Callable[[], Work], items: Iterable[tuple[T, Any]]) -> Iterator[tuple[T, Any]]:
        """Run a task whose shards are lists, and yield each item's label with its outcome, in order.

        An item is a label, which stays here, and the task's input. An input that is None or a `Failure`
        is its own outcome. `work` is asked again for each round of items.
        """
        waiting = iter(items)
        while labelled := _round(waiting):
            inputs = [given for _, given in labelled if not _settled(given)]
            size = max(1, min(_SHARD, len(inputs) // self.runner.workers()))
            shards = [inputs[at : at + size] for at in range(0, len(inputs), size)]
            outcomes = itertools.chain.from_iterable(self.in_order(work(), shards))
            for label, given in labelled:
                self.control.check()
                yield label, given if _settled(given) else next(outcomes)
            next(outcomes, None)  # lets the runner clear up


@contextlib.contextmanager
def batches(items: Iterator[T]) -> Iterator[Iterator[list[T]]]:
    """Give the items in batches. The next one is fetched on another thread while the caller stores one."""
    context = contextvars.copy_context()

    def take() -> list[T]:
        return context.run(list, itertools.islice(items, BATCH))

    def fetched() -> Iterator[list[T]]:
        ahead = pool.submit(take)
        while batch := ahead.result():
            ahead = pool.submit(take)
            yield batch

    try:
        with ThreadPoolExecutor(1, "warpcore-ahead") as pool:
            yield fetched()
    finally:
        if isinstance(items, Generator):
            items.close()


def read_all(entries: Iterable[Entry]) -> Iterator[tuple[str, Upload | Failure]]:
    """Yield each local file's name with its content, or with the reason why it cannot be read."""
    for entry in entries:
        try:
            yield printable(entry.file), Upload(source=entry.read())
        except InputError as error:
            yield printable(entry.file), Failure.of(error)


def _settled(given: Any) -> bool:
    return given is None or isinstance(given, Failure)


def _round(waiting: Iterator[tuple[T, Any]]) -> list[tuple[T, Any]]:
    taken, size = [], 0
    for label, given in itertools.islice(waiting, _ROUND):
        taken.append((label, given))
        size += len(given.source) if isinstance(given, Upload) and isinstance(given.source, bytes) else 0
        if size > _ROUND_BYTES:
            break
    return taken
