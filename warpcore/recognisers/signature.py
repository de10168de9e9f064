"""A face's vector and look in bytes, and the calibrated similarity of two such signatures.

The constants of `_rise` were chosen on training people, under random degradations, and on the
first people of two laboratory sets.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.floats import Floats
from warpcore.kernels.jit import inline, kernel
from warpcore.recognisers.look import (
    DIRECTION_STEPS,
    DISTANCE_STEPS,
    HIDDEN_STEPS,
    HUE_STEPS,
    HUES,
    LOOK_SIZE,
    TRAITS,
)
from warpcore.recognisers.protocol import Signatures
from warpcore.recognisers.scores import IDENTICAL

EXTRA_BYTES = 1 + LOOK_SIZE
"""After a signature's vector come its commonness and its look."""

WIDENING = 0.17
"""By what share strangers' cosines spread further, for each deviation that their mean shifts."""

_ORDINARY = 0.95  # the distance of a look below which sharing it means nothing
_RANKING_SENSITIVITY = 0.5  # costs held-out training people under half a point of rank 1
_GREY = 2  # hue steps
_ROUNDING = 1e-4  # more than a similarity loses as a 32-bit float


class Calibration(NamedTuple):
    """How the cosines between strangers are distributed, as measured on held-out people."""

    steps: float  # of a signature's bytes, per unit of its vector and of its commonness
    similarity: float  # the mean
    deviation: float
    skew: float  # strangers exceed z + skew * z**2 deviations as often as a normal variable exceeds z
    sensitivity: float  # by how many deviations a shared look raises the mean
    cast: float  # how far a shared colour cast counts as a shared look
    shift: float  # how much of that rise the mean and the deviation already hold
    floor: float = 0  # the least rise between any two unusual looks: a fault or a pose can hide one camera
    ruin: float = 1  # the weight of the part of a shared look that is worse than any camera's

    def for_ranking(self) -> "Calibration":
        """One person's photos often share a look too; the whole discount would push them down a ranking."""
        return self._replace(sensitivity=min(self.sensitivity, _RANKING_SENSITIVITY), floor=0)


def pack(vector: Floats, commonness: float, look: NDArray[np.int8], steps: float) -> Signatures:
    """Return a signature. The commonness is taken off the vector's cosine with any other."""
    values = np.rint(np.append(vector, commonness) * steps).clip(-127, 127)
    return np.concatenate([values.astype(np.int8), look])


def similarities(calibration: Calibration, probe: Signatures, references: Signatures) -> Floats:
    """Return by how many normal deviations each reference is more like the probe than strangers are."""
    if references.shape[1:] != probe.shape:
        raise ValueError(f"Signatures of shapes {probe.shape} and {references.shape} cannot be compared.")
    out = np.empty(len(references), np.float32)
    _scan(probe.astype(np.int16), read_only(references), Calibration(*map(float, calibration)), out)
    return out


def least_cosine(calibration: Calibration, similarity: float) -> float:
    """Return a cosine, less both commonnesses, below which no two different signatures reach a similarity."""
    level = min(similarity, IDENTICAL) - _ROUNDING
    if level <= -1 / WIDENING:  # a shared look draws a similarity towards this value, from either side
        return -math.inf
    return calibration.similarity + calibration.deviation * (level + calibration.skew * max(level, 0) ** 2)


def read_only(rows: NDArray[Any]) -> NDArray[Any]:
    """Return an array as a cache's are, since Numba would compile again for a writable one."""
    view = np.ascontiguousarray(rows).view()
    view.flags.writeable = False
    return view


@kernel
def _scan(probe: NDArray[np.int16], rows: Signatures, calibration: Calibration, out: Floats) -> None:
    length = len(probe) - EXTRA_BYTES
    vector, look = probe[:length], probe[length + 1 :]
    own = dot(vector, vector)
    for i in range(len(rows)):
        row = rows[i]
        product = dot(vector, row)
        if product == own and _equal(probe, row):
            out[i] = IDENTICAL
            continue
        cosine = (product - calibration.steps * (probe[length] + row[length])) / calibration.steps**2
        shift = max(_rise(look, row[length + 1 :], calibration) - calibration.shift, 0)
        seen = ((cosine - calibration.similarity) / calibration.deviation - shift) / (1 + WIDENING * shift)
        out[i] = min(2 * seen / (1 + math.sqrt(1 + 4 * calibration.skew * max(seen, 0))), IDENTICAL - 1)


@inline
def _rise(first: NDArray[np.int16], second: Signatures, calibration: Calibration) -> float:
    """Return by how many deviations two looks make strangers more alike.

    What they share counts 0 for unrelated photos, 1 for one unusual camera, and more for a ruinous one.
    """
    distance = min(first[TRAITS], second[TRAITS]) / DISTANCE_STEPS
    hidden = min(first[TRAITS + 1], second[TRAITS + 1]) / HIDDEN_STEPS
    shared, extreme = 0.8 * _ramp(hidden, 0.05, 0.2), 2.25 * max(hidden - 0.3, 0)
    unusual = 0.0  # how far both looks are unusual, and not in opposite ways
    if distance > _ORDINARY:
        cosine = dot(first[:TRAITS], second) / DIRECTION_STEPS**2
        shared += _ramp(cosine, 0.17, 0.45) * _ramp(distance, _ORDINARY, 1.2)
        extreme += 3 * _ramp(cosine, 0.3, 0.65) * max(distance - 1.33, 0)
        further = max(first[TRAITS], second[TRAITS]) / DISTANCE_STEPS
        unusual = _ramp(distance, 1.1, 1.25) * _ramp(further, 1.15, 1.35) * _ramp(cosine, -0.1, 0.05)
    if calibration.cast:
        shared += calibration.cast * _same_cast(first[TRAITS + 2 :], second[TRAITS + 2 :])
    rise = calibration.sensitivity * (min(shared, 1) + calibration.ruin * extreme)
    return float(max(rise, calibration.floor * unusual))


@inline
def _same_cast(first: NDArray[np.int16], second: Signatures) -> float:
    """Any two grey photos have the same cast, which says nothing."""
    squares, strongest = 0, 0
    for k in range(HUES):
        squares += (first[k] - second[k]) ** 2
        strongest = max(strongest, min(abs(first[k]), abs(second[k])))
    return 0.0 if strongest <= _GREY else _ramp(math.sqrt(squares / HUES) / HUE_STEPS, 0.72, 0.42)


@inline
def _ramp(value: float, start: float, end: float) -> float:
    """Rise from 0 at `start` to 1 at `end`."""
    return min(max((value - start) * (1 / (end - start)), 0.0), 1.0)


@inline
def dot(first: NDArray[np.int16], second: NDArray[np.integer]) -> int:
    """Multiply `first` with as many values of `second`."""
    total = np.int32(0)
    for k in range(len(first)):
        total = np.int32(total + first[k] * second[k])  # Numba would widen the sum to 64 bits
    return int(total)


@inline
def _equal(first: NDArray[np.int16], second: Signatures) -> bool:
    differences = 0
    for k in range(len(first)):
        differences += first[k] != second[k]
    return differences == 0
