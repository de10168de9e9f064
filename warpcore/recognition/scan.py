"""Scanning one shard. Threads and Celery workers both run `scan_shard`."""

import math
import os
import socket
import threading
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from warpcore import cascade, limits
from warpcore.algorithms.compare import compare, face_pair
from warpcore.algorithms.table import ALGORITHMS
from warpcore.errors import UnavailableError
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.gallery import reading
from warpcore.gallery.cache import GRID_BYTES, GRID_SHAPE, Columns, locate
from warpcore.gallery.catalog import Catalog
from warpcore.gallery.derived import COARSE_SHAPE, read_crop
from warpcore.kernels.distances import Grid
from warpcore.recognition.coarse import coarse_energies
from warpcore.recognition.ranking import Bound, Hit
from warpcore.recognition.work import Harvest, Shard, Span, Work


def scan_shard(catalog: Catalog, work: Work, shard: Shard, bound: Bound) -> Harvest:
    """Run a stage on a shard."""
    if work.database != catalog.database.id:
        message = (
            "A worker sees a different database from the API's. Give both the same WARPCORE_DATABASE_URL."
        )
        raise UnavailableError("different_database", message)
    catalog.matching_recipe(work.gallery)  # refuses another version or a missing model
    columns = catalog.caches.of(work.gallery).columns(work.gallery)
    if not isinstance(shard, Span):
        return _warp(catalog, work, columns, locate(columns, np.array(shard)), bound)
    span = slice(*np.searchsorted(columns.serial, [shard.first, shard.last + 1]))
    distances: NDArray[np.floating]
    if work.stage == "signature":
        distances = -cascade.similarities(np.frombuffer(work.probe, np.int8), columns.signature[span])
    else:
        grids = _coarse_grids(catalog, work, columns, span)
        distances = coarse_energies(work.grid, grids, work.options, ranged=ALGORITHMS[work.algorithm].ranged)
    present = np.flatnonzero(columns.identity[span])
    chosen = present
    if len(present) > work.keep:
        kept = distances[present]
        chosen = present[kept <= np.partition(kept, work.keep - 1)[work.keep - 1]]
    found = (values[chosen].tolist() for values in (distances, columns.serial[span], columns.identity[span]))
    hits = sorted(map(Hit, *found))[: work.keep]
    return Harvest.model_construct(hits=hits, faces=len(present), worker=_worker())


def _warp(catalog: Catalog, work: Work, columns: Columns, found: NDArray[np.intp], bound: Bound) -> Harvest:
    algorithm, options, hits = ALGORITHMS[work.algorithm], work.options, list[Hit]()
    probe, best, pruned, lowest = work.grid, dict[int, float](), 0, math.inf
    for row, grid in _grids(catalog, work, columns, found):
        identity, lowest = int(columns.identity[row]), min(lowest, bound.value())
        ceiling = min(lowest, best.get(identity, math.inf)) * (1 + work.margin)
        outcome = compare(algorithm, face_pair(probe, pool(grid, options.grid), options), options, ceiling)
        if outcome is None:
            pruned += 1
        elif outcome.energy <= ceiling:
            hits.append(Hit(outcome.energy, int(columns.serial[row]), identity))
            best[identity] = min(outcome.energy, best.get(identity, math.inf))
            bound.offer(hits[-1])
    return Harvest(hits=hits, faces=len(found), pruned=pruned, bound=lowest, worker=_worker())


def _grids(
    catalog: Catalog, work: Work, columns: Columns, found: NDArray[np.intp]
) -> Iterator[tuple[int, Grid]]:
    """Yield each row that still exists with its descriptors, which are valid until the next."""
    cache, features = catalog.caches.of(work.gallery), work.options.features
    # Every search reads all faces, which would flush a cache of recent ones; so the first ones stay.
    room = catalog.settings.descriptor_cache_mb * limits.MB // GRID_BYTES if features == "sift" else 0
    serials, crops = columns.serial[found].tolist(), None
    buffer = np.empty(GRID_SHAPE, np.uint8)
    for row, serial in zip(found.tolist(), serials, strict=True):
        grid = buffer
        if row >= room or not cache.load_grid(serial, buffer):
            if crops is None:
                with catalog.database.read() as connection:
                    crops = reading.by_serial(connection, work.gallery, serials, "crop")
            if serial not in crops:
                continue
            grid = describe(read_crop(crops[serial].crop), features)
            if row < room:
                cache.keep_grid(serial, grid)
        yield row, grid


def _coarse_grids(catalog: Catalog, work: Work, columns: Columns, span: slice) -> NDArray[np.uint8]:
    if work.options.features == "sift":
        return columns.coarse[span]
    grids = np.zeros_like(columns.coarse[span])
    for row, grid in _grids(catalog, work, columns, np.arange(span.start, span.stop)):
        grids[row - span.start] = pool(grid, COARSE_SHAPE[0])
    return grids


def _worker() -> str:
    return f"{socket.gethostname()}/{os.getpid()}/{threading.get_ident()}"
