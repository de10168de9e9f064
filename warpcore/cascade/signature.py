"""A face's vector in bytes, and the similarity of two."""

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.dots import dots
from warpcore.cascade.embedding import LENGTH, Embedding, embed
from warpcore.cascade.observation import Observation
from warpcore.kernels.floats import Floats

SIGNATURE_SIZE = LENGTH + 1

_SCALE = 400  # byte steps per unit, for the vector and for the commonness after it


def signature(embedding: Embedding, observation: Observation) -> NDArray[np.int8]:
    """Return the bytes that a scan reads."""
    vector, commonness = embed(embedding, observation.values)
    # Between two strangers who show a share s of their faces, cosines spread 1 / sqrt(s) times as far.
    values = np.append(vector * observation.shown**0.25, commonness)
    return np.asarray(np.clip(np.rint(values * _SCALE), -127, 127), np.int8)


def similarities(probe: NDArray[np.int8], signatures: NDArray[np.int8]) -> Floats:
    """Return the cosines of one signature with many, less the commonness of both faces."""
    weights = probe.astype(np.int16)
    weights[-1] = -_SCALE
    totals = dots(weights, signatures) - _SCALE * int(probe[-1])
    return totals.astype(np.float32) / np.float32(_SCALE**2)
