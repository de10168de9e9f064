"""The full first-order model (thesis 2.2) by beam search over pixels in reading order.

A hypothesis is summed up by its frontier, the newest label in each column. Of hypotheses with the
same frontier only the cheapest can win, so a beam that holds every frontier finds the optimum.
"""

import numpy as np
from numpy.typing import NDArray

from warpcore.errors import invalid_option
from warpcore.kernels.energy import allowed_labels, step_costs
from warpcore.kernels.jit import allocating_kernel, inline
from warpcore.kernels.steps import penalty_table
from warpcore.kernels.vector import lane
from warpcore.kernels.volume import Mapping, Volume, cost_row, plane, volume
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT, Pair, Solution, check_boundary

MAX_SIDE = 32


def beam_2dw(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution | None:
    """Minimise paper eq. 2 under the nine-step constraints, as far as the beam allows."""
    if (side := max(*pair.probe.shape[:2], *pair.reference.shape[:2])) > MAX_SIDE:
        raise invalid_option(
            f"The grid is too large for beam-2dw: {side} a side, where the limit is {MAX_SIDE}."
        )
    check_boundary(pair, options)
    costs, mapping = volume(*pair.pixels, pair.metric(options)), pair.empty_mapping()
    penalties = penalty_table(pair.penalty(options))
    energy = _search(costs, penalties, (options.beam_width, options.boundary, limit), mapping)
    return Solution(energy, mapping) if energy <= limit else None


@inline
def _reaches_borders(at: int, size: int, label: int, labels: int) -> bool:
    """Whether steps of at most 2 lead from the first label through this one to the last."""
    return label <= 2 * at and labels - 1 - label <= 2 * (size - 1 - at)


@inline
def _fingerprint(column: int, u: int, v: int) -> np.uint64:
    """Scramble a frontier entry. Entries combine by XOR; a 64-bit clash would only narrow the beam."""
    x = np.uint64((column * MAX_SIDE + u) * MAX_SIDE + v + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return x ^ x >> np.uint64(29)


@allocating_kernel
def _search(
    costs: Volume, penalties: NDArray[np.int64], rules: tuple[int, bool, int], mapping: Mapping
) -> int:
    beam_width, boundary, limit = rules
    height, columns = costs.distances.probe.shape
    frontiers = np.zeros((2, beam_width, columns, 2), np.int32)
    energies, prints = np.zeros((2, beam_width), np.int64), np.zeros((2, beam_width), np.uint64)
    trail = np.empty((height * columns, beam_width, 3), np.int16)  # parent, u, v
    room = max(9 * beam_width, costs.height * costs.width)
    offers, offered = np.empty((room, 3), np.int16), np.empty(room, np.int64)
    alive = 1
    for visit in range(height * columns):
        j, i = divmod(visit, columns)
        if i == 0:
            cost_row(costs, j)
        old, new, count = visit & 1, 1 - (visit & 1), 0
        for parent in range(alive):
            left, up = frontiers[old, parent, max(i - 1, 0)], frontiers[old, parent, i]
            us, vs = allowed_labels(left, up, (i, j), (costs.width, costs.height))
            for v in vs:
                for u in us:
                    if not boundary or (
                        _reaches_borders(i, columns, u, costs.width)
                        and _reaches_borders(j, height, v, costs.height)
                    ):
                        cost = lane(plane(costs.local, costs, i), v, u) + step_costs(
                            penalties, left, up, (i, j, u, v)
                        )
                        offered[count] = energies[old, parent] + cost
                        offers[count, 0], offers[count, 1], offers[count, 2] = parent, u, v
                        count += 1
        seen, alive = {np.uint64(0)}, 0
        for offer in np.argsort(offered[:count], kind="mergesort"):
            parent, u, v = offers[offer, 0], offers[offer, 1], offers[offer, 2]
            mark = prints[old, parent] ^ _fingerprint(i, u, v)
            if j:
                mark ^= _fingerprint(i, frontiers[old, parent, i, 0], frontiers[old, parent, i, 1])
            if mark in seen:
                continue
            seen.add(mark)
            for k in range(columns):
                for axis in range(2):
                    frontiers[new, alive, k, axis] = frontiers[old, parent, k, axis]
            frontiers[new, alive, i, 0], frontiers[new, alive, i, 1] = u, v
            trail[visit, alive, 0], trail[visit, alive, 1], trail[visit, alive, 2] = parent, u, v
            energies[new, alive], prints[new, alive] = offered[offer], mark
            alive += 1
            if alive == beam_width:
                break
        energy: int = energies[new, 0]
        if energy > limit:
            return energy
    hypothesis = 0
    for visit in range(height * columns - 1, -1, -1):
        j, i = divmod(visit, columns)
        mapping[j, i, 0], mapping[j, i, 1] = trail[visit, hypothesis, 1], trail[visit, hypothesis, 2]
        hypothesis = trail[visit, hypothesis, 0]
    return energy
