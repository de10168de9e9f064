"""Learning a model from labelled faces."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.calibration import calibrate
from warpcore.cascade.embedding import Embedding, adapt_embedding, learn_embedding
from warpcore.cascade.evidence import Calibration
from warpcore.cascade.model import SHIPPED_MODEL, Model
from warpcore.cascade.observation import (
    Observation,
    Observer,
    at_most,
    cover_effects,
    learn_observer,
    observe,
)
from warpcore.cascade.templates import pack
from warpcore.errors import InputError
from warpcore.imaging.decode import decode
from warpcore.imaging.detect import Detector
from warpcore.imaging.face import Face
from warpcore.imaging.load import load_face
from warpcore.kernels.floats import Floats

Progress: TypeAlias = Callable[[str], None]

LEAST_PEOPLE = 8
"""Training needs this many people with two or more photos."""

_FRESH_PEOPLE = 2000  # fewer than the shipped model has seen would give a worse one
_CALIBRATION_FACES = 1500
_REPORT_EVERY = 100


class Groundwork(NamedTuple):
    """What is learned without identities."""

    observer: Observer
    covers: Floats  # see `cover_effects`


def train(faces: Sequence[Face], identities: Sequence[str], progress: Progress) -> Model:
    """Adapt the shipped model to some faces, or learn a new one if they show enough people.

    The same input gives the same model.
    """
    if len(faces) != len(identities):
        raise InputError("invalid_option", "Training needs one identity for each face.")
    _check_enough(identities)
    names, people = np.unique(identities, return_inverse=True)
    if len(names) < _FRESH_PEOPLE:
        shipped = Model.load(SHIPPED_MODEL)
        return _adapted(shipped, _observe_all(shipped.observer, faces, progress), people)
    progress("Learning the mean face and the descriptors")
    groundwork = lay_groundwork(faces)
    observations = _observe_all(groundwork.observer, faces, progress)
    progress("Learning what tells people apart")
    return learn_identities(groundwork, observations, people)


def _observe_all(observer: Observer, faces: Sequence[Face], progress: Progress) -> list[Observation]:
    observations = []
    for done, face in enumerate(faces):
        if done % _REPORT_EVERY == 0:
            progress(f"Describing faces: {done} of {len(faces)}")
        observations.append(observe(observer, face))
    return observations


def _adapted(model: Model, observations: Sequence[Observation], people: NDArray[np.intp]) -> Model:
    """Calibrate for the user's cameras on half the people, but never less strictly than for press photos."""
    values, held = np.array([observation.values for observation in observations]), _held_out(people, 2)
    own = _calibration(
        adapt_embedding(model.embedding, values[~held], people[~held])[0], observations, people, held
    )
    embedding, widening = adapt_embedding(model.embedding, values, people)
    calibration = own._replace(
        similarity=max(own.similarity, model.calibration.similarity),
        deviation=max(own.deviation, model.calibration.deviation * widening),
    )
    return Model(model.observer, embedding, calibration)


def learn_from_photos(
    photos: Sequence[tuple[str, Path]], model_dir: Path, progress: Progress, detect: bool = True
) -> Model:
    """Learn a model from (identity, path) pairs. A photo without one usable face is left out."""
    _check_enough([identity for identity, _ in photos])
    detector, identities = Detector.open(model_dir), []
    faces: list[Face] = []
    for done, (identity, path) in enumerate(sorted(photos)):
        if done % _REPORT_EVERY == 0:
            progress(f"Finding faces: {done} of {len(photos)} photos, {done - len(faces)} left out")
        try:
            faces.append(_subject(path, detector) if detect else load_face(path, detect=False))
        except InputError:
            continue
        identities.append(identity)
    _check_enough(identities, f" {len(photos) - len(faces)} of the {len(photos)} photos had no usable face.")
    return train(faces, identities, progress)


def lay_groundwork(faces: Sequence[Face]) -> Groundwork:
    """Do the part of training that needs no identities."""
    random = np.random.default_rng(0)
    observer = learn_observer(faces, random)
    return Groundwork(observer, cover_effects(observer, at_most(2000, faces), random))


def learn_identities(
    groundwork: Groundwork, observations: Sequence[Observation], people: NDArray[np.intp]
) -> Model:
    """Do the rest: calibrate an embedding on people it has not seen, then learn it from everyone."""
    values, held = np.array([observation.values for observation in observations]), _held_out(people, 4)
    partial = learn_embedding(values[~held], people[~held], groundwork.covers)
    calibration = _calibration(partial, observations, people, held)
    return Model(groundwork.observer, learn_embedding(values, people, groundwork.covers), calibration)


def _held_out(people: NDArray[np.intp], every: int) -> NDArray[np.bool_]:
    """Deal people out by their number of photos, which gives both parts some with several."""
    return np.asarray(np.argsort(np.argsort(-np.bincount(people), kind="stable"))[people] % every == 1)


def _calibration(
    embedding: Embedding,
    observations: Sequence[Observation],
    people: NDArray[np.intp],
    held: NDArray[np.bool_],
) -> Calibration:
    chosen = _calibration_sample(np.flatnonzero(held).tolist(), people)
    return calibrate([pack(embedding, observations[face]) for face in chosen], people[chosen])


def _calibration_sample(faces: list[int], people: NDArray[np.intp]) -> list[int]:
    """Bound the calibration's pairs, and any one person's share of them."""
    own: dict[int, list[int]] = {}
    for face in faces:
        own.setdefault(int(people[face]), []).append(face)
    groups = sorted((photos[:10] for photos in own.values()), key=len, reverse=True)
    step = -(-sum(map(len, groups)) // _CALIBRATION_FACES)
    return [face for photos in groups[::step] for face in photos]


def _subject(path: Path, detector: Detector) -> Face:
    """Return a photo's only face, or among several the one that holds its centre."""
    try:
        return load_face(path, detector=detector)
    except InputError as error:
        if error.code != "several_faces":
            raise
        photo = decode(path)
        x, y = photo.pixels.shape[1] / 2, photo.pixels.shape[0] / 2
        for found in detector(photo.pixels):
            if 0 < x - found.box.x < found.box.width and 0 < y - found.box.y < found.box.height:
                return Face.cut(photo, found)
        raise


def _check_enough(identities: Sequence[str], remark: str = "") -> None:
    if (people := sum(count > 1 for count in Counter(identities).values())) < LEAST_PEOPLE:
        message = f"Training needs {LEAST_PEOPLE} people with two or more photos each, and has {people}."
        raise InputError("too_few_faces", message + remark)
