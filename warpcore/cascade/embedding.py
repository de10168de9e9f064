"""From a description to a signature: a short vector in which one person's photos vary least."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.codebook import Description
from warpcore.cascade.linear import principal_axes, scatter, unit, whitening
from warpcore.features.sift import Floats

SIGNATURE = 768
_NEAR_SIDE = 0.4  # how much more the nearer half counts, per unit of turn
_RIDGE = 0.3


class Embedding(NamedTuple):
    """A linear map of `cells`."""

    mean: Floats  # [value]
    projection: Floats  # [value, SIGNATURE]


def fold(description: Description) -> Floats:
    """Merge the two halves into [row, column, value], preferring the one that is better seen."""
    nodes, inside, turn = description
    sides = np.array([0.5 + _NEAR_SIDE * turn, 0.5 - _NEAR_SIDE * turn], np.float32)[:, None, None]
    weights = sides * inside**2
    weights /= np.maximum(weights.sum(axis=0), 0.5)
    folded: Floats = (unit(nodes) * weights[..., None]).sum(axis=0)
    return folded


def cells(folded: Floats) -> Floats:
    """Return every other node's values as one vector; the nodes between add little."""
    return folded[::2, ::2].ravel()


def embed(embedding: Embedding, vectors: Floats) -> Floats:
    """Return signatures for one or more vectors of `cells`."""
    return unit((vectors - embedding.mean) @ embedding.projection)


def learn_embedding(vectors: Floats, people: NDArray[np.intp]) -> Embedding:
    """Keep the principal components, and whiten their variation within each person."""
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    if len(centred) < centred.shape[1]:
        combinations = principal_axes(centred @ centred.T, min(SIGNATURE, len(centred) - 1))[1]
        axes = unit(combinations.T @ centred).T
    else:
        axes = principal_axes(scatter(centred), SIGNATURE)[1]
    reduced = centred @ axes
    counts = np.bincount(people)
    totals = np.zeros((len(counts), reduced.shape[1]), np.float32)
    np.add.at(totals, people, reduced)
    within = (reduced - totals[people] / counts[people, None].astype(np.float32))[counts[people] > 1]
    return Embedding(mean, (axes @ whitening(scatter(within), _RIDGE)).astype(np.float16).astype(np.float32))
