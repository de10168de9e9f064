"""Sequential tree-reweighted message passing under the nine-step constraints (paper IV-A).

Every pixel lies on one row chain and one column chain. Its belief, the local cost plus the four
incoming messages, is split between the two: rounded down for the row and up for the column. The
halves add up exactly, so the sum of the chains' minima is a true bound, and it never falls.

An edge stores one message. A pass reads it on the way in and replaces it with the reply.
"""

from typing import NamedTuple

from warpcore.kernels.energy import allowed_labels, step_costs
from warpcore.kernels.jit import inline, kernel, routine
from warpcore.kernels.memory import RowArray, scratch
from warpcore.kernels.planes import cheapest, fill, plane_minimum
from warpcore.kernels.steps import Limits, Steps, from_above, from_below, from_left, from_right, prices
from warpcore.kernels.vector import Rows, lane, lane_count, lowest, narrow, prefetch, rows, splat, widen
from warpcore.kernels.volume import (
    Mapping,
    Volume,
    cost_row,
    plane,
    planes,
    steps_over,
    volume,
)
from warpcore.stopping import checkpoint
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT, Pair, Solution

# Added while subtracting a message, since lanes are unsigned; no message exceeds it.
_BIAS = 1 << 28


class Messages(NamedTuple):
    """Planes without guards, indexed [j, i, v]."""

    local: RowArray  # in 16 bits
    across: RowArray  # on the edge to (i + 1, j)
    down: RowArray  # on the edge to (i, j + 1)
    work: RowArray  # four guarded planes


def ctrws(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution | None:
    """Return the best alignment of all iterations, stopping once it is proven optimal."""
    costs = volume(*pair.pixels, pair.metric(options), bits=32)
    s = steps_over(costs, Limits(), pair.penalty(options))
    count, wide = costs.distances.probe.size * costs.height, costs.local.dtype
    messages = Messages(
        scratch("history", count, costs.distances.line.dtype),
        scratch("across", count, wide),
        scratch("down", count, wide),
        planes("work", costs, 4),
    )
    _store_costs(costs, messages)
    best = Solution(NO_LIMIT, pair.empty_mapping())
    for iteration in range(options.iterations):
        for forwards in (True, False):
            checkpoint()
            if (bound := _sweep(costs, s, messages, forwards, forwards and not iteration)) > limit:
                return None
        mapping = pair.empty_mapping()
        _read_alignment(costs, s, messages, mapping)
        if (energy := pair.energy(options, mapping)) < best.energy:
            best = Solution(energy, mapping)
        if bound >= best.energy:
            break
    return best._replace(lower_bound=bound)


@inline
def _at(array: RowArray, costs: Volume, i: int, j: int) -> Rows:
    return rows(array) + (j * costs.distances.probe.shape[1] + i) * costs.height


@kernel
def _store_costs(costs: Volume, m: Messages) -> None:
    height, columns = costs.distances.probe.shape
    for j in range(height):
        cost_row(costs, j)
        for i in range(columns):
            for v in range(costs.height):
                _at(m.local, costs, i, j)[v] = narrow(plane(costs.local, costs, i)[v])
        fill(_at(m.across, costs, columns - 1, j), costs.height, 0)  # these edges lead out of the grid
    fill(_at(m.down, costs, 0, height - 1), columns * costs.height, 0)


@kernel
def _sweep(costs: Volume, s: Steps, m: Messages, forwards: bool, first: bool) -> int:
    """Visit every pixel in reading order, or its reverse, and return the lower bound.

    The `first` sweep takes the messages ahead of it as zero, so that they need no clearing.
    """
    height, columns = costs.distances.probe.shape
    row_half, column_half, nothing = plane(m.work, costs, 0), plane(m.work, costs, 1), plane(m.work, costs, 2)
    fill(rows(m.work), len(m.work), -1)
    fill(nothing, costs.height, 0)
    outside, bound = rows(costs.outside)[0], 0
    for visit in range(height * columns):
        j, i = divmod(visit if forwards else height * columns - 1 - visit, columns)
        local = _at(m.local, costs, i, j)
        left = _at(m.across, costs, i - 1, j) if i else nothing
        right = _at(m.across, costs, i, j) if i < columns - 1 else nothing
        up = _at(m.down, costs, i, j - 1) if j else nothing
        down = _at(m.down, costs, i, j) if j < height - 1 else nothing
        next_across, next_down = (right, down) if forwards else (left, up)
        if first:
            right = down = nothing
        old_across, old_down = (right, down) if forwards else (left, up)
        step = costs.height if forwards else -costs.height
        behind = up if forwards else down
        for v in range(costs.height):
            for u in range(0, lane_count(behind), 16):
                prefetch(behind + (step + v), u)
                prefetch(local + (step + v), u)
            belief = widen(local[v]) + left[v] + right[v] + up[v] + down[v]
            half = belief >> 1
            row_half[v] = (half + _BIAS - old_across[v]) | outside
            column_half[v] = (belief - half + _BIAS - old_down[v]) | outside
        row_ends = i == (columns - 1 if forwards else 0)
        column_ends = j == (height - 1 if forwards else 0)
        bound += _pass_on(costs, s, m, row_half, next_across, (True, forwards, row_ends))
        bound += _pass_on(costs, s, m, column_half, next_down, (False, forwards, column_ends))
    return bound


@routine
def _pass_on(
    costs: Volume, s: Steps, m: Messages, half: Rows, edge: Rows, way: tuple[bool, bool, bool]
) -> int:
    """Send a chain's half of a belief over an edge, less its minimum, and return that minimum."""
    along_row, forwards, chain_ends = way
    if chain_ends:
        return plane_minimum(half, costs.height) - _BIAS
    relaxed, outside = plane(m.work, costs, 3), rows(costs.outside)[0]
    price, least = prices(s, half), splat(half, -1)
    ahead = edge + (costs.height if forwards else -costs.height)  # the next pixel's, which is not in cache
    for v in range(costs.height):
        for u in range(0, lane_count(edge), 16):
            prefetch(ahead + v, u)
        if along_row:
            row = from_left(s, half, v, price) if forwards else from_right(s, half, v, price)
        else:
            row = from_above(s, half, v, price) if forwards else from_below(s, half, v, price)
        relaxed[v] = row
        least = min(least, row | outside)
    floor: int = lowest(least)
    for v in range(costs.height):
        edge[v] = min(relaxed[v] - floor, _BIAS)
    return floor - _BIAS


@kernel
def _read_alignment(costs: Volume, s: Steps, m: Messages, mapping: Mapping) -> None:
    """After a backward pass, give each pixel the best label that its placed neighbours allow."""
    height, columns = costs.distances.probe.shape
    first = plane(m.work, costs, 0)
    for v in range(costs.height):
        first[v] = widen(rows(m.local)[v]) + rows(m.across)[v] + rows(m.down)[v]
    _, mapping[0, 0, 0], mapping[0, 0, 1] = cheapest(first, costs.height)
    for visit in range(1, height * columns):
        j, i = divmod(visit, columns)
        left, up = mapping[j, max(i - 1, 0)], mapping[max(j - 1, 0), i]
        least, (us, vs) = NO_LIMIT, allowed_labels(left, up, (i, j), (costs.width, costs.height))
        for v in vs:
            for u in us:
                cost = lane(_at(m.local, costs, i, j), v, u) + step_costs(s.penalties, left, up, (i, j, u, v))
                cost += lane(_at(m.across, costs, i, j), v, u) + lane(_at(m.down, costs, i, j), v, u)
                if cost < least:
                    least, mapping[j, i, 0], mapping[j, i, 1] = cost, u, v
