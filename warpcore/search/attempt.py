"""One attempt to rank a probe face on one version of a gallery."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from warpcore.results import Candidate, Rectangle, Result
from warpcore.search.method import Judgement, Method, judge
from warpcore.search.query import Query
from warpcore.search.ranking import Hit
from warpcore.search.threads import ThreadRunner
from warpcore.search.work import Control, Runner, ShardResult, Span, Work
from warpcore.store import names, reading, rows
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow

T = TypeVar("T")
W = TypeVar("W", bound=Work)


class Ranking(NamedTuple):
    """The outcome for one probe face."""

    candidates: list[Candidate]
    judgement: Judgement
    warped: int

    def as_result(self, image: int, box: Rectangle) -> Result:
        """Return what users see of it."""
        _, decision, threshold, reason = self.judgement
        return Result(
            image=image,
            box=box,
            decision=decision,
            match=self.candidates[0].identity if decision == "match" else None,
            reason=reason,
            threshold=threshold,
            candidates=self.candidates,
        )


class _NothingToScanError(Exception):
    """The gallery was emptied, rebuilt or deleted after the attempt began."""


@dataclass(frozen=True)
class Attempt:
    """Cuts a gallery into shards and has them scanned, for a `Method`."""

    catalog: Catalog
    runner: Runner
    gallery: GalleryRow
    control: Control

    def rank(self, method: Method[T], probe: T, query: Query) -> Ranking | None:
        """Return the ranking, or None if a face that it rests on was erased, moved or rebuilt meanwhile."""
        if not self.gallery.faces:
            return Ranking([], Judgement([], "no_match", query.strictness.threshold), 0)
        try:
            hits, warped, relied_on = method.search(self, probe, query.top_k)
        except _NothingToScanError:
            return None
        if not hits or not (stored := self._unchanged([*hits, *relied_on], method.column)):
            return None
        references = [method.from_stored(getattr(stored[hit.serial], method.column)) for hit in hits]
        judgement = judge(method, probe, hits, references, self.gallery.faces, query.strictness)
        candidates = [
            Candidate(
                identity=stored[hit.serial].name,
                face_id=names.face_id(hit.serial),
                score=score,
                energy=method.energy(hit.distance),
                metadata=stored[hit.serial].identity_metadata,
            )
            for hit, score in zip(hits[: query.top_k], judgement.scores, strict=False)
        ]
        return Ranking(candidates, judgement, warped)

    def _unchanged(self, hits: Sequence[Hit], column: str) -> dict[int, reading.Row] | None:
        """Return the rows of some hits, if each is still what the scan took it for."""
        serials, columns = list({hit.serial for hit in hits}), ("identity", "name", "identity_metadata")
        with self.catalog.database.connect() as connection:
            stored = reading.by_serial(connection, self.gallery, serials, *columns, column)
            if not rows.current(connection, self.gallery):  # asked last, so it also holds for those rows
                return None
        same = all(hit.serial in stored and stored[hit.serial].identity == hit.identity for hit in hits)
        return stored if same else None

    @functools.cached_property
    def workers(self) -> int:
        """How many shards `run` scans at once."""
        return max(1, self.runner.workers())

    @property
    def threads(self) -> int:
        """How many shards `run_here` scans at once."""
        return self.catalog.settings.threads

    def work(self, kind: type[W], **fields: Any) -> W:
        """Return a task's work on this gallery."""
        return kind(database=self.catalog.database.id, gallery=self.gallery, **fields)

    def shard_size(self, faces: float, least: int, most: int) -> int:
        """Return each worker's share of some faces, within limits."""
        return least if faces <= least else max(least, min(most, math.ceil(faces / self.workers)))

    def spans(self, least: int, most: int) -> list[Span]:
        """Return shards of all faces, with sizes within limits."""
        serials = self.catalog.caches.of(self.gallery).columns(self.gallery).serial
        if not len(serials):
            raise _NothingToScanError
        size = self.shard_size(len(serials), least, most)
        return [
            Span(int(serials[at]), int(serials[at : at + size][-1])) for at in range(0, len(serials), size)
        ]

    def run(self, work: Work, shards: Sequence[Any], *, counted: bool = False) -> list[ShardResult]:
        """Have shards scanned. With `counted`, their faces are the search's progress."""
        results = []
        for _, result, worker in self.runner.run(work, shards, self.control):
            results.append(result)
            self.control.workers.add(worker)
            if counted:  # a shard's count may include erased faces, and newer ones
                self.control.done = min(self.control.done + result.faces, self.control.total)
        return results

    def run_here(self, work: Work, shards: Sequence[Any]) -> list[ShardResult]:
        """Scan shards on this process's threads, where that is quicker than a worker's round trip."""
        return [finished.result for finished in ThreadRunner(self.catalog).run(work, shards, self.control)]
