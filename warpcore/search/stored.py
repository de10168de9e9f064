"""Ranking probes on a stored gallery, which may change meanwhile."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from warpcore.errors import UnavailableError
from warpcore.execution.executor import Executor
from warpcore.results import Candidate, Rectangle, Result, Size
from warpcore.search.method import Judgement, Method, judge
from warpcore.search.query import Query
from warpcore.search.ranking import Hit
from warpcore.search.shards import NothingToScanError, Scanner
from warpcore.store import names, reading, rows
from warpcore.store.gallery_row import GalleryRow


class Ranking(NamedTuple):
    """The outcome for one probe face."""

    candidates: list[Candidate]
    judgement: Judgement
    warped: int = 0
    hits: Sequence[Hit] = ()

    def as_result(self, image: int, box: Rectangle, image_size: Size | None) -> Result:
        """Return what users see of it."""
        _, decision, threshold, reason = self.judgement
        return Result(
            image=image,
            box=box,
            image_size=image_size,
            decision=decision,
            match=self.candidates[0].identity if decision == "match" else None,
            reason=reason,
            threshold=threshold,
            candidates=self.candidates,
        )


class Search:
    """One query on the newest version of a gallery."""

    def __init__(
        self,
        executor: Executor,
        newest: Callable[[], GalleryRow],
        query: Query,
        gallery: GalleryRow | None = None,
    ) -> None:
        self._executor, self._catalog, self._newest, self._query = executor, executor.catalog, newest, query
        self.gallery = gallery or newest()

    def rank(self, describe: Callable[[GalleryRow, Method[Any]], Sequence[Any]]) -> list[Ranking]:
        """Rank the templates that `describe` gives. It is asked again if the gallery gets another recipe."""
        rankings, described_for = list[Ranking](), None
        while True:
            if self.gallery.recipe != described_for:
                method = self._query.method(lambda: self._catalog.matching_recipe(self.gallery).recogniser)
                rankings, described_for, probes = [], self.gallery.recipe, describe(self.gallery, method)
            self._executor.control.check()
            self._executor.control.report(len(rankings) * self.gallery.faces)
            if len(rankings) == len(probes):
                return rankings
            if ranking := self._attempt(method, probes[len(rankings)]):
                rankings.append(ranking)
            elif (newer := self._newest()) != self.gallery:
                self.gallery = newer
            else:  # without a change, trying again would never end
                message = "A cache does not match the database. Delete `cache` in each data folder."
                raise UnavailableError("storage_unavailable", message)

    def _attempt(self, method: Method[Any], probe: Any) -> Ranking | None:
        """Return the ranking, or None if a face that it rests on was erased, moved or rebuilt meanwhile."""
        strictness, top_k = self._query.strictness, self._query.top_k
        if not self.gallery.faces:
            return Ranking([], Judgement([], "no_match", strictness.threshold))
        try:
            hits, warped, relied_on = method.search(Scanner(self._executor, self.gallery), probe, top_k)
        except NothingToScanError:
            return None
        if not hits or not (stored := self._unchanged([*hits, *relied_on], method.column)):
            return None
        references = [method.from_stored(getattr(stored[hit.serial], method.column)) for hit in hits]
        judgement = judge(method, probe, hits, references, self.gallery.faces, strictness)
        candidates = [
            Candidate(
                identity=stored[hit.serial].name,
                face_id=names.face_id(hit.serial),
                score=score,
                energy=method.energy(hit.distance),
                metadata=stored[hit.serial].identity_metadata,
            )
            for hit, score in zip(hits[:top_k], judgement.scores, strict=False)
        ]
        return Ranking(candidates, judgement, warped, hits)

    def _unchanged(self, hits: Sequence[Hit], column: str) -> dict[int, reading.Row] | None:
        """Return the rows of some hits, if each is still what the scan took it for."""
        serials, columns = list({hit.serial for hit in hits}), ("identity", "name", "identity_metadata")
        with self._catalog.database.connect() as connection:
            stored = reading.by_serial(connection, self.gallery, serials, *columns, column)
            if not rows.current(connection, self.gallery):  # asked last, so it also holds for those rows
                return None
        same = all(hit.serial in stored and stored[hit.serial].identity == hit.identity for hit in hits)
        return stored if same else None
