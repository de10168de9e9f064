"""`cascade`: comparing the signatures that a recogniser makes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from warpcore.errors import InputError
from warpcore.execution.work import Context, Lane, Work
from warpcore.imaging.face import Face
from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.search.method import Found
from warpcore.search.ranking import Hit, Numbers, best_identities, nearest_identities
from warpcore.search.shards import Scanner, ShardResult, Span

if TYPE_CHECKING:
    from warpcore.caches.columns import Columns

# Faces in a shard: the fewest worth a hand-over, and the most that take about a tenth of a second.
_SHARD_SIZES = 50_000, 2_000_000
# Faces in a scan's first and longest stretch. Each costs some 0.2 ms, and ends with a better bound.
_FIRST_STRETCH, _LONGEST_STRETCH, _GROWTH = 1024, 1 << 19, 32
_TIE = 0.3  # a lead in similarity; saving a photo again as JPEG changes its similarities by about 0.1


class SignatureWork(Work):
    """Find the `keep` identities nearest to a signature."""

    task = "signature"

    probe: bytes
    keep: int

    def lane(self) -> Lane:
        return "brief"

    def run(self, context: Context, shard: Span) -> ShardResult:
        columns, recogniser = (
            context.catalog.columns(self.gallery),
            context.catalog.recipe(self.gallery).recogniser,
        )
        faces = columns.part(columns.between(*shard))
        hits = scan(recogniser, np.frombuffer(self.probe, np.int8), faces, self.keep)
        return ShardResult.model_construct(hits=hits, faces=len(faces.serial))


@dataclass(frozen=True)
class BySignature:
    """The `Method` of a recogniser. A distance is a closeness with its sign turned."""

    recogniser: Recogniser
    column: str = "signature"

    def refusal(self, face: Face) -> InputError | None:
        return self.recogniser.refusal(face)

    def templates(self, faces: Sequence[Face]) -> list[Signatures]:
        return list(self.recogniser.signatures(faces)) if faces else []

    def from_stored(self, value: bytes) -> Signatures:
        return np.frombuffer(value, np.int8)

    def nearest(
        self, probe: Signatures, references: Any, serials: Numbers, identities: Numbers, k: int
    ) -> list[Hit]:
        return _nearest(self.recogniser, probe, np.asarray(references), serials, identities, _enough(k))

    def search(self, scanner: Scanner, probe: Signatures, k: int) -> Found:
        work = SignatureWork(gallery=scanner.gallery, probe=probe.tobytes(), keep=_enough(k))
        results = scanner.run(work, scanner.spans(*_SHARD_SIZES), counted=True)
        return Found(best_identities((hit for result in results for hit in result.hits), work.keep))

    def scores(self, probe: Signatures, hits: Sequence[Hit], references: Sequence[Signatures]) -> list[float]:
        return list(itertools.accumulate(map(scores.score, self._similarities(probe, references)), min))

    def energy(self, distance: float) -> None:
        return None

    def threshold(
        self, probe: Signatures, references: Sequence[Signatures], rate: float, faces: int
    ) -> float:
        runners_up = sorted(self._similarities(probe, references[: 1 + scores.RUNNERS_UP])[1:], reverse=True)
        crowding = scores.crowding(runners_up, max(faces, len(references)))
        # Every face counts as an independent try, which overstates several photos of one person.
        return scores.score(min(scores.level(rate, faces) + crowding, scores.IDENTICAL))

    def tied(self, first: Hit, second: Hit) -> bool:
        return second.distance - first.distance < _TIE

    def _similarities(self, probe: Signatures, references: Sequence[Signatures]) -> list[float]:
        return [float(value) for value in self.recogniser.similarities(probe, np.array(references))]


def scan(recogniser: Recogniser, probe: Signatures, faces: "Columns", k: int) -> list[Hit]:
    """Return the k nearest identities, comparing only the faces that can pass the best so far."""
    best, start, size = list[Hit](), 0, _FIRST_STRETCH
    while len((part := faces.part(slice(start, start + size))).serial):
        rows: slice | NDArray[np.intp] = slice(None)
        if len(best) == k:
            rows = recogniser.shortlist(probe, part.signature, part.sketch, -best[-1].distance)
        hits = _nearest(recogniser, probe, part.signature[rows], part.serial[rows], part.identity[rows], k)
        best = best_identities([*best, *hits], k)
        start, size = start + size, min(size * _GROWTH, _LONGEST_STRETCH)
    return best


def _nearest(
    recogniser: Recogniser, probe: Signatures, faces: Signatures, serials: Numbers, owners: Numbers, k: int
) -> list[Hit]:
    return nearest_identities(-recogniser.closeness(probe, faces), serials, owners, k)


def _enough(k: int) -> int:
    return max(k, 1 + scores.RUNNERS_UP)
