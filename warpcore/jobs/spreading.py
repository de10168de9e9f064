"""Spreading a long series of items over workers or threads, in bounded memory."""

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from warpcore import limits
from warpcore.errors import InputError
from warpcore.execution.executor import Executor
from warpcore.execution.work import Work
from warpcore.jobs.photo_tasks import Upload
from warpcore.results import Failure, printable
from warpcore_client.sources.entries import Entry

T = TypeVar("T")

BATCH = 32
"""How many files are stored in one transaction."""

_SHARD = 4  # items: a fifth of a second for small photos, against 3 ms for the hand-over
_ROUND = 512  # items that are handed out at once; at most their results wait in Redis
_ROUND_BYTES = 64 * limits.MB  # of files that a round holds in memory


def each(
    executor: Executor, work: Callable[[], Work], items: Iterable[tuple[T, Any]]
) -> Iterator[tuple[T, Any]]:
    """Run a task whose shards are lists, and yield each item's label with its outcome, in order.

    An item is a label, which stays here, and the task's input. An input that is not an `Upload` is its
    own outcome. `work` is asked again for each round of items.
    """
    waiting = iter(items)
    while labelled := _round(waiting):
        inputs = [given for _, given in labelled if isinstance(given, Upload)]
        size = max(1, min(_SHARD, len(inputs) // executor.workers()))
        shards = [inputs[at : at + size] for at in range(0, len(inputs), size)]
        outcomes = itertools.chain.from_iterable(executor.run(work(), shards))
        for label, given in labelled:
            executor.control.check()
            yield label, next(outcomes) if isinstance(given, Upload) else given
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


def _round(waiting: Iterator[tuple[T, Any]]) -> list[tuple[T, Any]]:
    taken, size = [], 0
    for label, given in itertools.islice(waiting, _ROUND):
        taken.append((label, given))
        size += len(given.source) if isinstance(given, Upload) and isinstance(given.source, bytes) else 0
        if size > _ROUND_BYTES:
            break
    return taken
