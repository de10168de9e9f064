"""Pseudo-2D warping (thesis 2.3.2, 3.2 and 3.3): each probe column goes to one strip of the reference.

The grids are transposed, so that a probe column is a row of the cost volume, a plane's rows are
reference columns, and its lanes run down them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.jit import inline, kernel, routine
from warpcore.kernels.memory import GUARD, RowArray, scratch
from warpcore.kernels.planes import cheapest, fill
from warpcore.kernels.steps import Steps, from_left, predecessor, prepare, prices, rightwards, steps
from warpcore.kernels.vector import Rows, lane, rows, shift, splat
from warpcore.kernels.volume import Mapping, Volume, cost_row, plane, volume
from warpcore.warping.options import Options
from warpcore.warping.problem import (
    NO_LIMIT,
    Pair,
    Solution,
    check_boundary,
    in_narrowest_lanes,
    step_limits,
)


class Strips(NamedTuple):
    """The shape of a strip, and the memory for aligning columns to strips."""

    reach: int  # reference columns on each side of the centre
    deviation: bool
    boundary: bool
    paths: RowArray  # a plane of the strip's width for each pixel of a column, and a spare
    scores: NDArray[np.int64]  # D(i, u) of thesis eq. 3.5 and 3.10
    totals: NDArray[np.int64]  # the least energy of columns 0 to i that ends at u
    before: NDArray[np.int64]  # and the centre of column i - 1 on the way there


def pseudo_2d(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution | None:
    """Minimise thesis eq. 3.8, which for a strip of width 1 is eq. 3.4."""
    check_boundary(pair, options)
    grids, metric = pair.transposed().pixels, pair.metric(options)
    (columns, height), (width, depth) = grids[0].shape, grids[1].shape
    reach = min(options.strip_width // 2, width - 1)
    mapping, centres, energy = pair.empty_mapping(), np.empty(columns, np.int64), 0

    def attempt(bits: int) -> bool:
        nonlocal energy
        costs = volume(*grids, metric, bits=bits)
        s = steps(step_limits(options), pair.penalty(options), (2 * reach + 1, depth), costs.local)
        paths = scratch("paths", (max(height, 2) + 1) * (s.height + GUARD) + GUARD, costs.local.dtype)
        tables = np.full((3, columns, width), NO_LIMIT)
        strips = Strips(reach, options.deviation, options.boundary, paths, *tables)
        energy = _choose_centres(costs, s, strips, centres, limit)
        if energy > limit:
            return True
        if strips.scores[np.arange(columns), centres].max() >= 2**bits - 1:
            return False
        # Only the chosen strips are traced, so only their distances are computed again.
        offsets, margin = centres - np.arange(columns), reach + options.deviation
        diagonals = int(offsets.min()) - margin, int(offsets.max()) + margin
        _trace_columns(volume(*grids, metric, bits=bits, diagonals=diagonals), s, strips, centres, mapping)
        return True

    in_narrowest_lanes(attempt)
    return Solution(energy, mapping) if energy <= limit else None


@inline
def _path(s: Steps, strips: Strips, index: int) -> Rows:
    return rows(strips.paths) + (GUARD + index * (s.height + GUARD))


@routine
def _align_column(costs: Volume, s: Steps, strips: Strips, centre: int, keep: int) -> tuple[int, int, int]:
    """Align the current column to a strip; pixel j's costs stay in path `j & keep`.

    Return the score and the last pixel's lane and row.
    """
    height = costs.distances.probe.shape[1]
    spare = _path(s, strips, max(height, 2))
    price, here = prices(s, spare), spare
    first, last = max(0, strips.reach - centre), min(s.height, costs.height + strips.reach - centre)
    for j in range(height):
        source = prepare(s, here, rightwards(s, 0), spare) if j else here
        here, local = _path(s, strips, j & keep), plane(costs.local, costs, j) + (centre - strips.reach)
        for k in range(s.height):
            if not first <= k < last:
                here[k] = splat(here, -1)
                continue
            cost = local[k] + s.penalties[0, abs(k - strips.reach)]
            if strips.deviation:
                cost = min(cost, min(local[k - 1], local[k + 1]))
            if j:
                cost = cost + from_left(s, source, k, price)
            elif strips.boundary:
                cost = cost | shift(splat(here, -1), 1, 0)
            here[k] = cost
    if strips.boundary:
        return lane(here, 0, s.width - 1), s.width - 1, 0
    return cheapest(here, s.height)


@kernel
def _choose_centres(costs: Volume, s: Steps, strips: Strips, centres: NDArray[np.int64], limit: int) -> int:
    """Solve thesis eq. 3.6 and return the energy, or a lower bound that has passed `limit`."""
    columns, height = costs.distances.probe.shape
    fill(rows(strips.paths), len(strips.paths), -1)
    fill(rows(costs.local), len(costs.local), -1)
    least, best = 0, 0
    for i in range(columns):
        cost_row(costs, i)
        least = NO_LIMIT
        for u in range(costs.height):
            total = NO_LIMIT if i or (strips.boundary and u) else 0
            for previous in range(max(0, u - 1 - s.limits.ahead), u + 1 if i else 0):
                candidate = strips.totals[i - 1, previous] + height * s.penalties[0, abs(u - previous - 1)]
                if candidate < total:
                    total, strips.before[i, u] = candidate, previous
            if total < NO_LIMIT:
                strips.scores[i, u] = _align_column(costs, s, strips, u, 1)[0]
                strips.totals[i, u] = total + strips.scores[i, u]
                if strips.totals[i, u] < least:
                    least, best = strips.totals[i, u], u
        if least > limit:
            return least
    centres[-1] = costs.height - 1 if strips.boundary else best
    for i in range(columns - 1, 0, -1):
        centres[i - 1] = strips.before[i, centres[i]]
    energy: int = strips.totals[-1, centres[-1]]
    return energy


@kernel
def _trace_columns(
    costs: Volume, s: Steps, strips: Strips, centres: NDArray[np.int64], mapping: Mapping
) -> None:
    height = mapping.shape[0]
    for i in range(len(centres)):
        cost_row(costs, i)
        _, v, k = _align_column(costs, s, strips, centres[i], -1)
        for j in range(height - 1, -1, -1):
            local, u = plane(costs.local, costs, j), centres[i] + k - strips.reach
            if strips.deviation:
                for beside in (centres[i] - 1, centres[i] + 1):
                    u = beside if lane(local, beside, v) < lane(local, u, v) else u
            mapping[j, i, 0], mapping[j, i, 1] = u, v
            if j:
                _, v, k = predecessor(s, _path(s, strips, j - 1), rightwards(s, 0), v, k)
