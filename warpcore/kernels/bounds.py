"""Lower bounds on an energy. Each stops as soon as it has passed `limit`.

Saturation only ever lowers a cost, so it cannot make a bound untrue.
"""

from warpcore.kernels.jit import kernel
from warpcore.kernels.memory import RowArray
from warpcore.kernels.steps import Steps, from_left, prepare, prices, rightwards
from warpcore.kernels.vector import rows
from warpcore.kernels.volume import Volume, cost_row, fill, plane, plane_minimum


@kernel
def pixel_bound(costs: Volume, limit: int) -> int:
    """The paper's bound (VI b): the sum of each pixel's least cost."""
    height, columns = costs.distances.probe.shape
    total = 0
    for j in range(height):
        cost_row(costs, j)
        for i in range(columns):
            total += plane_minimum(plane(costs.local, costs, i), costs.height)
        if total > limit:
            break
    return total


@kernel
def chain_bound(costs: Volume, s: Steps, work: RowArray, limit: int) -> int:
    """The sum of each row's cheapest path; on transposed grids, the column-chain bound.

    `work` holds three planes.
    """
    height, columns = costs.distances.probe.shape
    fill(rows(work), len(work), -1)
    chain, following, spare = plane(work, costs, 0), plane(work, costs, 1), plane(work, costs, 2)
    price, total = prices(s, chain), 0
    for j in range(height):
        cost_row(costs, j)
        for v in range(costs.height):
            chain[v] = plane(costs.local, costs, 0)[v]
        for i in range(1, columns):
            left = prepare(s, chain, rightwards(s, costs.origin_u[i] - costs.origin_u[i - 1]), spare)
            local = plane(costs.local, costs, i)
            for v in range(costs.height):
                following[v] = local[v] + from_left(s, left, v, price)
            chain, following = following, chain
        total += plane_minimum(chain, costs.height)
        if total > limit:
            break
    return total
