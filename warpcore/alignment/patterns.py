"""Describing an aligned face by how strongly each part of it shows each of some learned patterns.

Every pixel's patch is whitened, scaled to unit length and correlated with the patterns. The positive
and negative responses are pooled apart around each node. The right half of the face is mirrored and
described like the left, so that either can stand in for the other.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warpcore.alignment.linear import principal_axes, scatter, unit
from warpcore.alignment.mean_face import SIDE, Aligned
from warpcore.kernels.floats import Floats

_PATCH, _WHITE, _PATTERNS = 7, 18, 96
_STRIDE, _REACH = 4, 8  # pixels between nodes, and from a node to the edge of its window
_HALF = SIDE // 2
_FLAT = 3.0  # squared contrast under which a patch is mostly noise

ROWS, COLUMNS, DEPTH = SIDE // _STRIDE - 1, _HALF // _STRIDE - 1, 64
"""Nodes on half a face, and values at each."""


@functools.cache
def _windows(pixels: int, step: int = 1) -> Floats:
    """Return each node's weights for every `step`th pixel along an axis."""
    distances = abs(np.arange(0, pixels, step) + 0.5 - np.arange(_STRIDE, pixels, _STRIDE)[:, None])
    weights = np.maximum(_REACH - distances, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_DOWN, _ACROSS = _windows(SIDE), _windows(_HALF)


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


def respond(codebook: Codebook, face: Aligned, step: int = 1) -> Responses:
    """Return the pooled responses to an aligned face, from the patches at every `step`th row and column."""
    responses = _responses(codebook.whitening, codebook.patterns, face.image, step) - codebook.mean
    nodes = responses.reshape(-1, responses.shape[-1]) @ codebook.reduction
    inside = np.array([_DOWN @ half[:, :_HALF] @ _ACROSS.T for half in (face.inside, face.inside[:, ::-1])])
    return Responses(nodes.reshape(2, ROWS, COLUMNS, DEPTH), inside)


def learn_codebook(faces: Sequence[Aligned], random: np.random.Generator) -> Codebook:
    """Cluster some faces' patches, and find the main ways in which the pooled responses vary."""
    each = min(SIDE * _HALF, 50_000 // len(faces))
    halves = (half for face in faces for half in np.split(_patches(face.image), 2, axis=1))
    patches = np.concatenate([random.choice(half.T, each, replace=False) for half in halves])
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


def _patches(image: Floats, step: int = 1) -> Floats:
    """Return [patch pixel, place], half after half. The square root evens out contrast in shadows."""
    margin = _PATCH // 2
    roots = cv2.copyMakeBorder(20 * np.sqrt(image + 2), margin, margin, margin, margin, cv2.BORDER_REFLECT)
    halves = np.array([roots[:, : _HALF + 2 * margin], roots[:, ::-1][:, : _HALF + 2 * margin]], np.float32)
    windows = sliding_window_view(halves, (_PATCH, _PATCH), axis=(1, 2))[:, ::step, ::step]
    return windows.transpose(3, 4, 0, 1, 2).reshape(_PATCH**2, -1)


def _responses(white: Floats, patterns: Floats, image: Floats, step: int = 1) -> Floats:
    """Return the roots of the pooled responses, [half, ROWS, COLUMNS, response]."""
    patches, down, across = _patches(image, step), _windows(SIDE, step), _windows(_HALF, step)
    whitened = unit(patches.T @ white, _FLAT).reshape(2, -1, _WHITE)

    def pooled(values: Floats) -> Floats:
        return across @ (down @ values.reshape(down.shape[1], -1)).reshape(ROWS, across.shape[1], -1)

    out = np.empty((2, ROWS, COLUMNS, 2, _PATTERNS), np.float32)
    for half, both in zip(whitened, out, strict=True):
        # max(r, 0) = (|r| + r) / 2, and the linear term can be pooled before the patterns are applied.
        responses, signed = half @ patterns, pooled(half) @ patterns
        size = pooled(np.abs(responses, out=responses))
        both[..., 0, :], both[..., 1, :] = size + signed, size - signed
    return np.sqrt(np.maximum(out, 0, out=out), out=out).reshape(2, ROWS, COLUMNS, -1)
