"""Measuring how alike strangers are, on people whom a model has not seen."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.floats import Floats
from warpcore.recognisers.protocol import Signatures
from warpcore.recognisers.scores import IDENTICAL, level
from warpcore.recognisers.signature import WIDENING, Calibration, similarities

_MOST_FACES, _MOST_OF_ONE = 1500, 10
_TAIL = 0.004  # the most alike share of strangers, to which the skew is fitted
_LEAST_DEVIATION = 0.01
_CHECKED_RATE = 0.01  # the lowest that a few hundred degraded faces can show


def held_out(people: NDArray[np.intp], every: int) -> NDArray[np.bool_]:
    """Deal people out by their number of photos, which gives both parts some with several."""
    return np.asarray(np.argsort(np.argsort(-np.bincount(people), kind="stable"))[people] % every == 1)


def bounded_sample(held: NDArray[np.bool_], people: NDArray[np.intp]) -> list[int]:
    """Choose among the held-out faces, so as to bound the pairs and any one person's share of them."""
    own: dict[int, list[int]] = {}
    for face in np.flatnonzero(held).tolist():
        own.setdefault(int(people[face]), []).append(face)
    groups = sorted((photos[:_MOST_OF_ONE] for photos in own.values()), key=len, reverse=True)
    step = -(-sum(map(len, groups)) // _MOST_FACES)
    return [face for photos in groups[::step] for face in photos]


def calibrate(unfitted: Calibration, signatures: Signatures, people: NDArray[np.intp]) -> Calibration:
    """Measure the strangers among some faces of at least two people. A skew that is known is not lowered."""
    plain = unfitted._replace(similarity=0, deviation=1, skew=0, shift=0)
    cosines = between_strangers(plain._replace(sensitivity=0, floor=0), signatures, people).astype(float)
    # The kernel turns a cosine c into (c - shift) / (1 + WIDENING * shift), which gives the shift away.
    discounted = between_strangers(plain, signatures, people)
    shifts = (cosines - discounted) / (1 + WIDENING * discounted)
    # Few people give a rough deviation and show no tail, so both get a margin.
    margin = 0.5 / len(np.unique(people)) ** 0.5
    fitted = plain._replace(
        similarity=float(cosines.mean()),
        deviation=max(float(cosines.std()) * (1 + margin), _LEAST_DEVIATION),
        shift=float(np.median(shifts)),
    )
    highest = -np.sort(-between_strangers(fitted, signatures, people))[: round(_TAIL * len(cosines))]
    return fitted._replace(skew=max(_skew(highest, len(cosines)), unfitted.skew or margin / 2))


def least_sensitivity(
    calibration: Calibration, groups: Sequence[tuple[Signatures, NDArray[np.intp]]]
) -> Calibration:
    """Raise the sensitivity until strangers who share a degradation match no more often than others."""
    while True:
        seen = np.concatenate([between_strangers(calibration, *group) for group in groups])
        if (seen >= level(_CHECKED_RATE, 1)).mean() <= _CHECKED_RATE * 0.7 or calibration.sensitivity > 8:
            return calibration
        calibration = calibration._replace(sensitivity=calibration.sensitivity * 1.15)


def between_strangers(calibration: Calibration, signatures: Signatures, people: NDArray[np.intp]) -> Floats:
    """Return the similarities of all pairs of different people, but for one photo under two names."""
    seen = np.array([similarities(calibration, probe, signatures) for probe in signatures])
    return np.asarray(seen[(people[:, None] < people) & (seen < IDENTICAL)], np.float32)


def _skew(highest: Floats, pairs: int) -> float:
    """Fit the tail at ranks that double, so that each order of magnitude counts alike."""
    ranks = [2**power for power in range(3, len(highest).bit_length())]
    normal = np.array([-NormalDist().inv_cdf(rank / pairs) for rank in ranks])
    excess = np.array([highest[rank - 1] for rank in ranks]) - normal
    return float(excess @ normal**2 / (normal**4).sum()) if ranks else 0
