"""`cascade`: comparing the signatures that a recogniser makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from warpcore.errors import InputError
from warpcore.imaging.face import Face
from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.search.method import Found
from warpcore.search.ranking import Hit, Numbers, best_identities, nearest_identities
from warpcore.search.work import SignatureWork

if TYPE_CHECKING:
    from warpcore.search.attempt import Attempt

# Faces in a shard: the fewest worth a hand-over, and the most that take about a tenth of a second.
_SHARD_SIZES = 20_000, 500_000
_TIE = 0.3  # a lead in similarity; saving a photo again as JPEG changes its similarities by about 0.1


@dataclass(frozen=True)
class BySignature:
    """The `Method` of a recogniser. A distance is a similarity with its sign turned."""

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
        distances = -self.recogniser.similarities(probe, np.asarray(references))
        return nearest_identities(distances, serials, identities, _enough(k))

    def search(self, attempt: "Attempt", probe: Signatures, k: int) -> Found:
        work = attempt.work(SignatureWork, probe=probe.tobytes(), keep=k)
        results = attempt.run(work, attempt.spans(*_SHARD_SIZES), counted=True)
        return Found(best_identities((hit for result in results for hit in result.hits), _enough(k)))

    def score(self, distance: float) -> float:
        return scores.score(-distance)

    def energy(self, distance: float) -> None:
        return None

    def threshold(
        self, probe: Signatures, best: Signatures, hits: Sequence[Hit], rate: float, faces: int
    ) -> float:
        # Every face counts as an independent try, which overstates several photos of one person.
        crowding = scores.crowding([-hit.distance for hit in hits[1:]], max(faces, len(hits)))
        return scores.score(min(scores.level(rate, faces) + crowding, scores.IDENTICAL))

    def tied(self, first: Hit, second: Hit) -> bool:
        return second.distance - first.distance < _TIE


def _enough(k: int) -> int:
    return max(k, 1 + scores.RUNNERS_UP)
