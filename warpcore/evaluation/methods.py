"""The two kinds of recogniser, behind the three operations that the protocols need."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from warpcore import cascade
from warpcore.algorithms.compare import face_grid, least_energy
from warpcore.algorithms.options import Options
from warpcore.algorithms.table import Algorithm
from warpcore.imaging.face import Face
from warpcore.kernels.distances import Grid
from warpcore.recognition.calibration import energy_score

T = TypeVar("T")

Ranker: TypeAlias = Callable[[T, str], int | None]
"""From a probe and its identity to that identity's rank, or None beyond the depth. Ties count against it."""


class Method(Protocol[T]):
    """A way to compare faces."""

    def prepare(self, face: Face) -> T:
        """Return what is compared."""

    def score(self, probe: T, reference: T) -> float:
        """Return the score that verify gives."""

    def ranker(self, gallery: Sequence[tuple[str, T]], depth: int) -> Ranker[T]:
        """Enroll (identity, face) pairs."""


@dataclass(frozen=True)
class Warping:
    """One of the papers' algorithms."""

    algorithm: Algorithm
    options: Options

    def prepare(self, face: Face) -> Grid:
        return face_grid(face.crop, self.options)

    def score(self, probe: Grid, reference: Grid) -> float:
        return energy_score(least_energy(self.algorithm, probe, [reference], self.options))

    def ranker(self, gallery: Sequence[tuple[str, Grid]], depth: int) -> Ranker[Grid]:
        people = defaultdict(list)
        for identity, grid in gallery:
            people[identity].append(grid)

        def rank(probe: Grid, identity: str) -> int | None:
            # The true identity's energy is the tightest bound that leaves its rank exact.
            own, place = least_energy(self.algorithm, probe, people[identity], self.options), 1
            for other, grids in people.items():
                place += (
                    other != identity and least_energy(self.algorithm, probe, grids, self.options, own) <= own
                )
                if place > depth:
                    return None
            return place

        return rank


@dataclass(frozen=True)
class Cascade:
    """The signature scan and the pairwise warp of its shortlist."""

    model: cascade.Model

    def prepare(self, face: Face) -> cascade.Template:
        return cascade.template(self.model, face)

    def score(self, probe: cascade.Template, reference: cascade.Template) -> float:
        return cascade.compare(self.model, probe, [reference], None)[0].score

    def ranker(self, gallery: Sequence[tuple[str, cascade.Template]], depth: int) -> Ranker[cascade.Template]:
        signatures = np.array([template.signature for _, template in gallery])
        firsts: dict[str, cascade.Template] = {}
        for identity, template in gallery:
            firsts.setdefault(identity, template)
        crowd = cascade.Crowd(len(firsts), len(gallery), list(firsts.values())[: cascade.CROWD_SAMPLE])

        def rank(probe: cascade.Template, identity: str) -> int | None:
            shortlist: dict[str, cascade.Template] = {}
            for index in np.argsort(-cascade.similarities(probe.signature, signatures), kind="stable"):
                if len(shortlist) == max(cascade.SHORTLIST, depth):
                    break
                shortlist.setdefault(*gallery[index])
            if identity not in shortlist:
                return None
            matches = cascade.compare(self.model, probe, list(shortlist.values()), crowd)
            own = matches[list(shortlist).index(identity)].score
            place = sum(match.score >= own for match in matches)
            return place if place <= depth else None

        return rank
