"""What is measured on a pair of faces, and how it adds up."""

from statistics import NormalDist
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.algorithms.options import Options
from warpcore.algorithms.problem import Pair
from warpcore.algorithms.trees import ctsdp
from warpcore.cascade.conditions import CONDITIONS_SIZE
from warpcore.cascade.observation import GRID_SCALE, GRID_SHAPE
from warpcore.cascade.signature import similarities

_WARP = Options(penalty=0.15, context=1)
_ZERO = np.full(GRID_SHAPE, 128, np.uint8)


class Template(NamedTuple):
    """A face as the cascade sees it."""

    signature: NDArray[np.int8]  # what the scan reads
    detail: NDArray[np.uint8]  # the descriptors that are warped pairwise, and the photo's conditions


class Measures(NamedTuple):
    """A probe against a reference."""

    similarity: float  # of the signatures
    energy: float  # of the pairwise warp, per node
    saving: float  # by how much that undercuts unrelated descriptors; covered nodes save nothing


class Calibration(NamedTuple):
    """How strangers among the held-out people measured."""

    similarity: float  # the mean
    saving: float  # the mean
    weight: float  # of the saving, against 1 for the similarity
    deviation: float  # of their weighted sum
    skew: float  # how much longer its tail is than a normal one; see `level`
    shift: float  # the mean `stranger_shift`, which the figures above already include

    def evidence(self, similarity: float, saving: float | None = None) -> float:
        """Return by how many standard deviations a pair is more alike than strangers."""
        warp = 0 if saving is None else self.weight * (saving - self.saving)
        return (similarity - self.similarity + warp) / self.deviation

    def level(self, rate: float) -> float:
        """Return the evidence that strangers exceed at a rate."""
        normal = -NormalDist().inv_cdf(rate)
        return normal + self.skew * max(normal, 0) ** 2


def measure(probe: Template, reference: Template) -> Measures:
    """Compare the signatures, and warp the reference onto the probe."""
    # Copies, because Numba would compile the warp a second time for read-only arrays.
    grids = [np.array(face.detail[:-CONDITIONS_SIZE]).reshape(GRID_SHAPE) for face in (probe, reference)]
    pair = Pair(grids[0], grids[1], GRID_SCALE * GRID_SHAPE[2] ** 0.5)  # unrelated nodes lie about 1 apart
    energy = ctsdp(pair, _WARP).energy
    first, second = (cv2.absdiff(grid, _ZERO).sum(axis=2) for grid in grids)
    saving = float(np.hypot(first, second).sum()) - energy
    similarity = float(similarities(probe.signature, reference.signature[None])[0])
    return Measures(similarity, energy / pair.unit, saving / pair.unit)


def conditions_of(*templates: Template) -> NDArray[np.uint8]:
    """Return each template's conditions."""
    return np.array([face.detail[-CONDITIONS_SIZE:] for face in templates], np.uint8).reshape(
        -1, CONDITIONS_SIZE
    )
