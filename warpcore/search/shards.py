"""Cutting one version of a gallery into shards, and having them scanned."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from warpcore.execution.work import Message, Work
from warpcore.search.ranking import Hit
from warpcore.store.gallery_row import GalleryRow

if TYPE_CHECKING:  # comparing two photos does not wait for SQLAlchemy to load
    from warpcore.execution.executor import Executor


class Span(NamedTuple):
    """A shard of all the faces with serials from `first` to `last`."""

    first: int
    last: int


class ShardResult(Message):
    """What a scan found in one shard."""

    hits: list[Hit]
    faces: int
    pruned: int = 0
    bound: float = math.inf  # the lowest shared bound that it relied on


class NothingToScanError(Exception):
    """The gallery was emptied, rebuilt or deleted after the search began."""


@dataclass(frozen=True)
class Scanner:
    """What a `Method` hands its shards to."""

    executor: "Executor"
    gallery: GalleryRow

    @functools.cached_property
    def workers(self) -> int:
        """How many shards are scanned at once."""
        return self.executor.workers()

    def here(self) -> "Scanner":
        """Return the same on this process's threads, for a step that prepares the search."""
        return Scanner(self.executor.here()._replace(count_workers=False), self.gallery)

    def shard_size(self, faces: float, least: int, most: int) -> int:
        """Return each worker's share of some faces, within limits."""
        return least if faces <= least else max(least, min(most, math.ceil(faces / self.workers)))

    def spans(self, least: int, most: int) -> list[Span]:
        """Return shards of all faces, with sizes within limits."""
        serials = self.executor.catalog.columns(self.gallery).serial
        if not len(serials):
            raise NothingToScanError
        size = self.shard_size(len(serials), least, most)
        return [
            Span(int(serials[at]), int(serials[at : at + size][-1])) for at in range(0, len(serials), size)
        ]

    def run(self, work: Work, shards: Sequence[Any], *, counted: bool = False) -> list[ShardResult]:
        """Have shards scanned. With `counted`, their faces are the search's progress."""
        results, control = [], self.executor.control
        for result in self.executor.run(work, shards):
            results.append(result)
            control.report(control.done + result.faces * counted)
        return results
