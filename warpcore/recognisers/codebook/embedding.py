"""From a face's cells to a short vector in which one person's photos vary least."""

from typing import NamedTuple

from warpcore.alignment.extraction import VALUES
from warpcore.alignment.linear import unit
from warpcore.kernels.floats import Floats

LENGTH = 767

SHAPES = (VALUES, LENGTH), (2, LENGTH)
"""Of the arrays in an `Embedding`."""


class Embedding(NamedTuple):
    """A linear map, and a prediction of how much more than usual a face resembles strangers."""

    projection: Floats  # [VALUES, LENGTH]
    commonness: Floats  # weights of the vector's values, and of their squares


def embed(embedding: Embedding, values: Floats) -> tuple[Floats, float]:
    """Return a unit vector, and the amount to take off its cosine with any other."""
    vector = unit(values @ embedding.projection)
    linear, quadratic = embedding.commonness
    return vector, float(vector @ (linear + quadratic * vector))
