"""Finding the parts of a face that are covered: no bare face looks like that in that place."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpcore.alignment.linear import scatter, whitening
from warpcore.alignment.patterns import COLUMNS, DEPTH, ROWS, Responses
from warpcore.kernels.floats import Floats

CELLS = (ROWS + 1) // 2, (COLUMNS + 1) // 2
"""Every other node is a cell. The nodes between them add little."""

SHAPES = ((CELLS[0] * CELLS[1], DEPTH, DEPTH),)
"""Of the array in a `Visibility`."""

_HALF_HIDDEN, _SHARPNESS = 2.2, 5  # the mean square of a cell's whitened values is about 1 when it is bare
_SHARED = 200  # faces' worth of weight for the covariance of all cells, which steadies a small sample


class Visibility(NamedTuple):
    """How each cell varies between bare faces."""

    whitening: Floats  # [cell, value, whitened value]


def visible(visibility: Visibility, responses: Responses) -> Floats:
    """Return how far each node shows the face, from 0 to 1: [half, ROWS, COLUMNS]."""
    white = _by_cell(responses.nodes) @ visibility.whitening
    surprise = np.minimum((white * white).mean(axis=-1).T / _HALF_HIDDEN, 100)
    bare = 1 / (1 + surprise.reshape(2, *CELLS) ** _SHARPNESS)
    nodes: Floats = _between(ROWS) @ bare @ _between(COLUMNS).T * responses.inside**2
    return nodes


def learn_visibility(faces: Sequence[Responses]) -> Visibility:
    """Measure each cell's covariance."""
    cells = _by_cell(np.concatenate([face.nodes for face in faces]))
    own, shared = len(faces) / (len(faces) + _SHARED), scatter(cells)
    return Visibility(np.array([whitening(own * scatter(c) + (1 - own) * shared, 0.001) for c in cells]))


def _by_cell(halves: Floats) -> Floats:
    return halves[:, ::2, ::2].reshape(len(halves), -1, DEPTH).transpose(1, 0, 2)


@functools.cache
def _between(nodes: int) -> Floats:
    """Return the matrix that interpolates from cells to nodes."""
    distances = abs(np.arange(nodes)[:, None] - np.arange(0, nodes, 2))
    return np.asarray(np.maximum(1 - distances / 2, 0), np.float32)
