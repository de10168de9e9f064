"""From float descriptors to the bytes that the kernels compare."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.distances import MAX_DISTANCE, Grid
from warpcore.kernels.jit import allocating_kernel

SCALE = 400.0
"""Byte steps per unit of L1 distance, for descriptors of about unit length."""

_ROW_BUDGET = 53_000  # a row of the greatest distances should still fit into 16 bits


def copies(depth: int) -> int:
    """How often a short descriptor is repeated to fill its 32 bytes.

    Each copy rounds at a different threshold, so that together they resolve that much finer.
    """
    return max(1, 32 // depth)


def quantise(descriptors: NDArray[Any], scale: float = SCALE, centre: NDArray[Any] | None = None) -> Grid:
    """Return (rows, columns, 32 x 2^n) bytes whose L1 distances are `scale` times those of the floats."""
    depth = descriptors.shape[2]
    centre = np.zeros(depth) if centre is None else centre
    return _quantise(np.ascontiguousarray(descriptors), centre, scale / copies(depth), copies(depth))


def fit_range(
    probe: NDArray[Any], reference: NDArray[Any], *, euclidean: bool = False
) -> tuple[float, NDArray[np.float64]]:
    """Return the finest scale at which two arbitrary grids can be quantised, and their centre."""
    depth = probe.shape[2]
    centre, reach, radius = _spread(probe.reshape(-1, depth), reference.reshape(-1, depth))
    if not reach:
        return SCALE, centre
    if euclidean:  # a squared L2 length is at most the L1 length times the greatest value
        radius = radius**0.5 * (2 * reach / copies(depth)) ** 0.5
    rounding = max(32, depth)
    greatest = min(MAX_DISTANCE - rounding, _ROW_BUDGET // max(probe.shape[:2]))
    return min(127 * copies(depth) / reach, greatest / radius), centre


@allocating_kernel
def _quantise(descriptors: NDArray[Any], centre: NDArray[np.float64], gain: float, repeats: int) -> Grid:
    height, width, depth = descriptors.shape
    source = descriptors.reshape(height * width, depth)
    length = 32
    while length < depth:  # LLVM would pad a vector of any other length, and so misplace the pixels
        length *= 2
    out = np.full((height * width, length), 128, np.uint8)
    for copy in range(repeats):
        offset = 128 + (copy + 0.5) / repeats
        for pixel in range(len(source)):
            target = out[pixel, copy * depth :]
            for k in range(depth):
                target[k] = np.int32(min(max((source[pixel, k] - centre[k]) * gain + offset, 0.0), 255.0))
    return out.reshape(height, width, -1)


@allocating_kernel
def _spread(probe: NDArray[Any], reference: NDArray[Any]) -> tuple[NDArray[np.float64], float, float]:
    """The mean descriptor, the furthest any value is from it, and a bound on all L1 distances."""
    depth = probe.shape[1]
    centre, reach, radius = np.zeros(depth), np.zeros(depth), 0.0
    for grid in (probe, reference):
        for pixel in range(len(grid)):
            for k in range(depth):
                centre[k] += grid[pixel, k]
    for k in range(depth):
        centre[k] /= len(probe) + len(reference)
    for grid in (probe, reference):
        furthest = 0.0
        for pixel in range(len(grid)):
            length = 0.0
            for k in range(depth):
                offset = abs(grid[pixel, k] - centre[k])
                length, reach[k] = length + offset, max(reach[k], offset)
            furthest = max(furthest, length)
        radius += furthest
    return centre, reach.max(), radius
