"""Adapting a recogniser's vectors to a user's cameras."""

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.linear import principal_axes, unit
from warpcore.kernels.floats import Floats
from warpcore.recognisers.protocol import Signatures
from warpcore.recognisers.signature import Calibration
from warpcore.recognisers.training.strangers import calibrate

_KNOWN_CHANGES = 500  # how many of a user's pairs of photos weigh as much as what a model knows
_MOST_CHANGES = 10  # of those pairs, from any one person
_LEAST_CHANGE = 0.1  # squared; photos that differ less, such as a video's frames, count for less
_DISTINCT_LOOK = 0.9  # from this distance on, two press photos get the whole discount for a shared look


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


def adapted_calibration(
    shipped: Calibration, signatures: Signatures, people: NDArray[np.intp], usual: Floats, widening: float
) -> Calibration:
    """Calibrate on held-out faces from the user's cameras, without becoming lax for other photos."""
    own = calibrate(shipped, signatures, people)
    if own.shift:  # most of them share a colour cast, which the mean and the deviation now hold
        own = own._replace(cast=0, shift=0)
    if np.linalg.norm(usual[:-1]) >= _DISTINCT_LOOK:
        return own
    return own._replace(
        similarity=max(own.similarity, shipped.similarity),
        deviation=max(own.deviation, shipped.deviation * widening),
    )
