"""Integer dot products of one signature with many."""

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.jit import kernel


def dots(probe: NDArray[np.int16], rows: NDArray[np.int8]) -> NDArray[np.int32]:
    """Return rows @ probe, exactly."""
    if rows.shape[1:] != probe.shape:
        raise ValueError(f"Signatures of shapes {probe.shape} and {rows.shape} cannot be compared.")
    # Numba would compile once for writable arrays and again for read-only ones.
    rows = np.ascontiguousarray(rows).view()
    rows.flags.writeable = False
    out = np.empty(len(rows), np.int32)
    _dots(probe, rows, out)
    return out


@kernel
def _dots(probe: NDArray[np.int16], rows: NDArray[np.int8], out: NDArray[np.int32]) -> None:
    for i in range(len(rows)):
        total = np.int32(0)
        for k in range(len(probe)):
            total = np.int32(total + probe[k] * rows[i, k])  # Numba would widen the sum to 64 bits
        out[i] = total
