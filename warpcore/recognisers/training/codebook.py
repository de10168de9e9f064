"""Learning or adapting a `codebook` model."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.extraction import Extract, Extractor, fold
from warpcore.alignment.mean_face import SIDE, align, learn_mean_face
from warpcore.alignment.patterns import learn_codebook, respond
from warpcore.alignment.visibility import learn_visibility
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers.calibrated import Strangers
from warpcore.recognisers.codebook.embedding import Embedding
from warpcore.recognisers.codebook.model import CodebookModel, description, inspect, shipped
from warpcore.recognisers.cohort import Cohort
from warpcore.recognisers.training.adaptation import adapt
from warpcore.recognisers.training.calibration import measured
from warpcore.recognisers.training.embedding import adapt_embedding, learn_embedding
from warpcore.recognisers.training.photos import Progress, at_most, bounded_sample, held_out, reported
from warpcore.recognisers.training.populations import Photos, Population, learn_cohort

Inspected: TypeAlias = Sequence[tuple[Extract, NDArray[np.int8]]]
"""What `inspect` found in each face."""

_FRESH_PEOPLE = 2000  # fewer than the shipped model has seen would give a worse one


class Unsupervised(NamedTuple):
    """What is learned without identities."""

    extractor: Extractor
    covers: Floats  # what the edges of a cover do to the cells that still show


def train_codebook(
    faces: Sequence[Face], people: NDArray[np.intp], cohort: Sequence[Face], progress: Progress
) -> CodebookModel:
    """Adapt the shipped model to some faces, or learn a new one if they show enough people."""
    if people.max() + 1 < _FRESH_PEOPLE:
        matrix, strangers = adapt(shipped(), faces, people, cohort, progress)
        embedding = adapt_embedding(shipped().embedding, matrix)
        return dataclasses.replace(shipped(), embedding=embedding, strangers=strangers)
    progress("Learning the mean face and the descriptors")
    learned = learn_unsupervised(faces)
    inspected, varied = (
        [inspect(face, learned.extractor) for face in reported("Describing faces", some, progress)]
        for some in (faces, cohort)
    )
    progress("Learning what tells people apart")
    return learn_identities(learned, inspected, people, varied)


def learn_unsupervised(faces: Sequence[Face]) -> Unsupervised:
    """Do the part of training that needs no identities, on an even sample of the faces."""
    random, mean_face = np.random.default_rng(0), learn_mean_face(at_most(400, faces))
    aligned = [align(mean_face, face) for face in at_most(1600, faces)]
    codebook = learn_codebook(at_most(500, aligned), random)
    extractor = Extractor(
        mean_face, codebook, learn_visibility([respond(codebook, face) for face in aligned])
    )
    return Unsupervised(extractor, _cover_effects(extractor, at_most(2000, faces), random))


def learn_identities(
    learned: Unsupervised, inspected: Inspected, people: NDArray[np.intp], cohort: Inspected = ()
) -> CodebookModel:
    """Do the rest: measure an embedding on people it has not seen, then learn it from everyone."""
    values, held = np.array([found.values for found, _ in inspected]), held_out(people, 4)
    known, taught, chosen = (
        shipped().strangers.calibration,
        bounded_sample(~held, people),
        bounded_sample(held, people),
    )

    def summary(embedding: Embedding) -> Cohort:
        described = [description(embedding, *face) for face in (*(inspected[n] for n in taught), *cohort)]
        return learn_cohort(described, np.append(people[taught], -1 - np.arange(len(cohort))))

    partial = learn_embedding(values[~held], people[~held], learned.covers)
    signatures = Strangers(known, summary(partial)).signatures(
        [description(partial, *inspected[n]) for n in chosen]
    )
    strangers = Population.of(known.steps, Photos(signatures, people[chosen]))
    calibration = measured(known, strangers, len(np.unique(people[chosen])))
    embedding = learn_embedding(values, people, learned.covers)
    return CodebookModel(
        extractor=learned.extractor, embedding=embedding, strangers=Strangers(calibration, summary(embedding))
    )


def _cover_effects(extractor: Extractor, faces: Sequence[Face], random: np.random.Generator) -> Floats:
    """Cover each face with a random band. Return what its edges do to the cells that still show."""
    effects = []
    for face in faces:
        aligned = align(extractor.mean_face, face)
        image, top = aligned.image.copy(), random.integers(SIDE // 16, SIDE * 2 // 3)
        image[top : top + random.integers(SIDE // 7, SIDE // 2)] = max(0, random.uniform(-255, 255))
        bare, before = fold(extractor, aligned)
        covered, after = fold(extractor, aligned._replace(image=image))
        left = np.minimum(after / np.maximum(before, 0.01), 1)
        effects.append((covered - bare * left[..., None])[::2, ::2].ravel())
    return np.array(effects, np.float32)
