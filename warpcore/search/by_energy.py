"""The papers' algorithms: comparing faces by the energy of warping one onto the other."""

import contextlib
import dataclasses
import functools
import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from warpcore.errors import InputError
from warpcore.execution.work import Bound
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.imaging import quality
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels
from warpcore.search.energy_scans import CoarseWork, WarpWork, pair_energy, warp_all
from warpcore.search.method import Found
from warpcore.search.ranking import Hit, Numbers, Reference, best_identities, contenders, kth_distance
from warpcore.search.shards import Scanner, ShardResult
from warpcore.store.derived import read_crop
from warpcore.warping.calibration import energy_score, energy_threshold
from warpcore.warping.coarse import COARSE_SHAPE, halved
from warpcore.warping.compare import face_grid
from warpcore.warping.options import Options
from warpcore.warping.table import Algorithm

# Faces in a shard: the fewest worth a hand-over, and the most that take about a tenth of a second.
_COARSE_SHARD, _WARP_SHARD = (100, 2000), (2, 32)
# For `search=fast`. On training people, each step loses the exact winner of at most 2% of searches.
_FAST_SHORTLIST = 16  # of the coarse scan, among up to 1,000 faces
_FAST_MARGIN = 0.02  # in energy on half the grid
_CHEAP_GRID = 32  # up to which the whole shortlist goes to the algorithm itself
_TIE = 0.005  # the share of the best energy within which a second identity cannot be told from the first


@dataclass(frozen=True, eq=False)
class Crop:
    """A face as the papers' algorithms see it."""

    pixels: Pixels
    options: Options

    @functools.cached_property
    def descriptors(self) -> NDArray[Any]:
        """The grid that the options ask for."""
        return face_grid(self.pixels, self.options)


@dataclass(frozen=True)
class ByEnergy:
    """The `Method` of a warping algorithm. A distance is an energy per pixel."""

    algorithm: Algorithm
    options: Options
    fast: bool = False
    column: str = "crop"

    def refusal(self, face: Face) -> InputError | None:
        return quality.blur_problem(face.crop)

    def templates(self, faces: Sequence[Face]) -> list[Crop]:
        return [Crop(face.crop, self.options) for face in faces]

    def from_stored(self, value: bytes) -> Crop:
        return Crop(read_crop(value), self.options)

    def nearest(
        self, probe: Crop, references: Any, serials: Numbers, identities: Numbers, k: int
    ) -> list[Hit]:
        listed = map(Reference, serials.tolist(), identities.tolist(), (r.descriptors for r in references))
        hits = warp_all(
            functools.partial(self.warp, probe.descriptors), listed, Bound(k), _tie_margin(k)
        ).hits
        return best_identities(contenders(hits, k, _tie_margin(k)), max(k, 2))

    def warp(self, probe: NDArray[Any], reference: NDArray[Any], ceiling: float) -> float | None:
        """Return a pair's energy, or None once it is sure to exceed the ceiling."""
        return pair_energy(self.algorithm, self.options, probe, reference, ceiling)

    def search(self, scanner: Scanner, probe: Crop, k: int) -> Found:
        grid, faces = describe(probe.pixels, self.options.features), scanner.gallery.faces
        work = self._warp_work(scanner, grid, k, _tie_margin(k))
        if self.fast:
            size = round(_FAST_SHORTLIST * max(1, faces / 1000) ** 0.5) + 2 * (k - 1)
            finalists = self._shortlist(scanner, grid, size, k)
            if self.options.grid > _CHEAP_GRID:
                rough = dataclasses.replace(self, options=halved(self.options))
                trial = rough._warp_work(scanner, grid, k, _FAST_MARGIN)
                # Whether the constraints can be met is for the whole grid to say.
                with contextlib.suppress(InputError):
                    here = scanner.here()
                    finalists = _contenders(here.run(trial, _dealt(finalists, here.workers)), trial)
            results = scanner.run(work, _dealt(finalists, scanner.workers))
        else:
            finalists, order = [], self._estimate(scanner, grid, faces)
            results = scanner.run(work, _tapered(order, scanner), counted=True)
        warped = sum(result.faces - result.pruned for result in results)
        return Found(best_identities(_contenders(results, work), max(k, 2)), warped, finalists)

    def scores(self, probe: Crop, hits: Sequence[Hit], references: Sequence[Crop]) -> list[float]:
        return [energy_score(hit.distance) for hit in hits]

    def energy(self, distance: float) -> float:
        return distance

    def threshold(self, probe: Crop, references: Sequence[Crop], rate: float, faces: int) -> float | None:
        return energy_threshold(
            self.algorithm.name, self.options, (probe.pixels, references[0].pixels), rate, faces
        )

    def tied(self, first: Hit, second: Hit) -> bool:
        return second.distance <= first.distance * (1 + _TIE)

    def _shortlist(self, scanner: Scanner, grid: NDArray[Any], size: int, k: int) -> list[Hit]:
        """The faces with the lowest estimates, and the best face of enough further identities."""
        wanted, keep = min(k, scanner.gallery.identities), 4 * size
        while True:
            hits = self._estimate(scanner, grid, keep)
            leaders = best_identities(hits, wanted)
            if len(leaders) == wanted or len(hits) < keep:
                return sorted({*hits[:size], *leaders})
            keep *= 16

    def _estimate(self, scanner: Scanner, grid: NDArray[Any], keep: int) -> list[Hit]:
        """The `keep` faces of the whole gallery that the coarse scan puts first."""
        spans, probe = scanner.spans(*_COARSE_SHARD), pool(grid, COARSE_SHAPE[0]).tobytes()
        # The cache may be newer than the pinned version, so an exact search must not cut the list.
        keep = 1 << 40 if keep >= scanner.gallery.faces else keep
        work = CoarseWork(
            gallery=scanner.gallery,
            probe=probe,
            keep=keep,
            algorithm=self.algorithm.name,
            options=self.options,
        )
        results = (
            scanner.run(work, spans, counted=self.fast) if spans[1:] else scanner.here().run(work, spans)
        )
        return heapq.nsmallest(keep, [hit for result in results for hit in result.hits])

    def _warp_work(self, scanner: Scanner, grid: NDArray[Any], k: int, margin: float) -> WarpWork:
        probe, name = pool(grid, self.options.grid).tobytes(), self.algorithm.name
        return WarpWork(
            gallery=scanner.gallery, probe=probe, keep=k, algorithm=name, options=self.options, margin=margin
        )


def _tie_margin(k: int) -> float:
    """A search for one identity also has to see a second that ties with it."""
    return _TIE if k == 1 else 0


def _tapered(order: Sequence[Hit], scanner: Scanner) -> list[list[int]]:
    """The first shards set the bound. The last ones are small, so that all workers end together."""
    size, cuts = scanner.shard_size(len(order) / 4, *_WARP_SHARD), [0]
    while (left := len(order) - cuts[-1]) > 0:
        cuts.append(cuts[-1] + min(size, max(2, cuts[-1]), scanner.shard_size(left / 2, *_WARP_SHARD)))
    return [[hit.serial for hit in order[start:end]] for start, end in itertools.pairwise(cuts)]


def _dealt(order: Sequence[Hit], workers: int) -> list[list[int]]:
    """Return few shards, each of which begins with one of the most promising faces."""
    count = min(len(order), max(workers, math.ceil(len(order) / _WARP_SHARD[1])))
    return [[hit.serial for hit in order[first::count]] for first in range(count)]


def _contenders(results: Sequence[ShardResult], work: WarpWork) -> list[Hit]:
    """Return the faces that a warp task keeps, or none if it relied on a bound that it cannot show."""
    hits = [hit for result in results for hit in result.hits]
    # A shard that ran twice may have published the energy of a face that its second run lacks.
    kth = kth_distance(best_identities(hits, work.keep), work.keep)
    return [] if any(result.bound < kth for result in results) else contenders(hits, work.keep, work.margin)
