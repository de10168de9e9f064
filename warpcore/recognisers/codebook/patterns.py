"""Describing an aligned face by how strongly each part of it shows each of some learned patterns.

Every pixel's patch is whitened, scaled to unit length and correlated with the patterns. The positive
and negative responses are pooled apart around each node. The right half of the face is mirrored and
described like the left, so that either can stand in for the other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warpcore.features.filters import combine, correlate
from warpcore.kernels.floats import Floats
from warpcore.kernels.jit import allocating_kernel
from warpcore.recognisers.linear import principal_axes, scatter, unit
from warpcore.recognisers.mean_face import SIDE, Aligned

_PATCH, _WHITE, _PATTERNS = 7, 18, 96
_STRIDE, _REACH = 4, 8  # pixels between nodes, and from a node to the edge of its window
_HALF = SIDE // 2
_FLAT = 3.0  # squared contrast under which a patch is mostly noise

ROWS, COLUMNS, DEPTH = SIDE // _STRIDE - 1, _HALF // _STRIDE - 1, 64
"""Nodes on half a face, and values at each."""


def _windows(nodes: int, pixels: int) -> Floats:
    distances = abs(np.arange(pixels) + 0.5 - _STRIDE * np.arange(1, nodes + 1)[:, None])
    weights = np.maximum(_REACH - distances, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_DOWN, _ACROSS = _windows(ROWS, SIDE), _windows(COLUMNS, _HALF)


SHAPES = (_PATCH**2, _WHITE), (_WHITE, _PATTERNS), (ROWS, COLUMNS, 2 * _PATTERNS), (2 * _PATTERNS, DEPTH)
"""Of the arrays in a `Codebook`."""


class Codebook(NamedTuple):
    """The patterns, and the reduction of their pooled responses."""

    whitening: Floats  # [patch pixel, whitened value]
    patterns: Floats  # [whitened value, pattern]
    mean: Floats  # [ROWS, COLUMNS, response]
    reduction: Floats  # [response, DEPTH]


class Responses(NamedTuple):
    """The left half of a face and its mirrored right half."""

    nodes: Floats  # [half, ROWS, COLUMNS, DEPTH]: differences from the average face
    inside: Floats  # [half, ROWS, COLUMNS]: the share of each node's window that the photo shows


def respond(codebook: Codebook, face: Aligned) -> Responses:
    """Return the pooled responses to an aligned face."""
    responses = _responses(codebook.whitening, codebook.patterns, face.image) - codebook.mean
    nodes = responses.reshape(-1, responses.shape[-1]) @ codebook.reduction
    inside = np.array([_DOWN @ half[:, :_HALF] @ _ACROSS.T for half in (face.inside, face.inside[:, ::-1])])
    return Responses(nodes.reshape(2, ROWS, COLUMNS, DEPTH), inside)


def learn_codebook(faces: Sequence[Aligned], random: np.random.Generator) -> Codebook:
    """Cluster some faces' patches, and find the main ways in which the pooled responses vary."""
    each = min(SIDE * _HALF, 50_000 // len(faces))
    patches = np.concatenate(
        [random.choice(_patches(half), each, replace=False) for face in faces for half in _halves(face.image)]
    )
    variances, axes = principal_axes(scatter(unit(patches - patches.mean(1, keepdims=True), 500)), _WHITE)
    white = axes * np.sqrt(variances[_WHITE // 2] / variances)
    patterns = _cluster(unit(patches @ white, _FLAT), random)
    responses = np.array([_responses(white, patterns, face.image) for face in faces])
    mean = responses.mean(axis=(0, 1))
    variances, axes = principal_axes(scatter((responses - mean).mean(axis=1)), DEPTH)
    return Codebook(white, patterns, mean, axes / variances**0.25)


def _cluster(points: Floats, random: np.random.Generator) -> Floats:
    """Spherical k-means in which a pattern and its negative are one."""
    patterns = unit(random.normal(size=(_PATTERNS, _WHITE)).astype(np.float32))
    for _ in range(12):
        responses = points @ patterns.T
        strengths = np.abs(responses)
        patterns = unit(patterns + (responses * (strengths == strengths.max(1, keepdims=True))).T @ points)
    return np.ascontiguousarray(patterns.T)


def _halves(image: Floats) -> tuple[Floats, Floats]:
    """Return both halves with a patch's margin. The square root evens out contrast in shadows."""
    margin = _PATCH // 2
    roots = cv2.copyMakeBorder(20 * np.sqrt(image + 2), margin, margin, margin, margin, cv2.BORDER_REFLECT)
    padded = np.asarray(roots, np.float32)
    return padded[:, : _HALF + 2 * margin], padded[:, ::-1][:, : _HALF + 2 * margin].copy()


def _patches(half: Floats) -> Floats:
    return sliding_window_view(half, (SIDE, _HALF)).reshape(_PATCH**2, -1).T


def _responses(white: Floats, patterns: Floats, image: Floats) -> Floats:
    """Return the roots of the pooled responses, [half, ROWS, COLUMNS, response]."""
    halves = []
    for half in _halves(image):
        whitened = correlate(half[None], white.T.reshape(_WHITE, 1, _PATCH, _PATCH)).reshape(_WHITE, -1)
        patches = unit(whitened.T, _FLAT).T
        # max(r, 0) = (|r| + r) / 2, and the linear term can be pooled before the patterns are applied.
        size = _sizes(np.ascontiguousarray(patches), patterns.T.copy(), _DOWN).reshape(-1, _HALF) @ _ACROSS.T
        size = size.reshape(ROWS, _PATTERNS, COLUMNS).transpose(0, 2, 1)
        signed = (_DOWN @ patches.reshape(_WHITE, SIDE, _HALF) @ _ACROSS.T).transpose(1, 2, 0) @ patterns
        halves.append(np.concatenate([size + signed, size - signed], axis=-1))
    return np.asarray(np.sqrt(np.maximum(np.array(halves), 0)), np.float32)


@allocating_kernel
def _sizes(patches: Floats, patterns: Floats, down: Floats) -> Floats:
    """Return the absolute responses, pooled downwards: [ROWS, pattern, column]. They stay in the cache."""
    responses = np.empty((_PATTERNS, _STRIDE * _HALF), np.float32)
    pooled, starts = np.zeros((ROWS, _PATTERNS, _HALF), np.float32), np.arange(_WHITE) * (SIDE * _HALF)
    for top in range(0, SIDE, _STRIDE):
        combine(patches, starts + top * _HALF, patterns, responses)
        for row in range(max(0, (top - _REACH) // _STRIDE), min(ROWS, (top + _REACH) // _STRIDE)):
            a, b, c, d = down[row, top], down[row, top + 1], down[row, top + 2], down[row, top + 3]
            for pattern in range(_PATTERNS):
                r, total = responses[pattern], pooled[row, pattern]
                for x in range(_HALF):
                    total[x] += (
                        a * abs(r[x])
                        + b * abs(r[x + _HALF])
                        + c * abs(r[x + 2 * _HALF])
                        + d * abs(r[x + 3 * _HALF])
                    )
    return pooled
