"""Scanning one shard of a gallery: the functions behind the rows of `tasks.TASKS`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore import limits
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.kernels.distances import Grid
from warpcore.search.by_energy import ByEnergy
from warpcore.search.by_signature import BySignature
from warpcore.search.ranking import Bound, Reference, nearest_faces
from warpcore.search.work import CoarseWork, GridWork, ShardResult, SignatureWork, Span, WarpWork
from warpcore.stopping import checkpoint
from warpcore.store import reading
from warpcore.store.cache import GRID_BYTES, GRID_SHAPE
from warpcore.store.catalog import Catalog
from warpcore.store.columns import Columns, locate
from warpcore.store.derived import read_crop
from warpcore.store.gallery_row import GalleryRow
from warpcore.warping.coarse import coarse_energies
from warpcore.warping.table import ALGORITHMS


class Context(NamedTuple):
    """What a runner lends to a task."""

    catalog: Catalog
    bound: Callable[[int], Bound]  # gives the k-th best identity's energy, shared by all shards of the work

    def columns(self, gallery: GalleryRow) -> Columns:
        """Return this host's copy of a gallery's faces."""
        return self.catalog.caches.of(gallery).columns(gallery)


def scan_signatures(context: Context, work: SignatureWork, shard: Span) -> ShardResult:
    """Return the best face of each of the nearest identities."""
    columns = context.columns(work.gallery)
    faces = columns.part(columns.between(*shard))
    method = BySignature(context.catalog.recipe(work.gallery).recogniser)
    hits = method.scan(method.from_stored(work.probe), faces, work.keep)
    return ShardResult.model_construct(hits=hits, faces=len(faces.serial))


def scan_coarse_grids(context: Context, work: CoarseWork, shard: Span) -> ShardResult:
    """Return the faces with the lowest estimated energies."""
    cache = context.catalog.caches.of(work.gallery)
    faces, grids = cache.coarse_grids(work.gallery, shard.first, shard.last, work.options.features)
    energies = coarse_energies(work.grid, grids, work.options, ranged=ALGORITHMS[work.algorithm].ranged)
    hits = nearest_faces(energies, faces.serial, faces.identity, work.keep)
    return ShardResult.model_construct(hits=hits, faces=int(np.count_nonzero(faces.identity)))


def warp_faces(context: Context, work: WarpWork, shard: list[int]) -> ShardResult:
    """Warp the faces with these serials, the most promising first, and return those that may rank."""
    columns = context.columns(work.gallery)
    references = (
        Reference(int(columns.serial[row]), int(columns.identity[row]), pool(grid, work.options.grid))
        for row, grid in _grids(context, work, columns, locate(columns, np.array(shard)))
    )
    method = ByEnergy(ALGORITHMS[work.algorithm], work.options)
    return method.warp_all(work.grid, references, context.bound(work.keep), work.margin)


def _grids(
    context: Context, work: GridWork, columns: Columns, rows: NDArray[np.intp]
) -> Iterator[tuple[int, Grid]]:
    """Yield each row that still exists with its descriptors, which are valid until the next."""
    catalog, features = context.catalog, work.options.features
    cache = catalog.caches.of(work.gallery)
    # Every search reads all faces, which would flush a cache of recent ones; so the first ones stay.
    room = catalog.settings.descriptor_cache_mb * limits.MB // GRID_BYTES if features == "sift" else 0
    serials, crops = columns.serial[rows].tolist(), None
    buffer = np.empty(GRID_SHAPE, np.uint8)
    for row, serial in zip(rows.tolist(), serials, strict=True):
        checkpoint()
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
