"""Each signature's nearest neighbours among many, for grouping and review.

One matrix product gives all cosines, a tile at a time. Of each run of `_RUN` signatures only the highest
is kept, which costs far less than sorting. A signature's best runs hold its nearest neighbours by
cosine, and the recogniser's calibrated similarities then rank the members of those runs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore import limits
from warpcore.alignment.blas import single_threaded
from warpcore.caches.columns import locate
from warpcore.execution.executor import Executor
from warpcore.execution.work import Context, Message, Work
from warpcore.kernels.floats import Floats
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.recognisers.signature import EXTRA_BYTES
from warpcore.stopping import checkpoint
from warpcore.store.gallery_row import GalleryRow

_SHARD = 2048  # signatures; about a second's work among 100,000
_POSTED_BYTES = 32 * limits.MB  # more signatures than this are not copied into Redis
_NEAREST = 16
_RUN = 32
_TILE = 32 * _RUN  # references in one product
_BLOCK = 512  # probes in one product; a tile of cosines then takes 2 MB, and stays in the processor's cache

WIDTH = 2 * _NEAREST
"""A signature's neighbours are its nearest ones, then the best of each of its best runs.

Those reach beyond a burst of nearly equal photos, which would otherwise have only each other.
"""


class Rows(NamedTuple):
    """A shard of the signatures."""

    start: int
    stop: int


class NeighbourRows(Message):
    """A shard's part of the arrays of `Neighbours`."""

    places: bytes
    similarities: bytes


class Neighbours(NamedTuple):
    """Arrays of shape [signature, WIDTH]. A neighbour may repeat; a gap has the similarity -inf."""

    places: NDArray[np.int32]
    similarities: Floats


class NeighbourWork(Work):
    """Find the neighbours of some signatures among all."""

    task = "neighbours"

    signatures: bytes = b""
    serials: bytes = b""  # in their place for enrolled faces, which each host reads from its own cache

    def run(self, context: Context, shard: Rows) -> NeighbourRows:
        recogniser = context.catalog.recipe(self.gallery).recogniser
        if not self.serials:
            signatures = np.frombuffer(self.signatures, np.int8).reshape(-1, recogniser.signature_size)
            places, similarities = nearest(recogniser, signatures, shard)
        else:
            serials, columns = np.frombuffer(self.serials, np.int64), context.catalog.columns(self.gallery)
            present = np.isin(serials, columns.serial[rows := locate(columns, serials)], assume_unique=True)
            signatures = np.zeros((len(serials), recogniser.signature_size), np.int8)
            signatures[present] = columns.signature[rows]
            places, similarities = nearest(recogniser, signatures, shard)
            similarities[~(present[places] & present[slice(*shard), None])] = -np.inf  # erased meanwhile
        return NeighbourRows(places=places.tobytes(), similarities=similarities.tobytes())


def find_neighbours(
    executor: Executor, gallery: GalleryRow, signatures: Signatures, serials: Sequence[int] = ()
) -> Neighbours:
    """Return each signature's neighbours. Those of enrolled faces come with their serials, in order."""
    if serials:
        work = NeighbourWork(gallery=gallery, serials=np.array(serials, np.int64).tobytes())
    else:
        work = NeighbourWork(gallery=gallery, signatures=signatures.tobytes())
    executor, parts = executor.here() if len(work.signatures) > _POSTED_BYTES else executor, []
    shards = [Rows(at, min(at + _SHARD, len(signatures))) for at in range(0, len(signatures), _SHARD)]
    for part, shard in zip(executor.run(work, shards), shards, strict=True):
        parts.append(part)
        executor.control.report(executor.control.done + shard.stop - shard.start)
    places = np.frombuffer(b"".join(part.places for part in parts), np.int32)
    similarities = np.frombuffer(b"".join(part.similarities for part in parts), np.float32)
    return Neighbours(places.reshape(-1, WIDTH), similarities.reshape(-1, WIDTH))


@single_threaded()
def nearest(recogniser: Recogniser, signatures: Signatures, rows: Rows) -> Neighbours:
    """Return the neighbours of some rows among all the signatures."""
    count, size = signatures.shape
    runs = np.zeros((-(-count // _RUN), _RUN, size), np.int8)
    runs.reshape(-1, size)[:count] = signatures
    found = []
    for start in range(rows.start, rows.stop, _BLOCK):
        own = np.arange(start, min(start + _BLOCK, rows.stop))
        chosen = _best_runs(signatures[own], runs)
        finalists = chosen[..., None] * _RUN + np.arange(_RUN)
        similarities = np.array(
            [
                recogniser.similarities(signatures[row], runs[best].reshape(-1, size))
                for row, best in zip(own, chosen, strict=True)
            ],
            np.float32,
        ).reshape(finalists.shape)
        similarities[(finalists >= count) | (finalists == own[:, None, None])] = -np.inf
        found.append(_best(finalists.clip(max=count - 1), similarities))
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))


def _best_runs(probes: Signatures, runs: Signatures) -> NDArray[np.intp]:
    """Return, for each probe, the runs with its highest cosines."""
    if len(runs) <= _NEAREST:
        return np.tile(np.arange(len(runs)), (len(probes), 1))
    # The byte after a vector is its commonness, which counts against it in units of the vectors' length.
    length = runs.shape[2] - EXTRA_BYTES
    vectors = probes[:, : length + 1].astype(np.float32)
    vectors[:, length] = -np.rint(np.linalg.norm(vectors[:, :length], axis=1))
    highest, cosines = (
        np.empty((len(runs), len(probes)), np.float32),
        np.empty((_TILE, len(probes)), np.float32),
    )
    for at in range(0, len(runs), _TILE // _RUN):
        checkpoint()
        tile = runs[at : at + _TILE // _RUN, :, : length + 1].astype(np.float32)
        product = np.matmul(tile.reshape(-1, length + 1), vectors.T, out=cosines[: len(tile) * _RUN])
        product.reshape(len(tile), _RUN, -1).max(axis=1, out=highest[at : at + len(tile)])
    return np.argpartition(np.ascontiguousarray(highest.T), -_NEAREST, axis=1)[:, -_NEAREST:]


def _best(finalists: NDArray[np.intp], similarities: Floats) -> Neighbours:
    """Choose each probe's neighbours from arrays of shape [probe, run, member]."""
    probes, runs, _ = finalists.shape
    flat = similarities.reshape(probes, -1)
    of_runs = similarities.argmax(axis=2) + np.arange(runs) * _RUN
    columns = np.hstack([np.argpartition(flat, -_NEAREST, axis=1)[:, -_NEAREST:], of_runs])
    columns = np.pad(columns, ((0, 0), (0, _NEAREST - runs)), "edge")
    places = np.take_along_axis(finalists.reshape(probes, -1), columns, 1).astype(np.int32)
    return Neighbours(places, np.take_along_axis(flat, columns, 1))
