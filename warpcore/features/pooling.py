"""Coarser grids of descriptors."""

import numpy as np

from warpcore.kernels.distances import Grid
from warpcore.kernels.jit import allocating_kernel, inline


def pool(grid: Grid, side: int) -> Grid:
    """Average a square grid of 32-byte descriptors down to `side` x `side`."""
    return grid if side == len(grid) else _average(grid.reshape(len(grid), -1), side)


@inline
def _overlap(coarse: int, fine: int, size: int, side: int) -> np.int32:
    """How much of a fine cell, which is `side` long, lies in a coarse one, which is `size` long."""
    return np.int32(min((coarse + 1) * size, (fine + 1) * side) - max(coarse * size, fine * side))


@allocating_kernel
def _average(lines: Grid, side: int) -> Grid:
    size, out = len(lines), np.empty((side, side, 32), np.uint8)
    line, cell, share = np.empty(lines.shape[1], np.int32), np.empty(32, np.int32), np.float32(1 / size**2)
    for y in range(side):
        line[:] = 0
        for v in range(y * size // side, -(-(y + 1) * size // side)):
            weight, source = _overlap(y, v, size, side), lines[v]
            for k in range(len(line)):
                line[k] += weight * source[k]
        for x in range(side):
            cell[:] = 0
            for u in range(x * size // side, -(-(x + 1) * size // side)):
                weight, part = _overlap(x, u, size, side), line[32 * u :]
                for k in range(len(cell)):
                    cell[k] += weight * part[k]
            for k in range(len(cell)):
                out[y, x, k] = np.int32(np.rint(np.float32(cell[k]) * share))
    return out
