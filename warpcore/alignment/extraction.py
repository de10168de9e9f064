"""The steps that need no identities: align a face, describe it, and keep the parts that show."""

from typing import NamedTuple

import numpy as np

from warpcore.alignment.linear import unit
from warpcore.alignment.mean_face import Aligned, MeanFace, align, turn_to_front
from warpcore.alignment.patterns import DEPTH, Codebook, respond
from warpcore.alignment.pose import turn
from warpcore.alignment.visibility import CELLS, Visibility, visible
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats

VALUES = CELLS[0] * CELLS[1] * DEPTH

_NEAR_SIDE = 0.4  # how much more than a half the nearer side counts in profile


class Extractor(NamedTuple):
    """What is learned from faces alone."""

    mean_face: MeanFace
    codebook: Codebook
    visibility: Visibility


class Extract(NamedTuple):
    """A face, folded along its middle."""

    values: Floats  # [VALUES]: the cells' descriptors, zero where neither side shows
    shown: float  # the share of the cells that either side shows
    aligned: Aligned


def extract(extractor: Extractor, face: Face) -> Extract:
    """Return all that a signature is made from."""
    return _extract(extractor, align(extractor.mean_face, face), step=1)


def rough_extract(extractor: Extractor, face: Face) -> Extract:
    """Return a rougher extract in half the time. It has the same pose, and serves for the conditions."""
    return _extract(extractor, turn_to_front(extractor.mean_face, face), step=2)


def _extract(extractor: Extractor, aligned: Aligned, step: int) -> Extract:
    nodes, shown = fold(extractor, aligned, step)
    return Extract(nodes[::2, ::2].ravel(), float(shown.mean()), aligned)


def fold(extractor: Extractor, aligned: Aligned, step: int = 1) -> tuple[Floats, Floats]:
    """Merge the halves, preferring the one that is better seen. Return the nodes and how far each shows."""
    responses, near = respond(extractor.codebook, aligned, step), _NEAR_SIDE * turn(aligned.pose)
    sides = np.array([0.5 + near, 0.5 - near], np.float32)[:, None, None]
    weights = sides * visible(extractor.visibility, responses)
    weights /= np.maximum(weights.sum(axis=0), 0.5)
    return (unit(responses.nodes) * weights[..., None]).sum(axis=0), weights.sum(axis=0)
