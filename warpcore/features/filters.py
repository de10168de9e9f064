"""Banks of small filters. Unlike BLAS, these start no threads and need no copy of each window."""

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.floats import RUN, Floats, add_scaled, load_floats, no_floats, store_floats
from warpcore.kernels.jit import allocating_kernel, inline, routine


def correlate(planes: Floats, filters: Floats) -> Floats:
    """Return each filter's response at each place where it fits, [filter, row, column].

    `planes` is [plane, row, column], and `filters` is [filter, plane, row, column].
    """
    height, width = planes.shape[1:]
    rows, columns = height - filters.shape[2] + 1, width - filters.shape[3] + 1
    responses = _correlate(np.ascontiguousarray(planes), np.ascontiguousarray(filters))
    return responses[:, : rows * width].reshape(-1, rows, width)[..., :columns]


@allocating_kernel
def _correlate(planes: Floats, filters: Floats) -> Floats:
    """Treat each plane as one line. What spills past a row's end is never read."""
    (_, height, width), (count, depth, down, across) = planes.shape, filters.shape
    source, flat = np.zeros(planes.size + across + RUN, np.float32), planes.ravel()
    for k in range(len(flat)):
        source[k] = flat[k]
    starts = np.empty(depth * down * across, np.int64)
    for k in range(len(starts)):
        starts[k] = (k // (down * across) * height + k // across % down) * width + k % across
    out = np.empty((count, whole_runs((height - down + 1) * width)), np.float32)
    combine(source, starts, filters.reshape(count, -1), out)
    return out


@inline
def whole_runs(length: int) -> int:
    """Round up to a length that `combine` can write."""
    return -(-length // RUN) * RUN


@routine
def combine(source: Floats, starts: NDArray[np.int64], weights: Floats, out: Floats) -> None:
    """out[c, x] = the sum over k of weights[c, k] * source.flat[starts[k] + x]."""
    count, length = out.shape
    for x in range(0, length, RUN):
        for c in range(0, count, 2):  # two outputs share each load
            d = min(c + 1, count - 1)
            first = second = no_floats()
            for k in range(len(starts)):
                values = load_floats(source, starts[k] + x)
                first, second = (
                    add_scaled(first, values, weights[c, k]),
                    add_scaled(second, values, weights[d, k]),
                )
            store_floats(out, c * length + x, first)
            store_floats(out, d * length + x, second)
