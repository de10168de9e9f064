"""Both errors of verify and identify at their own thresholds, among all photos and for each label."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.detection.detect import Detector
from warpcore.evaluation.experiment import Experiment
from warpcore.evaluation.labels import labelled
from warpcore.evaluation.metrics import Rate
from warpcore.evaluation.reports import Decisions, ErrorRates
from warpcore.evaluation.samples import Sample, load_template
from warpcore.evaluation.stages import Stages
from warpcore.search.method import Method, Strictness, identify_among, verify_against
from warpcore.search.query import IDENTIFY_RATE, VERIFY_RATE

_SIGNATURE_TRIALS, _WARPING_TRIALS = 20_000, 500  # pairs, which take seconds either way
_PAIRS_A_SEARCH = 10


class Photo(NamedTuple):
    """One photo, described."""

    person: str
    template: Any  # None if it has no usable face


@dataclass(frozen=True)
class RateTrial:
    """The photos of an experiment."""

    experiment: Experiment
    samples: list[Sample]
    detect: bool

    @classmethod
    def read(cls, experiment: Experiment) -> "RateTrial":
        """Find the photos and their labels."""
        return cls(experiment, labelled(experiment.data, experiment.labels), experiment.detect is not False)

    def run(self, method: Method[Any], detector: Detector | None, stages: Stages) -> ErrorRates:
        """Describe every photo once, and make the decisions within each group."""
        label, describe = self.experiment.label, partial(load_template, method=method, detector=detector)
        groups: dict[tuple[str, str], list[Photo]] = defaultdict(list)
        for sample, template in zip(
            self.samples, stages.map(f"{label}: faces", describe, self.samples), strict=True
        ):
            for group in (("", ""), *sample.groups):
                groups[group].append(Photo(sample.identity, template))
        trials = self.experiment.trials or (_SIGNATURE_TRIALS if self.experiment.learned else _WARPING_TRIALS)
        decide = partial(decisions, method, trials=trials, rate=self.experiment.rate)
        overall, *others = stages.map(
            f"{label}: decisions", decide, [groups[group] for group in sorted(groups)]
        )
        by_label: dict[str, dict[str, Decisions]] = defaultdict(dict)
        for (column, value), result in zip(sorted(groups)[1:], others, strict=True):
            by_label[column][value] = result
        return ErrorRates(
            self.experiment.rate or VERIFY_RATE,
            self.experiment.rate or IDENTIFY_RATE,
            overall,
            dict(by_label),
        )


def decisions(
    method: Method[Any], photos: Sequence[Photo], trials: int, rate: float | None = None
) -> Decisions:
    """Judge random pairs of some photos, and search for them. A photo without a face counts as a miss."""
    people = np.unique([photo.person for photo in photos], return_inverse=True)[1]
    usable, random = np.array([photo.template is not None for photo in photos]), np.random.default_rng(0)

    def accepted(pairs: NDArray[np.intp]) -> Rate | None:
        strictness = Strictness(rate or VERIFY_RATE)
        return _share(
            [
                usable[a]
                and usable[b]
                and bool(verify_against(method, photos[a].template, [photos[b].template], strictness).same)
                for a, b in pairs
            ]
        )

    found = np.flatnonzero(usable)
    strangers = found[_pairs(len(found), 4 * trials, random)]
    strangers = strangers[people[strangers[:, 0]] != people[strangers[:, 1]]][:trials]
    own = np.split(np.argsort(people, kind="stable"), np.cumsum(np.bincount(people))[:-1])
    mates = np.concatenate([some[_pairs(len(some), trials, random)] for some in own])
    named, misnamed = _searches(
        method, photos, own, trials // _PAIRS_A_SEARCH, Strictness(rate or IDENTIFY_RATE)
    )
    true_accepts = accepted(random.permutation(mates)[:trials])
    return Decisions(
        len(photos), len(own), int((~usable).sum()), true_accepts, accepted(strangers), named, misnamed
    )


def _pairs(count: int, most: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Return different pairs of the numbers below `count`, at random."""
    every = count * (count - 1) // 2
    numbers = random.choice(every, min(every, most), replace=False)
    second = ((1 + np.sqrt(1 + 8 * numbers)) / 2).astype(np.intp)
    return np.stack([numbers - second * (second - 1) // 2, second], axis=1)


def _searches(
    method: Method[Any],
    photos: Sequence[Photo],
    own: list[NDArray[np.intp]],
    most: int,
    strictness: Strictness,
) -> tuple[Rate | None, Rate | None]:
    """Enroll each half of the people in turn. Return how often they are named, and how often the others."""
    named, misnamed, random = list[bool](), list[bool](), np.random.default_rng(0)
    for members, others in ((own[::2], own[1::2]), (own[1::2], own[::2])):
        enrolled = [photos[some[0]] for some in members if photos[some[0]].template is not None]
        faces, numbers = np.array([photo.template for photo in enrolled]), np.arange(len(enrolled)) + 1
        returning = [photos[n] for some in members for n in some[1:]]
        strangers = [photos[n] for some in others for n in some if photos[n].template is not None]
        for probes, outcomes in ((returning, named), (strangers if enrolled else [], misnamed)):
            for person, probe in (probes[n] for n in random.permutation(len(probes))[: most // 2 + 1]):
                match = None
                if probe is not None and enrolled:
                    hit, judgement = identify_among(method, probe, faces, numbers, strictness)
                    match = enrolled[hit.serial].person if judgement.decision == "match" else None
                outcomes.append(match == person if outcomes is named else match is not None)
    return _share(named), _share(misnamed)


def _share(hits: Sequence[bool]) -> Rate | None:
    return Rate.of(hits) if hits else None
