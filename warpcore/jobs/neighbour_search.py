"""Having the neighbours of many signatures found, in shards."""

from collections.abc import Callable

from warpcore import limits
from warpcore.jobs.spreading import Crew
from warpcore.recognisers.protocol import Signatures
from warpcore.search.neighbours import Neighbours, NeighbourWork, Rows
from warpcore.store.gallery_row import GalleryRow

_SHARD = 2048  # signatures; about a second's work among 100,000
_POSTED_BYTES = 32 * limits.MB  # more signatures than this are not copied into Redis


def find_neighbours(
    crew: Crew,
    gallery: GalleryRow,
    signatures: Signatures,
    progress: Callable[[int], object] = lambda _: None,
) -> Neighbours:
    """Return each signature's neighbours. `progress` is told how many signatures are done."""
    if signatures.nbytes > _POSTED_BYTES:
        crew = Crew.of(crew.catalog, None, crew.control)
    work = NeighbourWork(database=crew.catalog.database.id, gallery=gallery, signatures=signatures.tobytes())
    shards = [Rows(at, min(at + _SHARD, len(signatures))) for at in range(0, len(signatures), _SHARD)]
    parts = []
    for part, shard in zip(crew.in_order(work, shards), shards, strict=True):
        parts.append(part)
        progress(shard.stop)
    return Neighbours.join(parts)
