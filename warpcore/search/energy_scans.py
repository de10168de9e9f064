"""The two tasks of a search by energy: estimating every face's, and warping the promising ones."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore.execution.work import Bound, Context, Lane, Work
from warpcore.features.pooling import pool
from warpcore.kernels.distances import Grid
from warpcore.search.ranking import Hit, Reference, nearest_faces
from warpcore.search.shards import ShardResult, Span
from warpcore.warping.coarse import coarse_energies
from warpcore.warping.compare import compare, face_pair
from warpcore.warping.options import Options
from warpcore.warping.table import ALGORITHMS, Algorithm


class GridWork(Work):
    """A task that compares a probe's descriptors with those of the gallery's faces."""

    probe: bytes  # a square grid of descriptors
    keep: int
    algorithm: str
    options: Options = Options()

    @property
    def grid(self) -> Grid:
        """The probe's descriptors. A copy, because Numba would compile again for a read-only array."""
        side = math.isqrt(len(self.probe) // 32)
        return np.frombuffer(self.probe, np.uint8).reshape(side, side, 32).copy()


class CoarseWork(GridWork):
    """Find the `keep` faces with the lowest estimated energies."""

    task = "coarse"

    def run(self, context: Context, shard: Span) -> ShardResult:
        cache = context.catalog.caches.of(self.gallery)
        faces, grids = cache.coarse_grids(self.gallery, shard.first, shard.last, self.options.features)
        energies = coarse_energies(self.grid, grids, self.options, ranged=ALGORITHMS[self.algorithm].ranged)
        hits = nearest_faces(energies, faces.serial, faces.identity, self.keep)
        return ShardResult.model_construct(hits=hits, faces=int(np.count_nonzero(faces.identity)))


class WarpWork(GridWork):
    """Find the `keep` identities with the lowest energies. A shard lists serials, the likeliest first."""

    task = "warp"

    margin: float = 0  # the share by which a face may miss the bound and still be kept

    def lane(self) -> Lane:
        return "costly" if ALGORITHMS[self.algorithm].is_costly(self.options) else "long"

    def run(self, context: Context, shard: list[int]) -> ShardResult:
        cache, room = context.catalog.caches.of(self.gallery), context.catalog.settings.descriptor_cache_mb
        grids = cache.grids(self.gallery, shard, self.options.features, room)
        references = (Reference(face, owner, pool(grid, self.options.grid)) for face, owner, grid in grids)
        warp = functools.partial(pair_energy, ALGORITHMS[self.algorithm], self.options, self.grid)
        return warp_all(warp, references, context.bound(self.keep), self.margin)


def pair_energy(
    algorithm: Algorithm, options: Options, probe: NDArray[Any], reference: NDArray[Any], ceiling: float
) -> float | None:
    """Return a pair's energy, or None once it is sure to exceed the ceiling."""
    outcome = compare(algorithm, face_pair(probe, reference, options), options, ceiling)
    return outcome.energy if outcome else None


def warp_all(
    warp: Callable[[NDArray[Any], float], float | None],
    faces: Iterable[Reference],
    bound: Bound,
    margin: float,
) -> ShardResult:
    """Return the faces whose energy misses neither the bound nor their identity's best by a margin."""
    hits, best, count, pruned, lowest = list[Hit](), dict[int, float](), 0, 0, math.inf
    for serial, identity, descriptors in faces:
        count, lowest = count + 1, min(lowest, bound.value())
        ceiling = min(lowest, best.get(identity, math.inf)) * (1 + margin)
        energy = warp(descriptors, ceiling)
        if energy is None:
            pruned += 1
        elif energy <= ceiling:
            hits.append(Hit(energy, serial, identity))
            best[identity] = min(energy, best.get(identity, math.inf))
            bound.offer(identity, energy)
    return ShardResult.model_construct(hits=hits, faces=count, pruned=pruned, bound=lowest)
