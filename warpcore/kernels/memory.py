"""Arrays of vector rows, and the per-thread scratch memory that kernels work in."""

import functools
import threading
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

RowArray: TypeAlias = NDArray[np.void]

GUARD = 2
"""Rows of infinity before and after each plane, so that steps need no test at its edge."""

_KEPT_BYTES = 65 << 20  # a larger buffer is returned to the system after each use
_buffers = threading.local()


@functools.cache
def row_type(lanes: int, bits: int = 16, stripes: int = 1) -> np.dtype[np.void]:
    """Return the dtype of one vector."""
    return np.dtype([("lanes", f"u{bits // 8}", (lanes,) if stripes == 1 else (stripes, lanes // stripes))])


@functools.cache
def without_stripes(row: np.dtype[np.void]) -> np.dtype[np.void]:
    """Return the dtype of a vector with the same lanes, in their natural order."""
    lane = row["lanes"].base.itemsize
    return row_type(row.itemsize // lane, 8 * lane)


def lanes_for(columns: int) -> int:
    """Return the vector length that holds a row; a few lengths keep compilation short."""
    return max(16, 1 << (columns - 1).bit_length())


def as_rows(values: NDArray[Any], stripes: int = 1) -> RowArray:
    """View unsigned integers as vectors, one per run of the last axis. Stripes need a copy."""
    row = row_type(values.shape[-1], 8 * values.itemsize, stripes)
    if stripes > 1:
        values = values.reshape(*values.shape[:-1], -1, stripes).swapaxes(-1, -2).reshape(values.shape)
    return np.ascontiguousarray(values).view(row)[..., 0]


def scratch(name: str, count: int, dtype: np.dtype[np.void]) -> RowArray:
    """Return `count` uninitialised, cache-aligned rows, valid until this thread asks for `name` again.

    Fresh memory would cost more in page faults than a whole alignment.
    """
    size = count * dtype.itemsize
    kept: dict[str, NDArray[np.uint8]] = _buffers.__dict__
    buffer = kept.get(name)
    if buffer is None or len(buffer) < size:
        buffer = np.empty(size + 64, np.uint8)
        buffer = buffer[-buffer.ctypes.data % 64 :][:size]
        if size <= _KEPT_BYTES:
            kept[name] = buffer
    return np.ndarray(count, dtype, buffer)
