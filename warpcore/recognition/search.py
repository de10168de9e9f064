"""Ranking a gallery's identities for one probe face."""

import functools
import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from warpcore import cascade
from warpcore.algorithms.options import Options
from warpcore.gallery import names, reading
from warpcore.gallery.catalog import Catalog
from warpcore.gallery.derived import read_template
from warpcore.gallery.rows import GalleryRow
from warpcore.imaging.face import Face
from warpcore.recognition.calibration import energy_score, energy_threshold
from warpcore.recognition.query import IDENTIFY_RATE, Query
from warpcore.recognition.ranking import Hit, best_identities
from warpcore.recognition.threads import compute_pool
from warpcore.recognition.work import Control, Harvest, Runner, Shard, Span, Work
from warpcore.results import Candidate

# Faces in a shard: the most that take about a tenth of a second, and the fewest worth a hand-over.
_SHARD_SIZES = {"signature": (20_000, 500_000), "coarse": (100, 2000), "warp": (2, 32)}
_FAST_SHORTLIST = 12  # on training people it holds the exact winner of 98% of searches among 1,000 faces


class Ranking(NamedTuple):
    """The outcome for one probe face."""

    candidates: list[Candidate]
    threshold: float | None
    warped: int


@dataclass(frozen=True)
class Search:
    """One attempt, on one version of a gallery."""

    catalog: Catalog
    runner: Runner
    gallery: GalleryRow
    query: Query
    control: Control

    def rank(self, probe: Face) -> Ranking | None:
        """Return the ranking, or None if a deletion or rebuild spoilt the attempt."""
        if not self.gallery.faces:
            return Ranking([], self.query.threshold, 0)
        return self._by_energy(probe, self.query.options) if self.query.options else self._by_cascade(probe)

    def _by_energy(self, probe: Face, options: Options) -> Ranking | None:
        query, crop = self.query, probe.crop.tobytes()
        exact = query.search != "fast"
        if exact:
            order = self._nearest("coarse", crop, self.gallery.faces)
        else:
            order = self._shortlist("coarse", crop, _FAST_SHORTLIST + 2 * (query.top_k - 1))
        serials = [hit.serial for hit in order]
        size = self._shard_size("warp", len(serials), 4)
        # The first shards set the bound. The last ones are small, so that all workers end together.
        cuts = [0]
        while (left := len(serials) - cuts[-1]) > 0:
            cuts.append(cuts[-1] + min(size, max(2, cuts[-1]), self._shard_size("warp", left, 2)))
        harvests = self._run("warp", crop, query.top_k, [serials[a:b] for a, b in itertools.pairwise(cuts)])
        best = best_identities((hit for harvest in harvests for hit in harvest.hits), query.top_k)
        kth = best[-1].distance if len(best) == query.top_k else math.inf
        # A shard that ran twice may have published the energy of a face that its second run lacks.
        rows = self._rows(best, "name", "place")
        if rows is None or any(harvest.bound < kth for harvest in harvests):
            return None
        candidates = [_candidate(rows[hit.serial], energy_score(hit.distance), hit.distance) for hit in best]
        threshold = query.threshold
        if threshold is None:
            threshold = energy_threshold(
                query.algorithm, options, query.false_match_rate or IDENTIFY_RATE, self.gallery.faces
            )
        return Ranking(candidates, threshold, sum(harvest.faces - harvest.pruned for harvest in harvests))

    def _by_cascade(self, probe: Face) -> Ranking | None:
        query, model, pool = self.query, self._model, compute_pool(self.catalog.settings.threads)
        template = pool.submit(cascade.template, model, probe).result()
        shortlist = self._shortlist(
            "signature", template.signature.tobytes(), max(cascade.SHORTLIST, query.top_k)
        )
        rows = self._rows(shortlist, "name", "signature", "detail")
        if rows is None:
            return None
        crowd = self._crowd()
        references = [read_template(rows[hit.serial].signature, rows[hit.serial].detail) for hit in shortlist]
        matches = pool.submit(cascade.compare, model, template, references, crowd).result()
        scored = {
            hit._replace(distance=-match.score): match for hit, match in zip(shortlist, matches, strict=True)
        }
        candidates = [
            _candidate(rows[hit.serial], *scored[hit]) for hit in best_identities(scored, query.top_k)
        ]
        threshold = query.threshold
        if threshold is None:
            threshold = cascade.threshold(model, query.false_match_rate or IDENTIFY_RATE, template, crowd)
        return Ranking(candidates, threshold, len(shortlist))

    def _crowd(self) -> cascade.Crowd:
        gallery, cache = self.gallery, self.catalog.caches.of(self.gallery)
        if (known := cache.crowd) and known[0] == gallery.version:
            return known[1]
        with self.catalog.database.read() as connection:
            firsts = [
                row.first for row in reading.identity_rows(connection, gallery, 0, cascade.CROWD_SAMPLE)
            ]
            rows = reading.by_serial(connection, gallery, firsts, "signature", "detail")
        sample = [read_template(row.signature, row.detail) for row in rows.values()]
        crowd = cascade.Crowd(gallery.identities, gallery.faces, sample)
        cache.crowd = gallery.version, crowd
        return crowd

    @functools.cached_property
    def _model(self) -> cascade.Model:
        return self.catalog.matching_recipe(self.gallery).model

    def _shortlist(self, stage: str, probe: bytes, size: int) -> list[Hit]:
        """The nearest faces of the whole gallery, and the best face of enough further identities."""
        wanted, keep = min(self.query.top_k, self.gallery.identities), 4 * size
        while True:
            hits = self._nearest(stage, probe, keep)
            leaders = best_identities(hits, wanted)
            if len(leaders) == wanted or len(hits) < keep:
                return sorted({*hits[:size], *leaders})
            keep *= 16

    def _nearest(self, stage: str, probe: bytes, keep: int) -> list[Hit]:
        serials = (
            self.catalog.caches.of(self.gallery).columns(self.gallery, self._model.signature_size).serial
        )
        size = self._shard_size(stage, len(serials), 1)
        spans = [
            Span(int(serials[at]), int(serials[at : at + size][-1])) for at in range(0, len(serials), size)
        ]
        # The cache may be newer than the pinned version, so an exact search must not cut the list.
        keep = len(serials) if keep >= self.gallery.faces else keep
        return heapq.nsmallest(
            keep, (hit for harvest in self._run(stage, probe, keep, spans) for hit in harvest.hits)
        )

    def _shard_size(self, stage: str, faces: int, per_worker: int) -> int:
        least, most = _SHARD_SIZES[stage]
        return max(least, min(most, math.ceil(faces / (per_worker * self._workers))))

    @functools.cached_property
    def _workers(self) -> int:
        return max(1, self.runner.workers())

    def _run(self, stage: Any, probe: bytes, keep: int, shards: Sequence[Shard]) -> list[Harvest]:
        work = Work.model_construct(
            stage=stage,
            database=self.catalog.database.id,
            gallery=self.gallery,
            probe=probe,
            keep=keep,
            algorithm=self.query.algorithm,
            options=self.query.options or Options(),
        )
        harvests = []
        for harvest in self.runner.run(work, shards, self.control):
            harvests.append(harvest)
            self.control.workers.add(harvest.worker)
            if stage == "warp" or self.query.search == "fast" or not self.query.options:
                self.control.done += harvest.faces
        return harvests

    def _rows(self, hits: Sequence[Hit], *columns: str) -> dict[int, reading.Row] | None:
        with self.catalog.database.read() as connection:
            rows = reading.by_serial(connection, self.gallery, [hit.serial for hit in hits], *columns)
        # No hits at all means that every face was deleted, or that a rebuild replaced their rows.
        return rows if hits and len(rows) == len(hits) else None


def _candidate(row: reading.Row, score: float, energy: float) -> Candidate:
    return Candidate(identity=row.name, face_id=names.face_id(row.serial), score=score, energy=energy)
