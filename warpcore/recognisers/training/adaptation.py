"""Adapting a recogniser's vectors to a user's cameras."""

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.floats import Floats
from warpcore.recognisers.linear import principal_axes, unit
from warpcore.recognisers.signature import WIDENING, Calibration

_KNOWN_CHANGES = 500  # how many of a user's pairs of photos weigh as much as what a model knows
_MOST_CHANGES = 10  # of those pairs, from any one person
_LEAST_CHANGE = 0.1  # squared; photos that differ less, such as a video's frames, count for less
_USUAL_LEVEL = 3.3  # deviations, near the default thresholds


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


def no_laxer(own: Calibration, shipped: Calibration, widening: float) -> Calibration:
    """Return a calibration for the user's cameras that is nowhere less strict than the shipped one."""
    similarity, deviation = (
        max(own.similarity, shipped.similarity),
        max(own.deviation, shipped.deviation * widening),
    )
    # A shared look may be discounted less only as far as every pair is now held to a higher bar.
    rise = (similarity - shipped.similarity + _USUAL_LEVEL * deviation) / shipped.deviation - _USUAL_LEVEL
    shift = min(own.shift, shipped.shift + rise / (1 + WIDENING * _USUAL_LEVEL))
    return own._replace(
        similarity=similarity, deviation=deviation, skew=max(own.skew, shipped.skew), shift=shift
    )
