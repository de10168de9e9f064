"""Lower bounds on an algorithm's energy. Each stops as soon as it has passed `limit`."""

from warpcore.kernels.jit import inline, kernel
from warpcore.kernels.memory import RowArray
from warpcore.kernels.planes import fill, plane_minimum
from warpcore.kernels.steps import Steps, from_left, prepare, prices, rightwards
from warpcore.kernels.vector import rows
from warpcore.kernels.volume import Volume, cost_row, least_cost_row, plane, planes, steps_over, volume
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT, Pair, row_stretches, step_limits
from warpcore.warping.trees import within_range
from warpcore.warping.zero_order import choose_alone

# Neighbouring rows share four fifths of a context of 5. One chain through the least of their costs bounds
# them all, saves most of the work beside the distances, and is about 2% weaker for each further row.
_MOST_SHARING = 4
# Another row shares a chain for each such part of the remaining rows that seems not to be needed. On
# training people, anything from 0.04 to 0.08 was as fast.
_SPARE_TO_SHARE = 0.05


def pixel_bound(pair: Pair, options: Options, limit: int = NO_LIMIT, *, ranged: bool = False) -> int:
    """The paper's bound (VI b), the sum of each pixel's least cost. It holds for every algorithm."""
    pull = within_range(pair, options) if ranged else None
    return choose_alone(volume(*pair.pixels, pair.metric(options), pull=pull), pair.empty_mapping(), limit)


def column_bound(pair: Pair, options: Options, limit: int = NO_LIMIT, *, ranged: bool = False) -> int:
    """The sum of each column's cheapest path. It holds where columns obey the options' constraints.

    On the way to passing `limit`, it may take less for some columns.
    """
    (costs, s, work), total = row_chains(pair.transposed(), options, ranged=ranged), 0
    for stretch in row_stretches(costs, s):
        if (total := total + sum_chains(costs, s, work, stretch, limit - total)) > limit:
            break
    return total


def row_chains(pair: Pair, options: Options, *, ranged: bool) -> tuple[Volume, Steps, RowArray]:
    """Set up `sum_chains`."""
    costs = volume(*pair.pixels, pair.metric(options), pull=within_range(pair, options) if ranged else None)
    return costs, steps_over(costs, step_limits(options), pair.penalty(options)), planes("work", costs, 3)


@inline
def _sharing(costs: Volume, done: int, left: int, total: int, limit: int) -> int:
    """How many rows should share the next chain: the further ahead the sum is, the more."""
    if not total or limit >= NO_LIMIT // 2 or costs.distances.metric.radius < 2 or len(costs.anchors):
        return 1
    needed = 1 + done * ((limit - total) / total)  # rows, at the pace so far
    return max(1, int(min(needed, 1 + (left / needed - 1) / _SPARE_TO_SHARE, _MOST_SHARING)))


@kernel
def sum_chains(costs: Volume, s: Steps, work: RowArray, stretch: tuple[int, int], limit: int) -> int:
    """Add up some rows' cheapest paths. Saturation only lowers the sum, so it stays a bound."""
    (height, columns), (j, stop) = costs.distances.probe.shape, stretch
    fill(rows(work), len(work), -1)
    left, here, spare = plane(work, costs, 0), plane(work, costs, 1), plane(work, costs, 2)
    price, total = prices(s, here), 0
    while j < stop:
        count = min(stop - j, _sharing(costs, j - stretch[0], height - j, total, limit))
        if count == 1:
            cost_row(costs, j)
        else:
            least_cost_row(costs, j, count)
        for v in range(costs.height):
            left[v] = plane(costs.local, costs, 0)[v]
        for i in range(1, columns):
            source = prepare(s, left, rightwards(s, costs.origin_u[i] - costs.origin_u[i - 1]), spare)
            local = plane(costs.local, costs, i)
            for v in range(costs.height):
                here[v] = local[v] + from_left(s, source, v, price)
            left, here = here, left
        j, total = j + count, total + count * plane_minimum(left, costs.height)
        if total > limit:
            break
    return total
