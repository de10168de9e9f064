"""The two ways to compare faces, behind one protocol, and the judging of what either finds."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from warpcore import limits
from warpcore.errors import InputError, too_large
from warpcore.imaging.face import Face
from warpcore.results import Decision, Failure, Verdict
from warpcore.search.ranking import Hit, Numbers
from warpcore.search.shards import Scanner

T = TypeVar("T")

_AMBIGUOUS = Failure(
    code="ambiguous",
    detail="The two best identities match about equally well. They may be one person under two names.",
)


class Found(NamedTuple):
    """What a sharded search found."""

    hits: list[Hit]  # the best face of each of the nearest identities
    warped: int = 0
    relied_on: Sequence[Hit] = ()  # further faces, whose deletion meanwhile would make the ranking wrong


class Method(Protocol[T]):
    """By signature or by energy. `T` is a face's template: what the method compares."""

    @property
    def column(self) -> str:
        """The column of the stored faces that `from_stored` reads."""

    def refusal(self, face: Face) -> InputError | None:
        """Return why the false-match rate cannot be held for a face, if so."""

    def templates(self, faces: Sequence[Face]) -> list[T]:
        """Describe some faces."""

    def from_stored(self, value: bytes) -> T:
        """Return a stored face's template."""

    def nearest(self, probe: T, references: Any, serials: Numbers, identities: Numbers, k: int) -> list[Hit]:
        """Rank templates that are in memory: the k nearest identities, and any more that `judge` needs."""

    def search(self, scanner: Scanner, probe: T, k: int) -> Found:
        """Do the same for a stored gallery, in shards."""

    def scores(self, probe: T, hits: Sequence[Hit], references: Sequence[T]) -> list[float]:
        """Return the score of each hit, given its template. No score is above the one before it."""

    def energy(self, distance: float) -> float | None:
        """Return a hit's warping energy, if it has one."""

    def threshold(self, probe: T, references: Sequence[T], rate: float, faces: int) -> float | None:
        """Return the score that a stranger reaches at a rate among some faces, whose best are given.

        Return None if that is unknown.
        """

    def tied(self, first: Hit, second: Hit) -> bool:
        """Say whether two identities are too close to tell apart."""


class Strictness(NamedTuple):
    """What a match has to pass: a given score, or else the one that holds a false-match rate."""

    false_match_rate: float
    threshold: float | None = None


class Judgement(NamedTuple):
    """The hits' scores, and whether the best hit is a match."""

    scores: list[float]
    decision: Decision
    threshold: float | None
    reason: Failure | None = None  # why a score that passes the threshold is no match


def judge(
    method: Method[T],
    probe: T,
    hits: Sequence[Hit],
    references: Sequence[T],
    faces: int,
    strictness: Strictness,
) -> Judgement:
    """Decide on a probe's hits among some faces. `references` are their templates."""
    scores, threshold = method.scores(probe, hits, references), strictness.threshold
    if threshold is None:
        threshold = method.threshold(probe, references, strictness.false_match_rate, faces)
    if threshold is None:
        return Judgement(scores, "uncalibrated", None)
    if scores[0] < threshold:
        return Judgement(scores, "no_match", threshold)
    if len(hits) > 1 and method.tied(hits[0], hits[1]):
        return Judgement(scores, "no_match", threshold, _AMBIGUOUS)
    return Judgement(scores, "match", threshold)


def identify_among(
    method: Method[T], probe: T, references: Any, identities: Numbers, strictness: Strictness
) -> tuple[Hit, Judgement]:
    """Identify among templates in memory. The hit's serial is its place in `references`."""
    hits = method.nearest(probe, references, np.arange(len(references)), identities, 1)
    return hits[0], judge(
        method, probe, hits, [references[hit.serial] for hit in hits], len(references), strictness
    )


def verify_against(method: Method[T], probe: T, references: Sequence[T], strictness: Strictness) -> Verdict:
    """Judge a probe against the best of one person's faces."""
    owner = np.ones(len(references), np.int64)
    hit, (scores, decision, threshold, _) = identify_among(method, probe, references, owner, strictness)
    return Verdict(
        same=None if decision == "uncalibrated" else decision == "match",
        decision=decision,
        score=scores[0],
        energy=method.energy(hit.distance),
        threshold=threshold,
    )


def usable(method: Method[Any], face: Face) -> Face:
    """Return a face, or raise the method's refusal of it."""
    if refusal := method.refusal(face):
        raise refusal
    return face


def without_refused(method: Method[Any], faces: list[Face]) -> list[Face]:
    """Leave out the faces that a method refuses. If that is all of them, raise its refusal of the first."""
    if len(faces) > limits.REQUEST_FACES:  # here, so that a photo fares alike by itself and in a folder
        raise too_large("The number of faces", f"{limits.REQUEST_FACES:,}")
    return [face for face in faces if not method.refusal(face)] or [usable(method, faces[0])]
