"""From a face's cells to a short vector in which one person's photos vary least."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.linear import principal_axes, scatter, unit, whitening
from warpcore.cascade.observation import VALUES, at_most
from warpcore.kernels.floats import Floats

LENGTH = 767
"""With one byte for its commonness, a signature fills twelve cache lines."""

SHAPES = (VALUES, LENGTH), (2, LENGTH)
"""Of the arrays in an `Embedding`."""

_RIDGE = 0.2
_COVERS = 2.0  # the weight of the `cover_effects` beside the variation within a person
_NEIGHBOURS = 0.03  # the share of strangers whose mean similarity is a face's commonness
_CORRECTION = 0.7  # how much of each face's commonness is taken off a similarity
_KNOWN_CHANGES = 500  # how many of a user's pairs of photos weigh as much as what a model knows
_MOST_CHANGES = 10  # of those pairs, from any one person
_LEAST_CHANGE = 0.1  # squared; photos that differ less, such as a video's frames, count for less


class Embedding(NamedTuple):
    """A linear map, and a prediction of how much more than usual a face resembles strangers."""

    projection: Floats  # [VALUES, LENGTH]
    commonness: Floats  # weights of the vector's values, and of their squares


def embed(embedding: Embedding, values: Floats) -> tuple[Floats, float]:
    """Return a unit vector, and the amount to take off its cosine with any other."""
    vector = unit(values @ embedding.projection)
    linear, quadratic = embedding.commonness
    return vector, float(vector @ (linear + quadratic * vector))


def learn_embedding(values: Floats, people: NDArray[np.intp], covers: Floats) -> Embedding:
    """Keep the principal components, and whiten what photos and covers change in them."""
    axes = _axes(values)
    reduced, counts = values @ axes, np.bincount(people)
    totals = np.zeros((len(counts), LENGTH), np.float32)
    np.add.at(totals, people, reduced)
    changes = (reduced - totals[people] / counts[people, None].astype(np.float32))[counts[people] > 1]
    freedom = len(changes) - int((counts > 1).sum())
    within = scatter(changes) * (len(changes) / freedom) + _COVERS * scatter(covers @ axes)
    # Few photos leave most of the covariance unmeasured, and then it has to count for less.
    white = whitening(within, _RIDGE * max(1, 2 * LENGTH / freedom))
    vectors = unit(reduced @ white)
    variances, rotation = principal_axes(scatter(vectors), LENGTH)
    return Embedding(_as_saved(axes @ (white @ rotation)), _commonness(vectors @ rotation, variances, people))


def adapt_embedding(
    embedding: Embedding, values: Floats, people: NDArray[np.intp]
) -> tuple[Embedding, float]:
    """Damp what changes between these people's photos, and what they all share.

    Also return by what factor that can widen the cosines between strangers elsewhere.
    """
    vectors = unit(values @ embedding.projection)
    own = [vectors[people == person] for person in np.unique(people)]
    within, freedom = np.zeros((LENGTH, LENGTH), np.float32), 0
    for photos in own:
        changes, count = photos - photos.mean(axis=0), min(len(photos) - 1, _MOST_CHANGES)
        within, freedom = within + changes.T @ changes * (count / max(len(photos) - 1, 1)), freedom + count
    within *= freedom * LENGTH / _KNOWN_CHANGES / max(np.trace(within), _LEAST_CHANGE * freedom)
    means = np.array([photos.mean(axis=0) for photos in own])
    shared = means.sum(axis=0)
    likeness = (shared @ shared - (means * means).sum()) / (len(own) * (len(own) - 1))  # between two of them
    common = max(likeness, 0) * LENGTH * np.outer(unit(shared), unit(shared))
    variances, axes = principal_axes(np.eye(LENGTH) + within + common, LENGTH)
    # A symmetric matrix leaves the axes where `commonness` expects them.
    projection = embedding.projection @ (axes / np.sqrt(variances) @ axes.T)
    widening = np.sqrt(np.mean(variances**-2)) / np.mean(1 / variances)
    return embedding._replace(projection=_as_saved(projection)), float(widening)


def _as_saved(projection: NDArray[np.floating]) -> Floats:
    return np.asarray((projection / abs(projection).max()).astype(np.float16), np.float32)


def _axes(values: Floats) -> Floats:
    if len(values) >= VALUES:
        return principal_axes(scatter(values), LENGTH)[1]
    combinations = principal_axes(values @ values.T, min(LENGTH, len(values) // 2))[1]
    axes = unit(combinations.T @ values).T
    # Random directions preserve the distances in the space that a small sample does not span.
    spare = np.random.default_rng(0).standard_normal((VALUES, LENGTH - axes.shape[1]), np.float32)
    return np.hstack([axes, (spare - axes @ (axes.T @ spare)) / np.float32(LENGTH**0.5)])


def _commonness(vectors: Floats, variances: Floats, people: NDArray[np.intp]) -> Floats:
    """Predict the nearest strangers' similarity by regression, since the model may keep no face."""
    cohort = np.array(at_most(5000, range(len(vectors))))
    vectors, people = vectors[cohort], people[cohort]
    cosines = np.where(people[:, None] == people, 0, vectors @ vectors.T)
    count = max(1, round(_NEIGHBOURS * len(vectors)))
    nearest = np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1)
    # The squares of a unit vector add up to 1, so the power 0 is the intercept.
    powers = 5 * variances[:, None] ** np.array([0, 0.5, 1, 2], np.float32)
    terms = np.hstack([vectors, (vectors * vectors) @ powers]).astype(np.float64)
    ridge = np.diag(np.r_[np.full(LENGTH, 1.0), np.full(powers.shape[1], 0.1)])
    weights = np.linalg.solve(terms.T @ terms + ridge, terms.T @ (nearest - nearest.mean()))
    return np.array([weights[:LENGTH], powers @ weights[LENGTH:]], np.float32) * np.float32(_CORRECTION)
