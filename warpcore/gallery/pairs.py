"""Finding and comparing faces outside a search. This needs no database."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from warpcore.detection.detect import Detector
from warpcore.imaging.decode import Source
from warpcore.imaging.face import Face
from warpcore.results import Verdict
from warpcore.search.by_signature import BySignature
from warpcore.search.liveness import checked_verdict
from warpcore.search.method import Method, verify_against, without_refused
from warpcore.search.query import Query, VerifyFields, parse_query
from warpcore.search.verify import pair_method, verify_pair

if TYPE_CHECKING:
    from warpcore.explanation import MatchExplanation


class Comparer(NamedTuple):
    """A detector, and a way to compare what it finds."""

    detector: Detector
    method: Method[Any]
    query: Query
    model_dir: Path

    @classmethod
    def of(cls, model_dir: Path, options: dict[str, Any], recogniser: str | None = None) -> "Comparer":
        """Use the best installed models. `options` are those of `warpcore.verify`."""
        query = parse_query(options, VerifyFields)
        return cls(Detector.open(model_dir), pair_method(query, model_dir, recogniser), query, model_dir)

    @property
    def recogniser(self) -> str | None:
        """The recogniser's name, if one is used."""
        return self.method.recogniser.name if isinstance(self.method, BySignature) else None

    def usable(self, faces: list[Face]) -> list[Face]:
        """Leave out the faces that cannot be compared, or raise why none can."""
        return without_refused(self.method, faces)

    def verify(self, faces: tuple[Face, Face], images: Sequence[Source]) -> Verdict:
        """Judge a probe against a reference. `liveness` needs the images that they come from."""
        verdict = verify_pair(faces, self.method, self.query)
        return checked_verdict(verdict, self.query, self.model_dir, images, faces)

    def verify_each(self, probes: Sequence[Face], reference: Face) -> list[Verdict]:
        """Judge several usable probes."""
        stored, *templates = self.method.templates([reference, *probes])
        return [verify_against(self.method, probe, [stored], self.query.strictness) for probe in templates]

    def explain(self, faces: tuple[Face, Face]) -> "MatchExplanation":
        """Verify under `cascade`, and find out what the score rests on."""
        from warpcore.explanation.match import explain_pair  # a verification does not wait for it to load

        return explain_pair(faces, self.method, self.query)
