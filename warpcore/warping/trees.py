"""Tree-serial dynamic programming (thesis 2.3.3, 3.4 and 3.5; paper III-A and IV-B).

Each probe column is the stem of a tree whose branches are all the rows. With d the local cost:

    F[i, j] = d[i, j] + relax(F[i - 1, j])                          along the row,
    B[i, j] = d[i, j] + relax(B[i + 1, j])                          and back,
    S[i, j] = F[i, j] + relax(B[i + 1, j]) + relax(S[i, j - 1])     down the stem.

The stems' best paths together are the alignment, and paper eq. 2 on it is the energy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.jit import inline, kernel, routine
from warpcore.kernels.memory import RowArray, scratch
from warpcore.kernels.planes import cheapest, fill
from warpcore.kernels.steps import (
    Penalty,
    Steps,
    downwards,
    from_above,
    from_left,
    from_right,
    leftwards,
    predecessor,
    prepare,
    prices,
    rightwards,
)
from warpcore.kernels.vector import (
    Rows,
    infinity,
    keep_loops_rolled,
    lane_count,
    lowest,
    place,
    prefetch,
    rows,
    splat,
    stream,
)
from warpcore.kernels.volume import (
    Mapping,
    Pull,
    Volume,
    cost_row,
    plane,
    planes,
    proportional,
    steps_over,
    volume,
)
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT, Pair, Solution, in_narrowest_lanes, row_stretches, step_limits

_CACHED_COSTS = 1 << 21  # a longer history is written past the processor's caches


def ctsdp(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution:
    """Hard constraints between neighbours, and every reference pixel as a label."""
    mapping = align_stems(pair, options, None)
    return Solution(pair.energy(options, mapping), mapping)


def tsdp_w(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution:
    """Labels within the warp range."""
    mapping = align_stems(pair, options, within_range(pair, options))
    return Solution(pair.energy(options, mapping), mapping)


def itsdp(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution:
    """Start from `ctsdp`; then each pixel also pays T_v to where its upper neighbour went before."""
    mapping = align_stems(pair, options, None)
    for _ in range(options.iterations):
        anchors = np.roll(mapping, 1, axis=0) + np.array([0, 1], np.int32)
        previous, mapping = (
            mapping,
            align_stems(pair, options, Pull(anchors, pair.penalty(options), first_row=1)),
        )
        if np.array_equal(previous, mapping):
            break
    return Solution(pair.energy(options, mapping), mapping)


def within_range(pair: Pair, options: Options) -> Pull:
    """Return the absolute position constraints of thesis eq. 2.7 and 2.8."""
    return Pull(proportional(pair.probe.shape, pair.reference.shape), Penalty(0), options.warp_range)


class Forest(NamedTuple):
    """The memory of all the trees."""

    stems: RowArray  # S[i, j] of the current row, a plane for each i
    floors: NDArray[np.int64]  # each plane's least value, taken off in the next row to keep S small
    history: RowArray  # S[j, i, v], for tracing back
    work: RowArray  # four planes


def forest(costs: Volume) -> Forest:
    """Return scratch memory for `trace_stems`."""
    height, columns = costs.distances.probe.shape
    history = scratch("history", height * columns * costs.height, costs.local.dtype)
    return Forest(
        planes("stems", costs, columns), np.zeros(columns, np.int64), history, planes("work", costs, 4)
    )


def align_stems(pair: Pair, options: Options, pull: Pull | None) -> Mapping:
    """Return the best path of every stem."""
    mapping = pair.empty_mapping()

    def attempt(bits: int) -> bool:
        costs = volume(*pair.pixels, pair.metric(options), bits=bits, pull=pull)
        steps = steps_over(costs, step_limits(options), pair.penalty(options))
        trees = forest(costs)
        return all(
            trace_stems(costs, steps, trees, stretch, mapping) for stretch in row_stretches(costs, steps)
        )

    in_narrowest_lanes(attempt)
    return mapping


@kernel
def trace_stems(costs: Volume, s: Steps, trees: Forest, stretch: tuple[int, int], mapping: Mapping) -> bool:
    """Grow the stems by some rows, and after the last write their best paths to `mapping`.

    Return False if one of those met a saturated cost.
    """
    start, stop = stretch
    if start == 0:
        fill(rows(trees.work), len(trees.work), -1)
        fill(rows(trees.stems), len(trees.stems), -1)
    for j in range(start, stop):
        cost_row(costs, j)
        _forward(costs, s, trees, j)
        _backward(costs, s, trees, j)
    return stop < mapping.shape[0] or _trace_back(costs, s, trees, mapping)


@inline
def _history(costs: Volume, trees: Forest, i: int, j: int) -> Rows:
    return rows(trees.history) + (j * len(trees.floors) + i) * costs.height


@inline
def _advance(
    s: Steps, sources: tuple[Rows, Rows, Rows], here: Rows, stem: Rows, at: tuple[int, int, int]
) -> None:
    """Write F of one pixel to `here`, and F + relax(S) less a floor to its stem."""
    keep_loops_rolled()
    (local, left, above), (i, j, least) = sources, at
    price, floor = prices(s, here), splat(stem, least)
    for v in range(s.height - 1, -1, -1):  # upwards, so that the stem can change in place
        here[v] = branch = local[v] + from_left(s, left, v, price) if i else local[v]
        stem[v] = branch + (from_above(s, above, v, price) - floor) if j else branch


@routine
def _forward(costs: Volume, s: Steps, trees: Forest, j: int) -> None:
    """Compute F along row j, and make each stem F + relax(S)."""
    left, here = plane(trees.work, costs, 0), plane(trees.work, costs, 1)
    for i in range(len(trees.floors)):
        local, stem = plane(costs.local, costs, i), plane(trees.stems, costs, i)
        branch_source, stem_source, at = left, stem, (i, j, trees.floors[i])
        if s.nine and i and j:  # apart, so that the usual pixel gets a loop without tests
            _advance(s, (local, left, stem), here, stem, at)
        else:
            if i:
                move = rightwards(s, costs.origin_u[i] - costs.origin_u[i - 1])
                branch_source = prepare(s, left, move, plane(trees.work, costs, 2))
            if j:
                move = downwards(s, costs.origin_v[j] - costs.origin_v[j - 1])
                stem_source = prepare(s, stem, move, plane(trees.work, costs, 3))
            _advance(s, (local, branch_source, stem_source), here, stem, at)
        left, here = here, left


@routine
def _backward(costs: Volume, s: Steps, trees: Forest, j: int) -> None:
    """Compute B along row j, and add relax(B) to each stem."""
    right, here = plane(trees.work, costs, 0), plane(trees.work, costs, 1)
    price, last = prices(s, here), len(trees.floors) - 1
    cached = len(trees.history) * lane_count(here) <= _CACHED_COSTS
    for i in range(last, -1, -1):
        local, stem, kept = (
            plane(costs.local, costs, i),
            plane(trees.stems, costs, i),
            _history(costs, trees, i, j),
        )
        source, least = right, splat(stem, -1)
        if i < last:
            move = leftwards(s, costs.origin_u[i + 1] - costs.origin_u[i])
            source = prepare(s, right, move, plane(trees.work, costs, 2))
        for v in range(costs.height):
            branch = from_right(s, source, v, price) if i < last else splat(stem, 0)
            here[v] = branch + local[v]
            stem[v] = total = stem[v] + branch
            least = min(least, total)
            if cached:
                kept[v] = total
            else:
                stream(kept + v, total)
        trees.floors[i] = lowest(least)
        right, here = here, right


@routine
def _trace_back(costs: Volume, s: Steps, trees: Forest, mapping: Mapping) -> bool:
    last, columns = mapping.shape[0] - 1, mapping.shape[1]
    for j in range(last, -1, -1):
        for i in range(columns):
            if j == last:
                cost, u, v = cheapest(plane(trees.stems, costs, i), costs.height)
            else:
                u, v = mapping[j + 1, i, 0] - costs.origin_u[i], mapping[j + 1, i, 1] - costs.origin_v[j + 1]
                move = downwards(s, costs.origin_v[j + 1] - costs.origin_v[j])
                cost, u, v = predecessor(s, _history(costs, trees, i, j), move, u, v)
            if cost >= infinity(rows(trees.stems)):
                return False
            mapping[j, i, 0], mapping[j, i, 1] = costs.origin_u[i] + u, costs.origin_v[j] + v
            for above in range(3):
                row = _history(costs, trees, i, j - 1) + (v - above)
                prefetch(row, place(row, max(u - 1, 0)))
                prefetch(row, place(row, u + 1))
    return True
