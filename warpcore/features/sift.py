"""Dense upright SIFT (thesis 4.2.3): 4 x 4 cells of 8 orientations around every pixel.

Neighbouring descriptors share their cells, so each orientation's gradient image is pooled once
and a descriptor is 128 look-ups. Arrays keep the image's columns last, which lets loops vectorise.
"""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.features.filters import combine, whole_runs
from warpcore.kernels.floats import Floats
from warpcore.kernels.jit import allocating_kernel, inline, routine

DEPTH = 128
CELL = 3  # pixels
_CLIP = np.float32(0.2)  # Lowe's limit on one value, against glare
_TINY = np.float32(1e-12)
# arctan(t) / t in eighths of a turn, as a polynomial in t**2: Chebyshev's fit from 0 to 1, within 1e-7.
_ARCTAN = np.float32(1e-8) * np.array(
    [352214, -2002965, 5365129, -9494363, 13519730, -18077198, 25454440, -42440942, 127323950], np.float32
)
_CENTRES = np.arange(4) - 1.5  # of the cells, in cells from the pixel
_WINDOW = np.exp(-(_CENTRES[:, None] ** 2 + _CENTRES**2) / 8).astype(np.float32)


class Projection(NamedTuple):
    """A linear reduction of descriptors."""

    mean: Floats  # [128]
    components: Floats  # [depth, 128]


def dense_sift(image: NDArray[Any], cell: int = CELL) -> Floats:
    """Return descriptors of unit L2 length, (rows, columns, 128), for a grey image."""
    return _all_descriptors(cells(image, cell), cell).transpose(0, 2, 1)


def reduced_sift(image: NDArray[Any], projection: Projection, cell: int = CELL) -> Floats:
    """Return projected descriptors of unit L1 length, (rows, columns, depth)."""
    return _all_reduced(cells(image, cell), cell, *projection)


def cells(image: NDArray[Any], cell: int) -> Floats:
    """Return pooled gradients, [orientation, row, column].

    Cell (a, b) of the descriptor at (row, column) is at [:, row + a * cell, column + b * cell].
    """
    smooth = cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0.5, borderType=cv2.BORDER_REPLICATE)
    taps, (height, width) = _triangle(cell), image.shape
    margin = (3 * cell + len(taps) - 1) // 2
    binned = np.zeros((8, height + 2 * margin, width + 2 * margin), np.float32)
    _bin(cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REPLICATE), binned)
    pooled = cv2.sepFilter2D(binned.reshape(-1, binned.shape[2]), cv2.CV_32F, taps, taps, anchor=(0, 0))
    return np.ascontiguousarray(
        pooled.reshape(binned.shape)[:, : height + 3 * cell, : width + 3 * cell], np.float32
    )


@functools.cache
def _triangle(cell: int) -> Floats:
    """Linear interpolation between cells. An odd cell's centre falls between two pixels."""
    taps = 2 * cell - 1 + cell % 2
    return np.asarray(1 - np.abs(np.arange(taps) - (taps - 1) / 2) / cell, np.float32)


@allocating_kernel
def _bin(image: Any, binned: Floats) -> None:
    """Share each gradient between the two nearest of eight orientations, inside a margin.

    The image has a border of one pixel.
    """
    height, width = image.shape[0] - 2, image.shape[1] - 2
    margin = (binned.shape[1] - height) // 2
    length, angle = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        for x in range(width):
            dx, dy = image[y + 1, x + 2] - image[y + 1, x], image[y + 2, x + 1] - image[y, x + 1]
            length[x], angle[x] = np.sqrt(dx * dx + dy * dy), _eighths(dy, dx)
        for orientation in range(8):
            out = binned[orientation, y + margin, margin:]
            for x in range(width):
                away = abs(angle[x] - np.float32(orientation))
                share = np.float32(1) - min(away, abs(np.float32(8) - away))
                out[x] = length[x] * max(share, np.float32(0))


@inline
def _eighths(dy: np.float32, dx: np.float32) -> np.float32:
    """arctan2, in eighths of a turn. Unlike the C library's, it vectorises."""
    slope = min(abs(dx), abs(dy)) / (max(abs(dx), abs(dy)) + _TINY)
    angle = np.float32(0)
    for k in range(len(_ARCTAN)):
        angle = angle * (slope * slope) + _ARCTAN[k]
    angle *= slope
    angle = np.float32(2) - angle if abs(dy) > abs(dx) else angle
    angle = np.float32(4) - angle if dx < 0 else angle
    return -angle if dy < 0 else angle


@routine
def _describe_row(pooled: Floats, cell: int, y: int, out: Floats, work: Floats) -> None:
    """Write the descriptors of image row y to out[value, column]."""
    first, second, width = work[0], work[1], work.shape[1]
    first[:] = second[:] = _TINY
    for k in range(DEPTH):
        a, b = k >> 5, k >> 3 & 3
        source, weight = pooled[k & 7, y + a * cell, b * cell :], _WINDOW[a, b]
        for x in range(width):
            out[k, x] = value = weight * source[x]
            first[x] += value * value
    for x in range(width):
        first[x] = _CLIP * np.sqrt(first[x])
    for k in range(DEPTH):
        for x in range(width):
            out[k, x] = value = min(out[k, x], first[x])
            second[x] += value * value
    for x in range(width):
        second[x] = np.float32(1) / np.sqrt(second[x])
    for k in range(DEPTH):
        for x in range(width):
            out[k, x] *= second[x]


@allocating_kernel
def _all_descriptors(pooled: Floats, cell: int) -> Floats:
    height, width = pooled.shape[1] - 3 * cell, pooled.shape[2] - 3 * cell
    out, work = np.empty((height, DEPTH, width), np.float32), np.empty((2, width), np.float32)
    for y in range(height):
        _describe_row(pooled, cell, y, out[y], work)
    return out


@allocating_kernel
def _all_reduced(pooled: Floats, cell: int, mean: Floats, components: Floats) -> Floats:
    height, width = pooled.shape[1] - 3 * cell, pooled.shape[2] - 3 * cell
    depth = len(components)
    out, work = np.empty((height, width, depth), np.float32), np.empty((2, width), np.float32)
    pitch = whole_runs(width)
    row, reduced = np.zeros((DEPTH, pitch), np.float32), np.empty((depth, pitch), np.float32)
    starts, length = np.arange(DEPTH) * pitch, work[0]
    for y in range(height):
        _describe_row(pooled, cell, y, row, work)
        for k in range(DEPTH):
            centre = mean[k]
            for x in range(width):
                row[k, x] -= centre
        combine(row, starts, components, reduced)
        length[:] = _TINY
        for c in range(depth):
            for x in range(width):
                length[x] += abs(reduced[c, x])
        for c in range(depth):
            for x in range(width):
                reduced[c, x] /= length[x]
            for x in range(width):
                out[y, x, c] = reduced[c, x]
    return out
