"""The smoothness terms T_h and T_v: which steps neighbours may take, and what they cost.

A step's *deviation* is its difference from the undistorted step, (1, 0) along a row or (0, 1) down
a column. To *relax* a plane of costs is to give each label the cheapest of its allowed
predecessors plus the step's penalty.
"""

import functools
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.jit import inline, routine
from warpcore.kernels.memory import RowArray, as_rows, scratch, without_stripes
from warpcore.kernels.planes import cheapest
from warpcore.kernels.vector import (
    Rows,
    Vector,
    first_bit,
    keep_loops_rolled,
    lane,
    lane_count,
    load_at,
    rows,
    shift,
    splat,
    zero_lanes,
)

PenaltyKind: TypeAlias = Literal["none", "l1", "euclidean", "squared"]

UNLIMITED = 255
_CONE_MIDDLE, _CONE_WIDTH = 256, 640  # any vector fits at any offset, and divides the width


class Penalty(NamedTuple):
    """The price of a deviation, in descriptor byte units."""

    weight: float
    kind: PenaltyKind = "euclidean"


class Limits(NamedTuple):
    """Hard constraints on a deviation. The default is the nine steps of the paper's table I."""

    back: int = 1  # against the direction of travel
    ahead: int = 1
    across: int = 1


class Steps(NamedTuple):
    """Limits and penalties, and memory to relax a plane of the given size."""

    limits: Limits
    penalties: NDArray[np.int64]  # [|dv|, |du|]
    nine: bool  # whether the unrolled nine-step relaxation applies
    height: int
    width: int
    padded: RowArray  # a plane with a row of infinity between any two, for reading at any offset
    folded: RowArray
    cone: RowArray  # see _cone; empty unless `_spread` applies
    origins: NDArray[np.int32]  # room for every label, likewise


class Move(NamedTuple):
    """Where a label's predecessors lie: at (u + du + x, v + dv + y), for deviations x and y."""

    du: int
    dv: int
    x: tuple[int, int]  # least and greatest
    y: tuple[int, int]


@functools.lru_cache(32)
def penalty_table(penalty: Penalty) -> NDArray[np.int64]:
    """Return the integer penalty of each deviation [|dv|, |du|] (thesis eq. 2.5 and table 5.1)."""
    dv, du = np.indices((UNLIMITED + 1, UNLIMITED + 1))
    size = {"none": 0 * du, "l1": du + dv, "euclidean": np.hypot(du, dv), "squared": du**2 + dv**2}
    table: NDArray[np.int64] = np.rint(penalty.weight * size[penalty.kind]).astype(np.int64)
    return table


@functools.lru_cache(16)
def _cone(penalty: Penalty, row: np.dtype[np.void]) -> RowArray:
    """The penalty of each [|dv|, _CONE_MIDDLE + du], for loading as vectors."""
    lanes, du = row["lanes"], np.minimum(np.abs(np.arange(_CONE_WIDTH) - _CONE_MIDDLE), UNLIMITED)
    table = np.minimum(penalty_table(penalty)[:, du], np.iinfo(lanes.base).max)
    return as_rows(table.astype(lanes.base).reshape(-1, *lanes.shape))


_NO_ORIGINS = np.empty(0, np.int32)


def steps(
    limits: Limits, penalty: Penalty, size: tuple[int, int], like: RowArray, *, windowed: bool = False
) -> Steps:
    """Set up relaxation for planes of (height, width) whose rows have the type of `like`."""
    padded = scratch("steps", 2 * size[0] + 1, without_stripes(like.dtype))
    folded = scratch("folded", size[0], like.dtype)
    nine, cone, origins = limits == Limits() and not windowed, padded[:0], _NO_ORIGINS
    if min(limits) == UNLIMITED and penalty.kind != "squared":
        cone, origins = _cone(penalty, padded.dtype), np.empty(size[0] * size[1], np.int32)
    return Steps(limits, penalty_table(penalty), nine, *size, padded, folded, cone, origins)


@inline
def rightwards(s: Steps, slide: int) -> Move:
    """To the next pixel of a row, whose plane begins `slide` reference columns further right."""
    return Move(slide - 1, 0, (-s.limits.ahead, s.limits.back), (-s.limits.across, s.limits.across))


@inline
def leftwards(s: Steps, slide: int) -> Move:
    """The reverse of `rightwards`."""
    return Move(1 - slide, 0, (-s.limits.back, s.limits.ahead), (-s.limits.across, s.limits.across))


@inline
def downwards(s: Steps, slide: int) -> Move:
    """To the next pixel of a column, whose plane begins `slide` reference rows further down."""
    return Move(0, slide - 1, (-s.limits.across, s.limits.across), (-s.limits.ahead, s.limits.back))


@routine
def _relax(s: Steps, source: Rows, move: Move, out: Rows) -> None:
    """Relax a plane under any limits. Deviations x and -x cost the same, so they go together."""
    padded, folded = rows(s.padded), rows(s.folded)
    padded[0] = splat(out, -1)
    for v in range(s.height):
        padded[2 * v + 1] = source[v]
        padded[2 * v + 2] = out[v] = splat(out, -1)
    for size in range(min(max(-move.x[0], move.x[1]), s.width - 1 + abs(move.du)) + 1):
        # A shift by the full width reads nothing but infinity.
        left = move.du - size if -size >= move.x[0] else s.width
        right = move.du + size if size <= move.x[1] else s.width
        left, right = (max(-s.width, min(left, s.width)), max(-s.width, min(right, s.width)))
        for v in range(s.height):
            row = padded + (2 * v + 1)
            folded[v] = min(load_at(row, left, out), load_at(row, right, out))
        for y in range(max(move.y[0], 1 - s.height - move.dv), min(move.y[1], s.height - 1 - move.dv) + 1):
            price, dv = splat(out, s.penalties[abs(y), size]), move.dv + y
            for v in range(max(0, -dv), min(s.height, s.height - dv)):
                out[v] = min(out[v], folded[v + dv] + price)


@inline
def _cone_row(s: Steps, du: int, dv: int, like: Rows) -> Vector:
    """The penalty of the deviation (u + du, dv) in each lane u."""
    return load_at(rows(s.cone), abs(dv) * _CONE_WIDTH + _CONE_MIDDLE + du, like)


@routine
def _spread(s: Steps, source: Rows, move: Move, out: Rows) -> None:
    """Relax a plane without limits, under a penalty that is a norm.

    A label that costs more than reaching it from a neighbour, or from the cheapest label, is nobody's
    best predecessor, by the triangle inequality; 1 more allows for rounding. That leaves few origins.
    """
    straight, diagonal = splat(out, s.penalties[0, 1] + 1), splat(out, s.penalties[1, 1] + 1)
    (least, x, y), count = cheapest(source, s.height), 0
    for v in range(s.height):
        beside = min(source[v - 1], source[v + 1])
        moved = min(source[v] + straight, beside + diagonal)
        reached = min(beside + straight, min(shift(moved, 1, -1), shift(moved, -1, -1)))
        lead = min(reached, _cone_row(s, -x, v - y, out) + (least + 1)) - source[v]
        for start in range(0, lane_count(out), 64):
            leaders = zero_lanes(splat(out, 1) - lead, start)
            while leaders:
                s.origins[count] = v * lane_count(out) + start + first_bit(leaders)
                leaders, count = leaders & leaders - 1, count + 1
        out[v] = splat(out, -1)
    for k in range(count):
        y, x = divmod(np.int64(s.origins[k]), lane_count(out))
        cost = splat(out, lane(source, y, x))
        for v in range(s.height):
            out[v] = min(out[v], cost + _cone_row(s, move.du - x, v + move.dv - y, out))


@inline
def prices(s: Steps, like: Rows) -> tuple[Vector, Vector]:
    """The penalty of a straight deviation and what a diagonal one adds, for the `from_*` functions."""
    return splat(like, s.penalties[0, 1]), splat(like, s.penalties[1, 1] - s.penalties[0, 1])


@inline
def _nine_steps(source: Rows, du: int, v: int, price: tuple[Vector, Vector]) -> Vector:
    """For each u, the cheapest step from the 3 x 3 labels around (u + du, v); du is -1, 0 or 1."""
    straight, extra = price
    level, beside = source[v], min(source[v - 1], source[v + 1])
    aside = min(level, beside + extra)  # for a step that also deviates along u
    if du < 0:
        level, deviating = shift(level, 1, -1), min(aside, shift(min(beside, shift(aside, 1, -1)), 1, -1))
    elif du > 0:
        level, deviating = shift(level, -1, -1), min(aside, shift(min(beside, shift(aside, -1, -1)), -1, -1))
    else:
        deviating = min(beside, min(shift(aside, 1, -1), shift(aside, -1, -1)))
    return min(level, deviating + straight)


@routine
def _relax_whole(s: Steps, source: Rows, move: Move, out: Rows) -> None:
    if len(s.cone):
        _spread(s, source, move, out)
    elif s.limits == (1, 1, 1) and abs(move.du) <= 1 and abs(move.dv) <= 1:
        price = prices(s, out)
        for v in range(s.height):
            out[v] = _nine_steps(source, move.du, v + move.dv, price)
    else:
        _relax(s, source, move, out)


@inline
def prepare(s: Steps, source: Rows, move: Move, spare: Rows) -> Rows:
    """Return what the `from_*` functions read to give the rows of the relaxed `source`.

    Nine steps over a whole reference are relaxed row by row inside the caller's loop; all else goes
    through `spare` now.
    """
    if s.nine:
        return source
    _relax_whole(s, source, move, spare)
    return spare


@inline
def from_left(s: Steps, source: Rows, v: int, price: tuple[Vector, Vector]) -> Vector:
    """Row v of a plane relaxed `rightwards`."""
    return _nine_steps(source, -1, v, price) if s.nine else source[v]


@inline
def from_right(s: Steps, source: Rows, v: int, price: tuple[Vector, Vector]) -> Vector:
    """Row v of a plane relaxed `leftwards`."""
    return _nine_steps(source, 1, v, price) if s.nine else source[v]


@inline
def from_above(s: Steps, source: Rows, v: int, price: tuple[Vector, Vector]) -> Vector:
    """Row v of a plane relaxed `downwards`. It reads no row of `source` past v."""
    return _nine_steps(source, 0, v - 1, price) if s.nine else source[v]


@inline
def from_below(s: Steps, source: Rows, v: int, price: tuple[Vector, Vector]) -> Vector:
    """Row v of a plane relaxed upwards, by nine steps."""
    return from_above(s, source, v + 2, price)


@inline
def predecessor(s: Steps, source: Rows, move: Move, u: int, v: int) -> tuple[int, int, int]:
    """The relaxed cost of (u, v) and the label it came from. Ties go to the first in reading order."""
    keep_loops_rolled()
    u, v = u + move.du, v + move.dv
    least, best_u, best_v = 1 << 62, 0, 0
    for y in range(max(0, v + move.y[0]), min(s.height, v + move.y[1] + 1)):
        for x in range(max(0, u + move.x[0]), min(s.width, u + move.x[1] + 1)):
            # Unsigned indices need no test for counting from the end.
            cost = lane(source, y, x) + s.penalties[np.uint64(abs(y - v)), np.uint64(abs(x - u))]
            if cost < least:
                least, best_u, best_v = cost, x, y
    return least, best_u, best_v
