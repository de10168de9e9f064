"""Adapting a recogniser's vectors to a user's cameras."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import conditions
from warpcore.alignment.linear import principal_axes, unit
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers.calibrated import Calibrated, Strangers
from warpcore.recognisers.calibration import Calibration, least_cosine
from warpcore.recognisers.training.calibration import measured
from warpcore.recognisers.training.photos import Progress, bounded_sample, held_out, reported
from warpcore.recognisers.training.populations import Population, learn_cohort
from warpcore.recognisers.training.strangers import Described, unlabelled

_KNOWN_CHANGES = 500  # how many of a user's pairs of photos weigh as much as what a model knows
_MOST_CHANGES = 10  # of those pairs, from any one person
_LEAST_CHANGE = 0.1  # squared; photos that differ less, such as a video's frames, count for less
_DISTINCT = 0.9  # conditions so far from press photos' make any two of those count as one unusual camera
_COMPARED_AT = 3.0  # the similarity at which two calibrations are compared: about verify's default


def adapt(
    model: Calibrated,
    faces: Sequence[Face],
    people: NDArray[np.intp],
    cohort: Sequence[Face],
    progress: Progress,
) -> tuple[Floats, Strangers]:
    """Return a matrix for a model's vectors, and how alike strangers then are among half the people."""
    own = Described.of(
        lambda face: model.describe([face])[0], reported("Describing faces", faces, progress), people
    )
    varied, held = unlabelled(model, cohort, progress), held_out(people, 2)
    cameras = conditions.usual(np.array([face.conditions for face in own.descriptions]))

    def strangers_after(matrix: Floats) -> Strangers:
        summary = model.strangers.cohort.moved(matrix)
        if varied.faces:
            summary = summary.joined(learn_cohort(_moved(varied, matrix).descriptions, varied.people))
        return Strangers(model.strangers.calibration, summary, cameras)

    shipped, partial = model.strangers.calibration, damping(unit(own.vectors[~held]), people[~held])[0]
    photos = _moved(own.part(bounded_sample(held, people)), partial).signed(strangers_after(partial))
    calibration = measured(shipped, Population.of(shipped.steps, photos), len(np.unique(photos.people)))
    matrix, widening = damping(unit(own.vectors), people)
    if np.linalg.norm(cameras[:-1]) < _DISTINCT:
        calibration = _no_laxer(shipped._replace(deviation=shipped.deviation * widening), calibration)
    return matrix, strangers_after(matrix)._replace(calibration=calibration)


def damping(vectors: Floats, people: NDArray[np.intp]) -> tuple[Floats, float]:
    """Return a matrix that damps what changes between these people's photos, and what they all share.

    Also return by what factor it can widen the cosines between strangers elsewhere.
    """
    length = vectors.shape[1]
    own = [vectors[people == person] for person in np.unique(people)]
    within, freedom = np.zeros((length, length), np.float32), 0
    for photos in own:
        changes, count = photos - photos.mean(axis=0), min(len(photos) - 1, _MOST_CHANGES)
        within, freedom = within + changes.T @ changes * (count / max(len(photos) - 1, 1)), freedom + count
    within *= freedom * length / _KNOWN_CHANGES / max(np.trace(within), _LEAST_CHANGE * freedom)
    means = np.array([photos.mean(axis=0) for photos in own])
    shared = means.sum(axis=0)
    likeness = (shared @ shared - (means * means).sum()) / (len(own) * (len(own) - 1))  # between two of them
    common = max(likeness, 0) * length * np.outer(unit(shared), unit(shared))
    variances, axes = principal_axes(np.eye(length) + within + common, length)
    widening = np.sqrt(np.mean(variances**-2)) / np.mean(1 / variances)
    # A symmetric matrix leaves the axes where the rest of a model expects them.
    return np.asarray(axes / np.sqrt(variances) @ axes.T, np.float32), float(widening)


def _moved(described: Described, matrix: Floats) -> Described:
    """Multiply the vectors by a matrix, and keep their lengths."""
    vectors = unit(described.vectors @ matrix) * np.linalg.norm(described.vectors, axis=1, keepdims=True)
    moved = [
        face._replace(vector=vector) for face, vector in zip(described.descriptions, vectors, strict=True)
    ]
    return described._replace(descriptions=moved)


def _no_laxer(shipped: Calibration, own: Calibration) -> Calibration:
    """Keep the shipped calibration for other photos, but raise it if the user's strangers need that."""
    rise = float(np.dot(shipped.weights, own.usual)) * shipped.deviation
    lack = least_cosine(own, _COMPARED_AT) - least_cosine(shipped, _COMPARED_AT) - rise
    return shipped._replace(mean=shipped.mean + max(lack, 0))
