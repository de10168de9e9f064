"""What looks wrong among labelled signatures: one person under two names, or a face under the wrong one."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Strictness, judge
from warpcore.search.neighbours import Neighbours
from warpcore.search.ranking import Numbers
from warpcore.stopping import checkpoint

# These two were chosen with errors planted among 1,050 of LFW's training people.
_RATE = 0.01  # the chance that a face matches any stranger
_LEAD = 2.5  # in similarity: by so much a mislabelled face is more like the other identity than its own
_SAMPLE = 64  # of an identity's faces


class Finding(NamedTuple):
    """A face, and the face of another identity that it matches, by their places."""

    face: int
    other: int
    score: float


class Findings(NamedTuple):
    """Both lists have the highest score first."""

    duplicates: list[Finding]
    mislabelled: list[Finding]


def examine(
    recogniser: Recogniser, signatures: Signatures, owners: Numbers, neighbours: Neighbours
) -> Findings:
    """Identify each face among the other identities, and explain the matches."""
    order = np.argsort(owners, kind="stable")
    in_order = owners[order]

    @functools.cache
    def sample(owner: int) -> Numbers:
        own = order[slice(*np.searchsorted(in_order, [owner, owner + 1]))]
        return own[:: -(-len(own) // _SAMPLE)]

    def likeness(face: int, to: int) -> float | None:
        """How alike a face is on average to the other faces of face `to`'s identity."""
        others = (faces := sample(owners[to]))[faces != face]
        return (
            float(recogniser.similarities(signatures[face], signatures[others]).mean())
            if len(others)
            else None
        )

    def is_stray(match: Finding) -> bool:
        own = likeness(match.face, match.face)
        return own is not None and (likeness(match.face, match.other) or 0) > own + _LEAD

    matches = sorted(_matches(recogniser, signatures, owners, neighbours), key=lambda match: -match.score)
    mislabelled = [match for match in matches if is_stray(match)]
    strays, duplicates = {match.face for match in mislabelled}, dict[frozenset[int], Finding]()
    for match in matches:
        if match.face not in strays and match.other not in strays:
            duplicates.setdefault(frozenset((owners[match.face], owners[match.other])), match)
    return Findings(list(duplicates.values()), mislabelled)


def _matches(
    recogniser: Recogniser, signatures: Signatures, owners: Numbers, neighbours: Neighbours
) -> Iterator[Finding]:
    method, count = BySignature(recogniser), len(signatures)
    foreign = (owners[neighbours.places] != owners[:, None]) & np.isfinite(neighbours.similarities)
    # No threshold is below this level, so the other faces need no judging.
    likely = foreign & (neighbours.similarities >= scores.level(_RATE, count))
    for face in np.flatnonzero(likely.any(axis=1)).tolist():
        checkpoint()
        probe, others = signatures[face], neighbours.places[face, foreign[face]].astype(np.int64)
        hits = method.nearest(probe, signatures[others], others, owners[others], 1)
        verdict = judge(
            method, probe, hits, [signatures[hit.serial] for hit in hits], count, Strictness(_RATE)
        )
        if verdict.decision == "match" or verdict.reason:  # a tie means a third name for the same person
            yield Finding(face, hits[0].serial, verdict.scores[0])
