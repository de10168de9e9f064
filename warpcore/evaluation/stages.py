"""Work spread over threads, with a journal that lets an interrupted run go on."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
R = TypeVar("R")

Progress: TypeAlias = Callable[[str, int, int], None]
"""Takes a stage's name, the steps done and the steps in all."""


@dataclass(frozen=True)
class Stages:
    """Threads suffice, because the kernels and OpenCV release the GIL."""

    jobs: int
    progress: Progress = lambda stage, done, total: None
    journal: Path | None = None

    def map(self, stage: str, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Return the result for each item."""
        return list(self._results(stage, work, items, 0))

    def resumable(self, stage: str, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Like `map`, for results that JSON can hold. No two stages of a journal may share a name."""
        if self.journal is None:
            return self.map(stage, work, items)
        results: list[R] = _recall(self.journal, stage)
        self.journal.parent.mkdir(parents=True, exist_ok=True)
        with self.journal.open("a", buffering=1) as file:
            for result in self._results(stage, work, items, len(results)):
                # Starting the line afresh isolates one that a crash cut short.
                file.write("\n" + json.dumps([stage, len(results), result]))
                results.append(result)
        return results

    def _results(self, stage: str, work: Callable[[T], R], items: Sequence[T], start: int) -> Iterator[R]:
        self.progress(stage, start, len(items))
        pool = ThreadPoolExecutor(self.jobs)
        try:
            for done, result in enumerate(pool.map(work, items[start:]), start + 1):
                yield result
                self.progress(stage, done, len(items))
        finally:
            pool.shutdown(cancel_futures=True)


def _recall(journal: Path, stage: str) -> list[Any]:
    results: list[Any] = []
    for line in journal.read_bytes().splitlines() if journal.exists() else []:
        with contextlib.suppress(ValueError):
            name, index, result = json.loads(line)
            if (name, index) == (stage, len(results)):
                results.append(result)
    return results
