"""Sets of strangers in each of which the stated rate has to hold. They are formed without labels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.linear import unit
from warpcore.kernels.floats import Floats
from warpcore.recognisers.calibrated import Description
from warpcore.recognisers.calibration import pair_terms
from warpcore.recognisers.cohort import Cohort
from warpcore.recognisers.protocol import Signatures

_MOST_CLUSTERS, _FACES_A_CLUSTER = 96, 40
_FEWEST_IN_A_CLUSTER = 10  # people, so that no centre is anyone's signature
_MOST_PAIRS = 60_000  # in a population
_SLICES = 0.1, 0.01  # the shares of all pairs that are highest in a term


class Photos(NamedTuple):
    """Some faces, and a number for each one's person."""

    signatures: Signatures
    people: NDArray[np.intp]

    def part(self, places: NDArray[np.intp] | NDArray[np.bool_]) -> "Photos":
        """Return some of them."""
        return Photos(self.signatures[places], self.people[places])


class Population(NamedTuple):
    """Pairs of strangers."""

    cosines: Floats
    terms: Floats  # [pair, term]

    @classmethod
    def of(cls, steps: float, photos: Photos, others: Photos | None = None) -> "Population":
        """Pair some photos with each other, or with others. One photo under two names is no pair."""
        if others:
            pairs = np.argwhere(photos.people[:, None] != others.people) + np.array([0, len(photos.people)])
            signatures = np.concatenate([photos.signatures, others.signatures])
        else:
            pairs, signatures = np.argwhere(photos.people[:, None] < photos.people), photos.signatures
        pairs = np.random.default_rng(0).permutation(pairs)[:_MOST_PAIRS]
        distinct = (signatures[pairs[:, 0]] != signatures[pairs[:, 1]]).any(axis=1)
        return cls(*pair_terms(signatures, pairs[distinct], steps))

    @classmethod
    def joined(cls, parts: Sequence["Population"]) -> "Population":
        """Return all pairs of some populations."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def slices(self) -> Iterator["Population"]:
        """Yield the pairs that are highest in each term, where the others would hide an excess."""
        for term in self.terms.T:
            for share in _SLICES:
                highest = np.flatnonzero((term >= np.quantile(term, 1 - share)) & (term > 0))
                highest = highest[:: len(highest) // _MOST_PAIRS + 1]
                yield Population(self.cosines[highest], self.terms[highest])


def clusters(vectors: Floats, count: int) -> NDArray[np.intp]:
    """Return each vector's cluster, by spherical k-means."""
    centres = vectors[np.random.default_rng(0).choice(len(vectors), max(count, 1), replace=False)]
    for _ in range(20):
        nearest = (vectors @ unit(centres).T).argmax(axis=1)
        centres = np.eye(len(centres), dtype=np.float32)[nearest].T @ vectors
    return np.asarray(nearest, np.intp)


def learn_cohort(described: Sequence[Description], people: NDArray[np.intp]) -> Cohort:
    """Summarise some faces."""
    vectors = np.array([face.vector for face in described])
    nearest = clusters(vectors, min(len(vectors) // _FACES_A_CLUSTER, _MOST_CLUSTERS))
    members = [np.flatnonzero(nearest == cluster) for cluster in np.unique(nearest)]
    large = [own for own in members if len(np.unique(people[own])) >= _FEWEST_IN_A_CLUSTER]
    if not large:
        return Cohort.unknown(vectors.shape[1])
    centres, sizes = np.array([vectors[own].mean(axis=0) for own in large]), np.array([*map(len, large)])
    some = np.concatenate([vectors[own[:20]] - centre for own, centre in zip(large, centres, strict=True)])
    deviation = (some @ some.T)[np.triu_indices(len(some), 1)].std() / np.square(some).sum(axis=1).mean()
    length = np.median([face.length for face in described])
    parts = (centres / max(deviation, 0.01)).astype(np.float16), sizes / sizes.sum(), length
    return Cohort(*(np.asarray(part, np.float32) for part in parts))
