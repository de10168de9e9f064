"""Ranking a gallery's identities for one probe face."""

import contextlib
import functools
import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from warpcore import cascade
from warpcore.algorithms.options import Options
from warpcore.errors import InputError
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.gallery import names, reading
from warpcore.gallery.catalog import Catalog
from warpcore.gallery.derived import COARSE_SHAPE, read_template
from warpcore.gallery.rows import GalleryRow
from warpcore.imaging.face import Face
from warpcore.kernels.distances import Grid
from warpcore.recognition.calibration import energy_score, energy_threshold
from warpcore.recognition.coarse import halved
from warpcore.recognition.query import IDENTIFY_RATE, Query
from warpcore.recognition.ranking import Hit, best_identities, contenders, kth_distance
from warpcore.recognition.threads import ThreadRunner, compute_pool
from warpcore.recognition.work import Control, Harvest, Runner, Shard, Span, Work
from warpcore.results import Candidate

# Faces in a shard: the most that take about a tenth of a second, and the fewest worth a hand-over.
_SHARD_SIZES = {"signature": (20_000, 500_000), "coarse": (100, 2000), "warp": (2, 32)}
# For `search=fast`. On training people, each step loses the exact winner of at most 2% of searches.
_FAST_SHORTLIST = 16  # of the coarse scan, among up to 1,000 faces
_FAST_MARGIN = 0.02  # in energy on half the grid
_CHEAP_GRID = 32  # up to which the whole shortlist goes to the algorithm itself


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
        query, grid = self.query, describe(probe.crop, options.features)
        coarse, work = pool(grid, COARSE_SHAPE[0]).tobytes(), self._warp_work(grid, options)
        if query.search == "fast":
            size = round(_FAST_SHORTLIST * max(1, self.gallery.faces / 1000) ** 0.5) + 2 * (query.top_k - 1)
            finalists = self._shortlist("coarse", coarse, size)
            if options.grid > _CHEAP_GRID:
                trial = self._warp_work(grid, halved(options), _FAST_MARGIN)
                shards = _dealt(finalists, self.catalog.settings.threads)
                # Whether the constraints can be met is for the whole grid to say.
                with contextlib.suppress(InputError):
                    finalists = _contenders(self._run_here(trial, shards), trial)
            harvests = self._run(work, _dealt(finalists, self._workers))
        else:
            finalists, order = [], self._nearest("coarse", coarse, self.gallery.faces)
            harvests = self._run(work, self._tapered(order))
        best = best_identities(_contenders(harvests, work), query.top_k)
        # A finalist that was deleted meanwhile may have kept another face out.
        if not best or not (rows := self._rows([*best, *finalists], "name", "place")):
            return None
        candidates = [_candidate(rows[hit.serial], energy_score(hit.distance), hit.distance) for hit in best]
        threshold = query.threshold
        if threshold is None:
            threshold = energy_threshold(
                query.algorithm, options, query.false_match_rate or IDENTIFY_RATE, self.gallery.faces
            )
        return Ranking(candidates, threshold, sum(harvest.faces - harvest.pruned for harvest in harvests))

    def _tapered(self, order: Sequence[Hit]) -> list[Shard]:
        """The first shards set the bound. The last ones are small, so that all workers end together."""
        size, cuts = self._shard_size("warp", len(order), 4), [0]
        while (left := len(order) - cuts[-1]) > 0:
            cuts.append(cuts[-1] + min(size, max(2, cuts[-1]), self._shard_size("warp", left, 2)))
        return [[hit.serial for hit in order[start:end]] for start, end in itertools.pairwise(cuts)]

    def _by_cascade(self, probe: Face) -> Ranking | None:
        query, model = self.query, self.catalog.matching_recipe(self.gallery).model
        threads = compute_pool(self.catalog.settings.threads)
        template = threads.submit(cascade.template, model, probe).result()
        shortlist = self._shortlist(
            "signature", template.signature.tobytes(), max(cascade.SHORTLIST, query.top_k)
        )
        rows = self._rows(shortlist, "name", "signature", "detail")
        if rows is None:
            return None
        crowd = self._crowd()
        references = [read_template(rows[hit.serial].signature, rows[hit.serial].detail) for hit in shortlist]
        matches = threads.submit(cascade.compare, model, template, references, crowd).result()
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
        serials = self.catalog.caches.of(self.gallery).columns(self.gallery).serial
        size = self._shard_size(stage, len(serials), 1)
        spans = [
            Span(int(serials[at]), int(serials[at : at + size][-1])) for at in range(0, len(serials), size)
        ]
        # The cache may be newer than the pinned version, so an exact search must not cut the list.
        keep = len(serials) if keep >= self.gallery.faces else keep
        work = self._work(stage, probe, keep)
        harvests = (
            self._run_here(work, spans) if stage == "coarse" and len(spans) == 1 else self._run(work, spans)
        )
        return heapq.nsmallest(keep, (hit for harvest in harvests for hit in harvest.hits))

    def _shard_size(self, stage: str, faces: int, per_worker: int) -> int:
        least, most = _SHARD_SIZES[stage]
        return max(least, min(most, math.ceil(faces / (per_worker * self._workers))))

    @functools.cached_property
    def _workers(self) -> int:
        return max(1, self.runner.workers())

    def _work(self, stage: Any, probe: bytes, keep: int) -> Work:
        return Work.model_construct(
            stage=stage,
            database=self.catalog.database.id,
            gallery=self.gallery,
            probe=probe,
            keep=keep,
            algorithm=self.query.algorithm,
            options=self.query.options or Options(),
        )

    def _warp_work(self, grid: Grid, options: Options, margin: float = 0) -> Work:
        work = self._work("warp", pool(grid, options.grid).tobytes(), self.query.top_k)
        return work.model_copy(update={"options": options, "margin": margin})

    def _run(self, work: Work, shards: Sequence[Shard]) -> list[Harvest]:
        longest = ("signature", "coarse" if self.query.search == "fast" else "warp")
        harvests = []
        for harvest in self.runner.run(work, shards, self.control):
            harvests.append(harvest)
            self.control.workers.add(harvest.worker)
            if work.stage in longest:
                self.control.done += harvest.faces
        return harvests

    def _run_here(self, work: Work, shards: Sequence[Shard]) -> list[Harvest]:
        """Run a preliminary stage that is too short to be worth a worker's round trip."""
        return list(ThreadRunner(self.catalog).run(work, shards, self.control))

    def _rows(self, hits: Sequence[Hit], *columns: str) -> dict[int, reading.Row] | None:
        with self.catalog.database.read() as connection:
            rows = reading.by_serial(connection, self.gallery, [hit.serial for hit in hits], *columns)
        # No hits at all means that every face was deleted, or that a rebuild replaced their rows.
        return rows if hits and len(rows) == len({hit.serial for hit in hits}) else None


def _dealt(order: Sequence[Hit], workers: int) -> list[Shard]:
    """Return few shards, each of which begins with one of the most promising faces."""
    count = min(len(order), max(workers, math.ceil(len(order) / _SHARD_SIZES["warp"][1])))
    return [[hit.serial for hit in order[first::count]] for first in range(count)]


def _contenders(harvests: Sequence[Harvest], work: Work) -> list[Hit]:
    """Return the faces that a warp stage keeps, or none if it relied on a bound that it cannot show."""
    hits = [hit for harvest in harvests for hit in harvest.hits]
    # A shard that ran twice may have published the energy of a face that its second run lacks.
    kth = kth_distance(best_identities(hits, work.keep), work.keep)
    return (
        [] if any(harvest.bound < kth for harvest in harvests) else contenders(hits, work.keep, work.margin)
    )


def _candidate(row: reading.Row, score: float, energy: float) -> Candidate:
    return Candidate(identity=row.name, face_id=names.face_id(row.serial), score=score, energy=energy)
