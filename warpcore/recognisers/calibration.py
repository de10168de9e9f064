"""The calibrated similarity of two signatures: their cosine, on the scale of strangers like them.

Strangers' cosines lie higher where both faces are in a dense region, and where both photos share unusual
conditions. `Terms` measures each such cause. Their weights and the shape of the tail are fitted, by
`training/calibration.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import conditions
from warpcore.alignment.conditions import DISTANCE, HIDDEN, HUES, TRAITS, TURN
from warpcore.kernels.floats import Floats
from warpcore.kernels.jit import inline, kernel
from warpcore.recognisers import signature
from warpcore.recognisers.protocol import Signatures
from warpcore.recognisers.scores import IDENTICAL
from warpcore.recognisers.signature import (
    COMMONNESS,
    CONDITIONS,
    DENSITY,
    EXTRA_BYTES,
    WEAKNESS,
    dot,
    read_only,
)

_UNUSUAL = 0.25  # how far 98% of press photos' conditions lie at most beyond the median distance, which is 1
_GREY = 2  # hue steps that compression leaves in a grey photo
_RANKING = 0.25  # of the weights; set by hand, and checked only by rank 1 on training people
_ROUNDING = 1e-4  # more than a similarity loses as a 32-bit float


class Terms(NamedTuple):
    """What makes two strangers alike. None is below 0. All but density count only what both faces share."""

    density: float = 0  # of other people around the faces
    weakness: float = 0  # of the embeddings
    turn: float = 0  # of the heads
    likeness: float = 0  # of the photos' conditions
    unusual: float = 0  # conditions, alike or not: a fault can hide that two photos are from one camera
    camera: float = 0  # conditions that are both unusual and alike
    extreme: float = 0  # and how far these lie beyond any ordinary camera's
    cover: float = 0  # anything over the faces
    hidden: float = 0  # how much of them it hides
    cast: float = 0  # one colour cast


class Calibration(NamedTuple):
    """How the cosines between strangers are distributed, as measured on held-out people."""

    steps: float  # of a signature's bytes, per unit of its vector and of its commonness
    mean: float = 0
    deviation: float = 1
    skew: float = 0  # strangers exceed z + skew * z**2 deviations as often as a normal variable exceeds z
    widening: float = 0  # by what share they spread further, for each deviation that the terms raise them
    weights: Terms = Terms()  # by how many deviations each term raises the mean
    usual: Terms = Terms()  # how much of each term the mean and the deviation already hold

    @classmethod
    def of(cls, numbers: NDArray[Any]) -> "Calibration":
        """Undo `numbers`."""
        values, terms = numbers.astype(float).tolist(), len(Terms._fields)
        steps, mean, deviation, skew, widening = values[: -2 * terms]
        weights, usual = Terms(*values[-2 * terms : -terms]), Terms(*values[-terms:])
        return cls(steps, mean, deviation, skew, widening, weights, usual)

    def numbers(self) -> NDArray[np.float64]:
        """Return all fields in a row."""
        return np.array([*self[:-2], *self.weights, *self.usual], float)

    def for_ranking(self) -> "Calibration":
        """One person's photos share much too; the whole discount would push them down a ranking."""
        weights = self.weights._replace(density=0, turn=0, likeness=0, unusual=0)
        return self._replace(weights=Terms(*(_RANKING * weight for weight in weights)))


def similarities(calibration: Calibration, probe: Signatures, references: Signatures) -> Floats:
    """Return by how many normal deviations each reference is more like the probe than strangers are."""
    if references.shape[1:] != probe.shape:
        raise ValueError(f"Signatures of shapes {probe.shape} and {references.shape} cannot be compared.")
    out = np.empty(len(references), np.float32)
    _scan(probe.astype(np.int16), read_only(references), calibration.numbers(), out)
    return out


def pair_terms(signatures: Signatures, pairs: NDArray[np.intp], steps: float) -> tuple[Floats, Floats]:
    """Return the cosine and the `Terms` of each pair of places."""
    out = np.empty((len(pairs), 1 + len(Terms._fields)), np.float32)
    _measure(read_only(signatures), np.ascontiguousarray(pairs), float(steps), out)
    return out[:, 0], out[:, 1:]


def least_cosine(calibration: Calibration, similarity: float) -> float:
    """Return a cosine, less both commonnesses, below which no two different signatures reach a similarity."""
    level = min(similarity, IDENTICAL) - _ROUNDING
    if level * calibration.widening <= -1:  # the terms draw a similarity towards this level, from either side
        return -math.inf
    return calibration.mean + calibration.deviation * (level + calibration.skew * max(level, 0) ** 2)


def normalised(cosine: Any, rise: Any, numbers: NDArray[Any]) -> Any:
    """Return the similarity of a cosine that the terms raise by some deviations. Both may be arrays."""
    mean, deviation, skew, widening = numbers[1], numbers[2], numbers[3], numbers[4]
    seen = ((cosine - mean) / deviation - rise) / (1 + widening * rise)
    return 2 * seen / (1 + np.sqrt(1 + 4 * skew * np.maximum(seen, 0)))


_normalised = inline(normalised)


@kernel
def _scan(probe: NDArray[np.int16], rows: Signatures, numbers: NDArray[np.float64], out: Floats) -> None:
    length = len(probe) - EXTRA_BYTES
    own = dot(probe[:length], probe)
    for i in range(len(rows)):
        row = rows[i]
        product = dot(probe[:length], row)
        if product == own and _equal(probe, row):
            out[i] = IDENTICAL
            continue
        terms, rise = _terms(probe[length:], row[length:]), 0.0
        weights, usual = numbers[-2 * len(terms) :], numbers[-len(terms) :]
        for k in range(len(terms)):
            rise += weights[k] * max(terms[k] - usual[k], 0.0)
        cosine = _cosine(product, probe[length:], row[length:], numbers[0])
        out[i] = min(_normalised(cosine, rise, numbers), IDENTICAL - 1)


@kernel
def _measure(rows: Signatures, pairs: NDArray[np.intp], steps: float, out: Floats) -> None:
    length = rows.shape[1] - EXTRA_BYTES
    for i in range(len(pairs)):
        first, second = rows[pairs[i, 0]], rows[pairs[i, 1]]
        out[i, 0] = _cosine(dot(first[:length], second), first[length:], second[length:], steps)
        for k, term in enumerate(_terms(first[length:], second[length:])):
            out[i, 1 + k] = term


@inline
def _cosine(product: int, first: NDArray[np.integer], second: Signatures, steps: float) -> float:
    return float(product / steps - (first[COMMONNESS] + second[COMMONNESS])) / steps


@inline
def _terms(first: NDArray[np.integer], second: Signatures) -> Terms:
    """Return the terms of two signatures, given the bytes after their vectors."""
    one, other = first[CONDITIONS:], second[CONDITIONS:]
    likeness = max(dot(one[:TRAITS], other), 0) * (1 / conditions.DIRECTION_STEPS**2)
    beyond = max(_lesser(one, other, DISTANCE, conditions.DISTANCE_STEPS) - 1, 0.0) * (1 / _UNUSUAL)
    hidden = _lesser(one, other, HIDDEN, conditions.SHARE_STEPS)
    density = max(first[DENSITY] + second[DENSITY], 0) * (0.5 / signature.DENSITY_STEPS)
    return Terms(
        density=density,
        weakness=_lesser(first, second, WEAKNESS, signature.WEAKNESS_STEPS) ** 2,
        turn=_lesser(one, other, TURN, conditions.SHARE_STEPS) ** 2,
        likeness=likeness**2,
        unusual=min(beyond, 1.0),
        camera=min(beyond, 1.0) * min(2 * likeness, 1.0),
        extreme=max(beyond - 1, 0.0) * likeness,
        cover=min(4 * hidden, 1.0),
        hidden=hidden**2,
        cast=_same_cast(one[-HUES:], other[-HUES:]),
    )


@inline
def _lesser(first: NDArray[np.integer], second: Signatures, place: int, steps: int) -> float:
    return float(max(min(first[place], second[place]), 0) * (1 / steps))


@inline
def _same_cast(first: NDArray[np.integer], second: Signatures) -> float:
    """Fall from 1 to 0 where hues differ as much as one person's photos do. Grey photos have no cast."""
    squares, strongest = 0, 0
    for k in range(HUES):
        squares += (first[k] - second[k]) ** 2
        strongest = max(strongest, min(abs(first[k]), abs(second[k])))
    return 0.0 if strongest <= _GREY else max(1 - squares * (1 / HUES / conditions.HUE_STEPS**2), 0.0) ** 2


@inline
def _equal(first: NDArray[np.int16], second: Signatures) -> bool:
    differences = 0
    for k in range(len(first)):
        differences += first[k] != second[k]
    return differences == 0
