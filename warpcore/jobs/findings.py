"""What looks wrong among labelled signatures: one person under two names, or a face under the wrong one."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpcore.kernels.floats import Floats
from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Strictness, judge
from warpcore.search.neighbours import Neighbours, Rows, nearest
from warpcore.search.ranking import Numbers
from warpcore.stopping import checkpoint

# The rate and the shares were chosen with errors planted among LFW's training people.
_RATE = 0.01  # the chance that a face matches any stranger
_SAMPLE = 64  # of an identity's faces
_MOST = 0.75  # two identities are one person if more than this share of each one's faces shows that person
_OTHERS = 3  # identities that one face may match: the best one may hold just another misfiled photo
_CROWD, _THINNED = 16, 8  # an identity with more faces fills its own neighbours, so some are searched again
_OWN_BAR = 1.5, 3.1  # the range of the similarity above which two faces are taken for one person


class Finding(NamedTuple):
    """A face, and the face of another identity that it matches, by their places."""

    face: int
    other: int
    score: float


class Findings(NamedTuple):
    """Both lists have the highest score first."""

    duplicates: list[Finding]
    mislabelled: list[Finding]


class _Identities:
    """Each identity's faces, and how many of them show a given person."""

    def __init__(self, recogniser: Recogniser, signatures: Signatures, owners: Numbers) -> None:
        self._recogniser, self._signatures, self._owners = recogniser, signatures, owners
        order = np.argsort(owners, kind="stable")
        names, starts = np.unique(owners[order], return_index=True)
        self.faces = dict(zip(names.tolist(), np.split(order, starts[1:]), strict=True))

    @functools.cached_property
    def _bar(self) -> float:
        """Halfway between strangers, at 0, and the photos of one person in this gallery."""
        several = [own for own in self.faces.values() if len(own) > 1][:500]
        usual = np.median([self._similarities(own[0], own[-1:]) for own in several])
        return float(np.clip(usual / 2, *_OWN_BAR))

    def share(self, of: int, like: int) -> float:
        """Return the share of the faces of face `of`'s identity that show the person in face `like`.

        Each face counts once, so that a copy of a photo outweighs no other.
        """
        own = _some(self.faces[self._owners[of]], _SAMPLE)
        if not len(rest := own[own != of]):
            return 1
        return float(1 + (self._similarities(like, rest) >= self._bar).sum()) / (1 + len(rest))

    def _similarities(self, face: int, others: Numbers) -> Floats:
        return self._recogniser.similarities(self._signatures[face], self._signatures[others])


def examine(
    recogniser: Recogniser, signatures: Signatures, owners: Numbers, neighbours: Neighbours
) -> Findings:
    """Identify each face among the other identities, and explain the matches.

    A merge is offered only if both identities as a whole show the matching person. Otherwise that person's
    faces belong to the identity in which they have the larger share.
    """
    identities = _Identities(recogniser, signatures, owners)
    searches = [(np.arange(len(owners)), neighbours), *_without_crowds(recogniser, signatures, identities)]
    matches = [match for search in searches for match in _matches(recogniser, signatures, owners, *search)]
    duplicates, mislabelled = dict[frozenset[int], Finding](), dict[int, Finding]()
    for match in sorted(matches, key=lambda match: -match.score):
        checkpoint()
        here, there = identities.share(match.face, match.face), identities.share(match.other, match.face)
        if min(there, identities.share(match.face, match.other)) > _MOST:
            duplicates.setdefault(frozenset((owners[match.face], owners[match.other])), match)
        elif here <= _MOST and here < there >= 0.5:
            mislabelled.setdefault(match.face, match)
    return Findings(list(duplicates.values()), list(mislabelled.values()))


def _some(faces: Numbers, most: int) -> Numbers:
    return faces[:: math.ceil(len(faces) / most)]


def _without_crowds(
    recogniser: Recogniser, signatures: Signatures, identities: _Identities
) -> Iterator[tuple[Numbers, Neighbours]]:
    """Yield a few faces of each large identity, and their neighbours once its other faces are left out."""
    if large := [_some(own, _THINNED) for own in identities.faces.values() if len(own) > _CROWD]:
        kept = np.concatenate([*large, *(own for own in identities.faces.values() if len(own) <= _CROWD)])
        places, similarities = nearest(recogniser, signatures[kept], Rows(0, count := sum(map(len, large))))
        yield kept[:count], Neighbours(kept[places].astype(np.int32), similarities)


def _matches(
    recogniser: Recogniser, signatures: Signatures, owners: Numbers, faces: Numbers, neighbours: Neighbours
) -> Iterator[Finding]:
    method, count = BySignature(recogniser), len(signatures)
    foreign = (owners[neighbours.places] != owners[faces, None]) & np.isfinite(neighbours.similarities)
    # No threshold is below this level, so the other faces need no judging.
    likely = foreign & (neighbours.similarities >= scores.level(_RATE, count))
    for row in np.flatnonzero(likely.any(axis=1)).tolist():
        checkpoint()
        probe, others = signatures[faces[row]], neighbours.places[row, foreign[row]].astype(np.int64)
        hits = method.nearest(probe, signatures[others], others, owners[others], _OTHERS)
        verdict = judge(
            method, probe, hits, [signatures[hit.serial] for hit in hits], count, Strictness(_RATE)
        )
        for hit, score in zip(hits[:_OTHERS], verdict.scores, strict=False):
            if verdict.threshold is not None and score >= verdict.threshold:
                yield Finding(int(faces[row]), hit.serial, score)
