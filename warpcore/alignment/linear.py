"""The linear algebra that the learned steps share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.floats import Floats


def unit(vectors: Floats, floor: float = 1e-12) -> Floats:
    """Scale the last axis to length 1; vectors whose squared length is under `floor` stay short."""
    squares: Floats = np.einsum("...i,...i->...", vectors, vectors)
    return np.asarray(vectors / np.sqrt(squares + np.float32(floor))[..., None], np.float32)


def scatter(rows: Floats) -> Floats:
    """Return the mean outer product of the vectors along the last axis."""
    flat = rows.reshape(-1, rows.shape[-1])
    return flat.T @ flat / np.float32(len(flat))


def principal_axes(matrix: NDArray[Any], count: int) -> tuple[Floats, Floats]:
    """Return a symmetric matrix's greatest eigenvalues, kept above zero, and their vectors as columns."""
    values, vectors = np.linalg.eigh(matrix)
    values = np.maximum(values[::-1][:count], 1e-7 * values[-1] + 1e-20)
    return values.astype(np.float32), np.ascontiguousarray(vectors[:, ::-1][:, :count], np.float32)


def whitening(covariance: Floats, ridge: float) -> Floats:
    """Return the matrix that whitens rows, after `ridge` times the mean variance is added on every axis."""
    values, vectors = principal_axes(covariance, len(covariance))
    return np.asarray(vectors / np.sqrt(values + np.float32(ridge) * values.mean()), np.float32)
