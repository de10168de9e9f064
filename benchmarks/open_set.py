"""How often a method's thresholds admit strangers, and how often they admit the right person."""

from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from warpcore.search.method import Method, Strictness, identify_among, verify_against

_RESAMPLES = 400
_CONFIDENCE = 0.95


class Seen(NamedTuple):
    """One photo."""

    person: int  # counted from 0
    template: Any  # None if no face was found


class Trial(NamedTuple):
    """One decision."""

    person: int  # in the probe
    candidate: int  # the person whom the probe was judged against
    matched: bool


class Estimate(NamedTuple):
    """A rate and its 95% confidence interval."""

    rate: float
    low: float
    high: float
    trials: int


class Galleries(NamedTuple):
    """How random galleries are drawn."""

    people: int  # in each
    draws: int
    faces: int = 1  # of each person
    probes: int = 100  # for each gallery: at most this many strangers, and as many returning people


def estimate(trials: Sequence[Trial]) -> Estimate:
    """Return the share of trials that matched.

    Trials share people, and one pair of look-alikes can supply most false matches, so the bootstrap
    resamples people on both sides. Wilson's interval widens it where there are too few matches to resample.
    """
    if not trials:
        return Estimate(float("nan"), 0, 1, 0)
    kinds, counts = np.unique(np.array(trials, np.intp), axis=0, return_counts=True)
    person, candidate, matched = kinds.T
    random, rates = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        drawn = random.exponential(size=kinds.max() + 1)
        weights = counts * drawn[person] * np.where(candidate == person, 1, drawn[candidate])
        rates.append(weights @ matched / weights.sum())
    low, high = np.quantile(rates, [0.5 - _CONFIDENCE / 2, 0.5 + _CONFIDENCE / 2]).tolist()
    rate, slack = float(counts @ matched / len(trials)), NormalDist().inv_cdf(0.5 + _CONFIDENCE / 2) ** 2
    slack /= len(trials)
    centre, reach = rate + slack / 2, (slack * (rate * (1 - rate) + slack / 4)) ** 0.5
    wilson = (centre - reach) / (1 + slack), (centre + reach) / (1 + slack)
    return Estimate(rate, max(min(low, wilson[0]), 0), min(max(high, wilson[1]), 1), len(trials))


def verify(method: Method[Any], pairs: Iterable[tuple[Seen, Seen]], rate: float) -> Estimate:
    """Return the share of pairs that verify calls the same. A pair that lacks a face is refused."""
    trials = []
    for (person, probe), (candidate, reference) in pairs:
        matched = probe is not None and reference is not None
        matched = matched and bool(verify_against(method, probe, [reference], Strictness(rate)).same)
        trials.append(Trial(person, candidate, matched))
    return estimate(trials)


def stranger_pairs(photos: Sequence[Seen], count: int) -> list[tuple[Seen, Seen]]:
    """Return up to `count` random pairs of different people's faces."""
    found = [photo for photo in photos if photo.template is not None]
    people = np.array([photo.person for photo in found])
    pairs = np.random.default_rng(0).permutation(np.argwhere(people[:, None] < people))[:count]
    return [(found[probe], found[reference]) for probe, reference in pairs]


def identify(
    method: Method[Any], photos: Sequence[Seen], galleries: Galleries, rate: float
) -> tuple[Estimate, Estimate]:
    """Return how often a stranger matches anyone, and how often a returning person is rightly matched.

    A returning person without a found face is a miss; a stranger without one is no trial.
    """
    random = np.random.default_rng(0)
    strangers: list[Trial] = []
    returning: list[Trial] = []
    people = sorted({photo.person for photo in photos if photo.template is not None})
    for _ in range(galleries.draws):
        members = random.choice(people, galleries.people, replace=False).tolist()
        enrolled: dict[int, list[Any]] = {person: [] for person in members}
        inside, outside = [], []
        for index in random.permutation(len(photos)):
            person, template = photo = photos[index]
            if person not in enrolled:
                outside += [photo] if template is not None else []
            elif template is not None and len(enrolled[person]) < galleries.faces:
                enrolled[person].append(template)
            else:
                inside.append(photo)
        search = searcher(
            method, [Seen(person, face) for person, own in enrolled.items() for face in own], rate
        )
        strangers += map(search, outside[: galleries.probes])
        returning += [
            Trial(person, person, matched and candidate == person)
            for person, candidate, matched in map(search, inside[: galleries.probes])
        ]
    return estimate(strangers), estimate(returning)


def searcher(method: Method[Any], enrolled: Sequence[Seen], rate: float) -> Callable[[Seen], Trial]:
    """Return identify, on a gallery in memory."""
    owners, faces = (
        np.array([face.person for face in enrolled]),
        np.array([face.template for face in enrolled]),
    )

    def search(photo: Seen) -> Trial:
        if photo.template is None:
            return Trial(photo.person, photo.person, False)
        hit, judgement = identify_among(method, photo.template, faces, owners + 1, Strictness(rate))
        return Trial(photo.person, hit.identity - 1, judgement.decision == "match")

    return search
