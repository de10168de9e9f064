"""Learning the embedding of `codebook`."""

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.extraction import VALUES
from warpcore.alignment.linear import principal_axes, scatter, unit, whitening
from warpcore.kernels.floats import Floats
from warpcore.recognisers.codebook.embedding import LENGTH, Embedding
from warpcore.recognisers.training.photos import at_most

_RIDGE = 0.2
_COVERS = 2.0  # the weight of what covers change, beside the variation within a person
_NEIGHBOURS = 0.03  # the share of strangers whose mean similarity is a face's commonness
_CORRECTION = 0.7  # how much of each face's commonness is taken off a similarity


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


def adapt_embedding(embedding: Embedding, matrix: Floats) -> Embedding:
    """Return the embedding whose vectors are multiplied by a matrix."""
    return embedding._replace(projection=_as_saved(embedding.projection @ matrix))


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
