"""No warping, and zero-order warping (thesis 2.3.1), in which each pixel chooses alone."""

from warpcore.kernels.jit import kernel
from warpcore.kernels.planes import cheapest
from warpcore.kernels.volume import Mapping, Pull, Volume, cost_row, plane, proportional, volume
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT, Pair, Solution


def rigid(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution | None:
    """Compare each probe pixel with the reference pixel in the same place."""
    mapping = proportional(pair.probe.shape, pair.reference.shape)
    return Solution(pair.data_term(options, mapping), mapping)


def zow(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution | None:
    """Minimise thesis eq. 2.20."""
    pull = Pull(
        proportional(pair.probe.shape, pair.reference.shape), pair.penalty(options), options.warp_range
    )
    mapping = pair.empty_mapping()
    energy = choose_alone(volume(*pair.pixels, pair.metric(options), pull=pull), mapping, limit)
    return Solution(energy, mapping) if energy <= limit else None


@kernel
def choose_alone(costs: Volume, mapping: Mapping, limit: int) -> int:
    """Give each pixel its cheapest label and return the sum, or a partial sum past `limit`."""
    total = 0
    for j in range(mapping.shape[0]):
        cost_row(costs, j)
        for i in range(mapping.shape[1]):
            cost, u, v = cheapest(plane(costs.local, costs, i), costs.height)
            mapping[j, i, 0], mapping[j, i, 1] = costs.origin_u[i] + u, costs.origin_v[j] + v
            total += cost
        if total > limit:
            break
    return total
