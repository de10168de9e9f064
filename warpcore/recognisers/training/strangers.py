"""Learning how alike strangers are: a cohort, and a calibration fitted on clean photos and on poor copies."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers.calibrated import Calibrated, Description, Strangers
from warpcore.recognisers.calibration import Calibration, Terms, similarities
from warpcore.recognisers.training import calibration
from warpcore.recognisers.training.degradation import poor_copy
from warpcore.recognisers.training.photos import Progress, bounded_sample, reported
from warpcore.recognisers.training.populations import Photos, Population, clusters, learn_cohort

Describe: TypeAlias = Callable[[Face], Description | None]
"""Gives None for a face that the recogniser refuses."""

# Strangers in one of twelve clusters of FairFace's training faces are as alike as in one of its groups.
_MOST_NEIGHBOURHOODS, _FACES_A_NEIGHBOURHOOD = 12, 200
_FEWEST_KINDS, _MOST_KINDS, _FACES_OF_A_KIND = 24, 120, 40
_POOR_IN_COHORT = 4  # one face in so many is there a second time, as a poor copy
_REPEAT = 4.0  # a similarity at which two unlabelled faces nearly always show one person

OTHER_KINDS = 100_000
"""Kinds of poor copy from this number on are not among those on which strangers are measured."""


class Described(NamedTuple):
    """Faces as a recogniser describes them, and a number for each one's person."""

    faces: list[Face]
    descriptions: list[Description]
    people: NDArray[np.intp]

    @classmethod
    def of(
        cls, describe: Describe, faces: Iterable[Face | None], people: Sequence[int] | NDArray[np.intp]
    ) -> "Described":
        """Describe the faces that are there and are not refused."""
        kept = [(f, d, p) for f, p in zip(faces, people, strict=True) if f and (d := describe(f))]
        return cls(
            [row[0] for row in kept], [row[1] for row in kept], np.array([row[2] for row in kept], np.intp)
        )

    @property
    def vectors(self) -> Floats:
        """[face, value]"""
        return np.array([face.vector for face in self.descriptions])

    def part(self, places: Sequence[int] | NDArray[np.intp]) -> "Described":
        """Return some of them."""
        faces, descriptions = [self.faces[n] for n in places], [self.descriptions[n] for n in places]
        return Described(faces, descriptions, self.people[list(places)])

    def joined(self, other: "Described") -> "Described":
        """Return both. Their people's numbers must not clash."""
        people = np.concatenate([self.people, other.people])
        return Described(self.faces + other.faces, self.descriptions + other.descriptions, people)

    def poor(self, describe: Describe, kinds: Iterable[int]) -> "Described":
        """Return a poor copy of each face."""
        return Described.of(describe, list(map(poor_copy, self.faces, kinds)), self.people)

    def signed(self, strangers: Strangers) -> Photos:
        """Return the signatures."""
        return Photos(strangers.signatures(self.descriptions), self.people)


class Evidence(NamedTuple):
    """All that a cohort and a calibration are learned from."""

    cohort: Described
    clean: Described
    neighbourhoods: NDArray[np.intp]  # of each clean face
    cameras: list[tuple[Described, Described, Described]]  # clean; of one poor kind; of a further one on top


def describer(model: Calibrated) -> Describe:
    """Return what describes a face with a model."""
    return lambda face: None if model.refusal(face) else model.describe([face])[0]


def unlabelled(model: Calibrated, cohort: Sequence[Face], progress: Progress) -> Described:
    """Describe a cohort, in which each face counts as a person of its own."""
    faces = reported("Describing the cohort", cohort, progress)
    return Described.of(describer(model), faces, -1 - np.arange(len(cohort)))


def evidence_for(
    model: Calibrated,
    faces: Sequence[Face],
    people: NDArray[np.intp],
    held: NDArray[np.bool_],
    cohort: Sequence[Face],
    progress: Progress,
) -> Evidence:
    """Describe some faces and poor copies. Strangers are the `held` people and half of the cohort."""
    describe, varied = describer(model), unlabelled(model, cohort, progress)
    summarised, clean = (
        Described.of(
            describe, reported("Describing faces", [faces[n] for n in own], progress), people[own]
        ).joined(varied.part(range(first, len(varied.faces), 2)))
        for first, own in enumerate(bounded_sample(chosen, people) for chosen in (~held, held))
    )
    progress("Describing poor copies")
    some = summarised.part(range(0, len(summarised.faces), _POOR_IN_COHORT))
    summarised = summarised.joined(some.poor(describe, OTHER_KINDS + np.arange(len(some.faces))))
    vectors, random = clean.vectors, np.random.default_rng(0)
    neighbourhoods = clusters(vectors, min(len(vectors) // _FACES_A_NEIGHBOURHOOD, _MOST_NEIGHBOURHOODS))
    kinds, cameras = min(max(len(vectors) // _FACES_OF_A_KIND, _FEWEST_KINDS), _MOST_KINDS), []
    for kind in reported("Checking poor photos", range(kinds), progress):
        members = np.flatnonzero(neighbourhoods == random.choice(neighbourhoods))
        chosen = clean.part(random.permutation(members)[:_FACES_OF_A_KIND])
        poor = chosen.poor(describe, [kind] * len(chosen.faces))
        few = poor.part(range(0, len(poor.faces), 3))
        cameras.append((chosen, poor, few.poor(describe, [kind + 1] * len(few.faces))))
    return Evidence(summarised, clean, neighbourhoods, cameras)


def learn_strangers(evidence: Evidence, least: Calibration) -> Strangers:
    """Fit a calibration. It keeps the steps of `least`, and no weight falls below those."""
    strangers = Strangers(least, learn_cohort(evidence.cohort.descriptions, evidence.cohort.people))
    clean, steps = evidence.clean.signed(strangers), least.steps
    poor, mixed = [], []
    for camera in evidence.cameras:
        before, photos, after = (part.signed(strangers) for part in camera)
        if len(photos.people):
            poor.append(Population.of(steps, photos))
            mixed += [Population.of(steps, photos, other) for other in (before, after) if len(other.people)]

    def fitted(first: Calibration, kept: NDArray[np.bool_]) -> Calibration:
        groups = [
            clean.part(kept & (evidence.neighbourhoods == n)) for n in np.unique(evidence.neighbourhoods)
        ]
        own = [Population.of(steps, group) for group in (*groups, clean.part(kept & (clean.people >= 0)))]
        return calibration.fit(first, [*own, *_pooled(own)], [*poor, *_pooled(poor), *_pooled(mixed)], least)

    plain = Population.of(steps, clean)
    rise = float(np.mean(plain.terms @ np.array(least.weights)))
    deviation = max(float(plain.cosines.std()), 0.01)
    start = least._replace(
        mean=float(plain.cosines.mean()) - rise * deviation, deviation=deviation, usual=Terms()
    )
    result = fitted(start, np.ones(len(clean.people), bool))
    if (repeats := _repeats(result, clean)).any():
        result = fitted(start, ~repeats)
    return strangers._replace(calibration=calibration.with_margin(result, len(np.unique(clean.people))))


def _pooled(parts: list[Population]) -> list[Population]:
    if not parts:
        return []
    whole = Population.joined(parts)
    return [whole, *whole.slices()]


def _repeats(fitted: Calibration, photos: Photos) -> NDArray[np.bool_]:
    """Return which faces show someone who came before under another number."""
    signatures, people = photos
    return np.array(
        [
            ((similarities(fitted, face, signatures[:n]) > _REPEAT) & (people[:n] != people[n])).any()
            for n, face in enumerate(signatures)
        ]
    )
