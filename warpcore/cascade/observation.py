"""The steps that need no identities: align a face, describe it, and keep the parts that show."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.camera import turn
from warpcore.cascade.codebook import COLUMNS, DEPTH, ROWS, Codebook, describe, learn_codebook
from warpcore.cascade.conditions import CONDITIONS_SIZE, conditions
from warpcore.cascade.linear import unit
from warpcore.cascade.mean_face import SIDE, Aligned, MeanFace, align, learn_mean_face
from warpcore.cascade.visibility import CELLS, Visibility, learn_visibility, visible
from warpcore.features.quantise import quantise
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats

T = TypeVar("T")

VALUES = CELLS[0] * CELLS[1] * DEPTH
GRID_SHAPE = ROWS, COLUMNS, 32
GRID_SCALE = 100.0  # byte steps per unit of a node's length
DETAIL_SIZE = ROWS * COLUMNS * GRID_SHAPE[2] + CONDITIONS_SIZE

_NEAR_SIDE = 0.4  # how much more than a half the nearer side counts in profile


class Observer(NamedTuple):
    """What is learned from faces alone."""

    mean_face: MeanFace
    codebook: Codebook
    visibility: Visibility


class Observation(NamedTuple):
    """A face, folded along its middle."""

    values: Floats  # [VALUES]: the cells' descriptors, zero where neither side shows
    shown: float  # the share of the cells that either side shows
    detail: NDArray[np.uint8]  # a grid of GRID_SHAPE, then the `conditions`


def observe(observer: Observer, face: Face) -> Observation:
    """Return all that a template is made from."""
    aligned = align(observer.mean_face, face)
    nodes, shown = _fold(observer, aligned)
    grid = quantise(unit(nodes[..., : GRID_SHAPE[2]]) * shown[..., None], GRID_SCALE)
    share = float(shown.mean())
    detail = np.concatenate([grid.ravel(), conditions(face.pixels, aligned.camera, share)])
    return Observation(nodes[::2, ::2].ravel(), share, detail)


def learn_observer(faces: Sequence[Face], random: np.random.Generator) -> Observer:
    """Learn from an even sample of the faces."""
    mean_face = learn_mean_face(at_most(400, faces))
    aligned = [align(mean_face, face) for face in at_most(1600, faces)]
    codebook = learn_codebook(at_most(500, aligned), random)
    return Observer(mean_face, codebook, learn_visibility([describe(codebook, face) for face in aligned]))


def cover_effects(observer: Observer, faces: Sequence[Face], random: np.random.Generator) -> Floats:
    """Cover each face with a random band. Return what its edges do to the cells that still show."""
    effects = []
    for face in faces:
        aligned = align(observer.mean_face, face)
        image, top = aligned.image.copy(), random.integers(SIDE // 16, SIDE * 2 // 3)
        image[top : top + random.integers(SIDE // 7, SIDE // 2)] = max(0, random.uniform(-255, 255))
        bare, before = _fold(observer, aligned)
        covered, after = _fold(observer, aligned._replace(image=image))
        left = np.minimum(after / np.maximum(before, 0.01), 1)
        effects.append((covered - bare * left[..., None])[::2, ::2].ravel())
    return np.array(effects, np.float32)


def at_most(count: int, items: Sequence[T]) -> Sequence[T]:
    """Return evenly spaced items."""
    return items[:: -(-len(items) // count)]


def _fold(observer: Observer, aligned: Aligned) -> tuple[Floats, Floats]:
    """Merge the halves, preferring the one that is better seen. Return the nodes and how far each shows."""
    description, near = describe(observer.codebook, aligned), _NEAR_SIDE * turn(aligned.camera)
    sides = np.array([0.5 + near, 0.5 - near], np.float32)[:, None, None]
    weights = sides * visible(observer.visibility, description)
    weights /= np.maximum(weights.sum(axis=0), 0.5)
    return (unit(description.nodes) * weights[..., None]).sum(axis=0), weights.sum(axis=0)
