"""Local distances: from every pixel of one probe row to every reference pixel.

The context (paper eq. 5) is a box filter along diagonals, where probe and reference move together.
Its vertical half is a difference of two cumulative sums; its horizontal half shifts lanes.
"""

import functools
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.jit import inline, kernel, routine
from warpcore.kernels.memory import RowArray, as_rows, lanes_for, row_type, scratch
from warpcore.kernels.norms import block_l1, block_l2, block_lanes, pixel_l2, sum_of_words, words_l1
from warpcore.kernels.vector import (
    Rows,
    Vector,
    as_row_of,
    keep_loops_rolled,
    lane,
    lane_count,
    load_at,
    multiply_high,
    place,
    prefetch,
    prefetch_row,
    rows,
    shift,
    splat,
    store_at,
    wrapping_add,
    wrapping_subtract,
)

Grid: TypeAlias = NDArray[np.uint8]
"""Quantised descriptors, (rows, columns, 32 bytes times a power of two)."""

MAX_DISTANCE = 2600
"""No two descriptors may lie further apart: 25 distances have to fit into 16 bits."""

_MARGIN = 2  # zero rows on either side of a line of distances, for the widest context
_AHEAD = 1024  # lanes: sums that are fetched this early arrive in time from the shared cache


class Metric(NamedTuple):
    """What a local cost is, in descriptor byte units."""

    radius: int  # of the context
    cap: int  # tau
    euclidean: bool


class Distances(NamedTuple):
    """Two grids and the memory for comparing them."""

    probe: RowArray  # [j, i], a pixel's words in each vector
    reference: RowArray  # [v, u]
    metric: Metric
    diagonals: tuple[int, int]  # the least and greatest v - j that are needed
    blocks: RowArray  # the reference, arranged as in `norms`
    line: RowArray  # [i]: distances to one reference row
    sums: RowArray  # zeros; then [j % context, diagonal, block, i], cumulative along the diagonal
    tables: RowArray  # see _tables


def pixels(grid: Grid) -> RowArray:
    """View a grid as one vector of 64-bit words per pixel."""
    return as_rows(np.ascontiguousarray(grid).view(np.uint64))


def transpose(grid: Grid, name: str) -> Grid:
    """Return a grid with rows and columns exchanged, in the `scratch` memory of that name."""
    source = pixels(grid)
    transpose_into(source, out := scratch(name, source.size, source.dtype))
    return out.view(np.uint8).reshape(grid.shape[1], grid.shape[0], -1)


@kernel
def transpose_into(source: RowArray, out: RowArray) -> None:
    """Write a grid of `pixels` column by column."""
    height, width = source.shape
    for u in range(width):
        for v in range(height):
            rows(out)[u * height + v] = rows(source)[v * width + u]


def distances(
    probe: RowArray, reference: RowArray, metric: Metric, diagonals: tuple[int, int], stripes: int
) -> Distances:
    """Set up the comparison of two grids of `pixels`, for rows of costs with these stripes."""
    columns, (height, width) = probe.shape[1], reference.shape
    lanes, words = lanes_for(width), probe.itemsize // 8
    block, row = min(lanes, block_lanes()), row_type(lanes, 16, stripes)
    lines = (2 * metric.radius + 1) * (height + metric.radius) if metric.radius else 0
    return Distances(
        probe,
        reference,
        metric,
        diagonals,
        scratch("blocks", height * lanes // block, row_type(block * words, 64)),
        scratch("line", columns + 2 * _MARGIN, row),
        scratch("sums", (lines + 1) * columns * lanes // block, row_type(block)),
        _tables(width, stripes),
    )


# A mean of n distances is (sum + HALF[n]) * RECIPROCAL[n] >> 16.
_HALF = np.array([max(1, n // 2) for n in range(26)], np.uint16)
_RECIPROCAL = np.array([min(0xFFFF, -(-0x10000 // max(1, n))) for n in range(26)], np.uint16)


@functools.lru_cache(64)
def _tables(width: int, stripes: int) -> RowArray:
    """Masks of the lanes inside and outside the reference, then HALF and RECIPROCAL lane by lane.

    Those two follow for each count of usable context rows, and of probe columns left and right.
    """
    u = np.arange(lanes_for(width))
    table = [np.where(u < width, 0xFFFF, 0), np.where(u < width, 0, 0xFFFF)]
    for usable_rows, left, right in np.ndindex(6, 3, 3):
        usable = np.minimum(left, u) + np.clip(width - 1 - u, 0, right) + 1
        table += [_HALF[usable_rows * usable], _RECIPROCAL[usable_rows * usable]]
    return as_rows(np.array(table, np.uint16), stripes)


@routine
def _begin(d: Distances) -> None:
    """Arrange the reference in blocks and clear what has to read as zero."""
    height, width = d.reference.shape
    columns = d.probe.shape[1]
    source, blocks, line = rows(d.reference), rows(d.blocks), rows(d.line)
    words, lanes = lane_count(source), lane_count(line)
    block = lane_count(blocks) // words
    for v in range(height):
        for u in range(width):
            inside = place(line, u) & (block - 1)
            start = (v * lanes + place(line, u) - inside) * words + (inside >> 3 << 1 | inside & 1)
            for word in range(words):
                at = start + ((inside >> 1 & 3) * words + word) * (block >> 2)
                store_at(blocks, at, lane(source, v * width + u, word))
    for i in range(columns + 2 * _MARGIN):
        line[i] = splat(line, 0)
    zeros = _sums(d, -1, -1)
    for i in range(columns * lanes // block):
        zeros[i] = splat(zeros, 0)


@inline
def _sums(d: Distances, j: int, v: int) -> Rows:
    """The cumulative sums that end at probe row j and reference row v."""
    span = d.reference.shape[0] + d.metric.radius
    size = d.probe.shape[1] * (lane_count(rows(d.line)) // lane_count(rows(d.sums)))
    if j < 0 or v < 0:
        return rows(d.sums)
    return rows(d.sums) + (1 + j % (2 * d.metric.radius + 1) * span + (v - j) % span) * size


class _Strip(NamedTuple):
    """A probe row against one block of the reference, and where the results go."""

    probe: Rows
    columns: int
    block: Rows
    at: int  # the block's first place in a row
    out: Rows
    pitch: int
    context: bool
    line: Rows
    lesser: bool  # whether the line keeps what it holds where that is less
    here: Rows  # cumulative sums: for this row, the one before, and the one that leaves the context
    previous: Rows
    oldest: Rows


@inline
def _accumulate(strip: _Strip, i: int, distance: Vector) -> None:
    """Extend a diagonal's cumulative sum, and give the line the part of it that is in the context."""
    total = wrapping_add(strip.previous[i], distance)
    recent = wrapping_subtract(total, strip.oldest[i])
    if strip.lesser:
        recent = min(recent, load_at(strip.line + i, strip.at, recent))
    store_at(strip.line + i, strip.at, recent)
    strip.here[i] = total


@inline
def _compare(strip: _Strip, euclidean: bool) -> None:
    keep_loops_rolled()
    block = strip.block[0]
    for i in range(strip.columns):
        distance = block_l2(block, strip.probe[i]) if euclidean else block_l1(block, strip.probe[i])
        if strip.context:
            prefetch(strip.previous + i, _AHEAD)
            prefetch(strip.oldest + i, _AHEAD)
            _accumulate(strip, i, distance)
        else:
            store_at(strip.out + i * strip.pitch, strip.at, distance)


@inline
def _measure(d: Distances, j: int, v: int, out: Rows, pitch: int, lesser: bool) -> None:
    """Compare probe row j with reference row v.

    Without a context that gives the costs in `out`. With one it fills the line with the sums of
    the context rows that end here.
    """
    columns, context = d.probe.shape[1], 2 * d.metric.radius + 1
    probe, line = rows(d.probe) + j * columns, rows(d.line) + _MARGIN
    here, previous, oldest = _sums(d, j, v), _sums(d, j - 1, v - 1), _sums(d, j - context, v - context)
    lanes, size = lane_count(line), lane_count(here)
    keep_loops_rolled()
    for at in range(0, lanes, size):
        block = rows(d.blocks) + (v * lanes + at) // size
        strip = _Strip(
            probe, columns, block, at, out, pitch, context > 1, line, lesser, here, previous, oldest
        )
        if j >= d.probe.shape[0] or v >= d.reference.shape[0]:
            for i in range(columns):
                _accumulate(strip, i, splat(here, 0))
        elif d.metric.euclidean:  # a choice inside the loop would cost it its registers
            _compare(strip, True)
        else:
            prefetch_row(block + 1)
            _compare(strip, False)
        here, previous, oldest = here + columns, previous + columns, oldest + columns


@inline
def context_reach(radius: int, at: int, size: int, other_at: int, other_size: int) -> tuple[int, int]:
    """How far the context reaches back and ahead along one axis while inside both grids."""
    return min(radius, at, other_at), min(radius, size - 1 - at, other_size - 1 - other_at)


@inline
def _average_across(d: Distances, j: int, v: int, out: Rows, pitch: int, lesser: bool) -> None:
    """Finish the context along the line and write the means, or only those that are `lesser`."""
    height, columns = d.probe.shape
    radius, line, tables = d.metric.radius, rows(d.line) + _MARGIN, rows(d.tables)
    above, below = context_reach(radius, j, height, v, d.reference.shape[0])
    if d.reference.shape[1] < lane_count(line):
        for i in range(columns):
            line[i] = line[i] & tables[0]
    keep_loops_rolled()
    half = reciprocal = splat(line, 0)
    for i in range(columns):
        if i <= radius or i >= columns - radius:  # in between, the counts stay the same
            at = 2 + 2 * ((above + below + 1) * 9 + min(radius, i) * 3 + min(radius, columns - 1 - i))
            half, reciprocal = tables[at], tables[at + 1]
        before, after = (i - 2, i + 2) if radius == 2 else (-1, -1)  # zeros cost less than a branch
        left = wrapping_add(line[i - 1], shift(line[before], 1, 0))
        right = wrapping_add(line[i + 1], shift(line[after], -1, 0))
        total = wrapping_add(line[i], wrapping_add(shift(left, 1, 0), shift(right, -1, 0)))
        mean = as_row_of(out, multiply_high(wrapping_add(total, half), reciprocal))
        out[i * pitch] = min(mean, out[i * pitch]) if lesser else mean


@inline
def _cap(d: Distances, out: Rows, pitch: int) -> None:
    """Apply tau, and forbid the lanes outside the reference. Faces usually need neither."""
    if d.metric.cap < MAX_DISTANCE or d.reference.shape[1] < lane_count(out):
        outside = as_row_of(out, rows(d.tables)[1])
        for i in range(d.probe.shape[1]):
            out[i * pitch] = min(out[i * pitch], d.metric.cap) | outside


@routine
def distance_rows(d: Distances, j: int, count: int, out: Rows, pitch: int) -> None:
    """Write the local costs of probe row j to out[i * pitch + v]. Go through the rows in order from 0.

    Past row 0, a `count` below the context's side takes that many rows together. Then `out` gets a
    lower bound on the costs of them all, in which label v of row j + k counts as max(0, v - k).
    """
    radius, height = d.metric.radius, d.reference.shape[0]
    if j == 0:
        _begin(d)
    for ahead in range(j + radius if j else 0, j + radius + 1):
        first, stop = max(0, ahead + d.diagonals[0]), min(height + radius, ahead + d.diagonals[1] + 1)
        for end in range(first + 1 - count, stop):  # the last reference row in the context of (j, v)
            v = end - radius
            costs = out + max(0, v)
            # Sums of equally many distances can be compared as they are, and averaged only once.
            alike = min(j, v, d.probe.shape[0] - j - count, height - v - count) >= radius
            for k in range(max(0, -end), min(count, stop - end)):
                _measure(d, ahead + k, end + k, costs, pitch, alike and k > 0)
                if ahead >= radius and v + k >= 0 and (k == count - 1 or not alike):
                    if radius:
                        written = k > 0 and not alike if v > 0 else v > 1 - count
                        _average_across(d, j + k, v + k, costs, pitch, written)
                    _cap(d, costs, pitch)


@inline
def local_cost(probe: RowArray, reference: RowArray, metric: Metric, at: tuple[int, int, int, int]) -> int:
    """The cost that `distance_rows` gives for one (i, j, u, v)."""
    keep_loops_rolled()
    i, j, u, v = at
    (height, columns), (reference_height, width) = probe.shape, reference.shape
    above, below = context_reach(metric.radius, j, height, v, reference_height)
    left, right = context_reach(metric.radius, i, columns, u, width)
    total, words = 0, splat(rows(probe), 0)
    for dy in range(-above, below + 1):
        x, r = rows(probe) + ((j + dy) * columns + i), rows(reference) + ((v + dy) * width + u)
        for dx in range(-left, right + 1):
            if metric.euclidean:
                total += pixel_l2(x[dx], r[dx])
            else:
                words = wrapping_add(words, words_l1(x[dx], r[dx]))
    total += sum_of_words(words)
    count = (above + below + 1) * (left + right + 1)
    return min(metric.cap, (total + int(_HALF[count])) * int(_RECIPROCAL[count]) >> 16)
