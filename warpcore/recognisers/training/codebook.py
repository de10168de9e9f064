"""Learning or adapting a `codebook` model."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.mean_face import SIDE, align, learn_mean_face
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers.codebook.embedding import Embedding
from warpcore.recognisers.codebook.extraction import Extract, Extractor, fold
from warpcore.recognisers.codebook.model import UNFITTED, CodebookModel, inspect, pack, shipped
from warpcore.recognisers.codebook.patterns import learn_codebook, respond
from warpcore.recognisers.codebook.visibility import learn_visibility
from warpcore.recognisers.look import usual_look
from warpcore.recognisers.protocol import Signatures
from warpcore.recognisers.training.adaptation import adapted_calibration
from warpcore.recognisers.training.embedding import adapt_embedding, learn_embedding
from warpcore.recognisers.training.photos import Progress, at_most, reported
from warpcore.recognisers.training.strangers import bounded_sample, calibrate, held_out

Inspected: TypeAlias = Sequence[tuple[Extract, NDArray[np.int8]]]
"""What `inspect` found in each face."""

_FRESH_PEOPLE = 2000  # fewer than the shipped model has seen would give a worse one


class Unsupervised(NamedTuple):
    """What is learned without identities."""

    extractor: Extractor
    covers: Floats  # what the edges of a cover do to the cells that still show


def train_codebook(faces: Sequence[Face], people: NDArray[np.intp], progress: Progress) -> CodebookModel:
    """Adapt the shipped model to some faces, or learn a new one if they show enough people."""
    if people.max() + 1 < _FRESH_PEOPLE:
        return _adapted([inspect(face) for face in reported("Describing faces", faces, progress)], people)
    progress("Learning the mean face and the descriptors")
    learned = learn_unsupervised(faces)
    inspected = [inspect(face, learned.extractor) for face in reported("Describing faces", faces, progress)]
    progress("Learning what tells people apart")
    return learn_identities(learned, inspected, people)


def learn_unsupervised(faces: Sequence[Face]) -> Unsupervised:
    """Do the part of training that needs no identities, on an even sample of the faces."""
    random, mean_face = np.random.default_rng(0), learn_mean_face(at_most(400, faces))
    aligned = [align(mean_face, face) for face in at_most(1600, faces)]
    codebook = learn_codebook(at_most(500, aligned), random)
    extractor = Extractor(
        mean_face, codebook, learn_visibility([respond(codebook, face) for face in aligned])
    )
    return Unsupervised(extractor, _cover_effects(extractor, at_most(2000, faces), random))


def learn_identities(learned: Unsupervised, inspected: Inspected, people: NDArray[np.intp]) -> CodebookModel:
    """Do the rest: calibrate an embedding on people it has not seen, then learn it from everyone."""
    values, held = np.array([found.values for found, _ in inspected]), held_out(people, 4)
    partial = learn_embedding(values[~held], people[~held], learned.covers)
    calibration = calibrate(UNFITTED, *_sample(partial, inspected, people, held))
    return CodebookModel(learned.extractor, learn_embedding(values, people, learned.covers), calibration)


def _adapted(inspected: Inspected, people: NDArray[np.intp]) -> CodebookModel:
    model, values, held = shipped(), np.array([found.values for found, _ in inspected]), held_out(people, 2)
    partial, _ = adapt_embedding(model.embedding, values[~held], people[~held])
    embedding, widening = adapt_embedding(model.embedding, values, people)
    usual = usual_look(np.array([look for _, look in inspected]))
    calibration = adapted_calibration(
        model.calibration, *_sample(partial, inspected, people, held, usual), usual, widening
    )
    return CodebookModel(model.extractor, embedding, calibration, usual)


def _sample(
    embedding: Embedding,
    inspected: Inspected,
    people: NDArray[np.intp],
    held: NDArray[np.bool_],
    usual: Floats | None = None,
) -> tuple[Signatures, NDArray[np.intp]]:
    """Return the signatures and the people of the faces to calibrate on."""
    chosen = bounded_sample(held, people)
    return np.array([pack(embedding, *inspected[face], usual) for face in chosen]), people[chosen]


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
