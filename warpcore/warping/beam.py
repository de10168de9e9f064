"""The full first-order model (thesis 2.2) by beam search over pixels in reading order.

A hypothesis is summed up by its frontier, the newest label in each column. Of hypotheses with the
same frontier only the cheapest can win, so a beam that holds every frontier finds the optimum.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.errors import invalid_option
from warpcore.kernels.energy import allowed_labels, step_costs
from warpcore.kernels.jit import allocating_kernel, inline, kernel
from warpcore.kernels.steps import penalty_table
from warpcore.kernels.vector import lane
from warpcore.kernels.volume import Mapping, Volume, cost_row, plane, volume
from warpcore.stopping import stretches
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT, Pair, Solution, check_boundary

MAX_SIDE = 32
_STRETCH = 100_000  # hypotheses that are extended between checkpoints, in about 0.1 s


class Beam(NamedTuple):
    """The hypotheses, cheapest first. A first index of two tells the last pixel's from this one's."""

    frontiers: NDArray[np.int32]  # [2, hypothesis, column, (u, v)]
    energies: NDArray[np.int64]  # [2, hypothesis]
    prints: NDArray[np.uint64]  # [2, hypothesis]: the frontiers' fingerprints
    trail: NDArray[np.int16]  # [pixel, hypothesis, (parent, u, v)]


def beam_2dw(pair: Pair, options: Options, limit: int = NO_LIMIT) -> Solution | None:
    """Minimise paper eq. 2 under the nine-step constraints, as far as the beam allows."""
    if (side := max(*pair.probe.shape[:2], *pair.reference.shape[:2])) > MAX_SIDE:
        raise invalid_option(
            f"The grid is too large for beam-2dw: {side} a side, where the limit is {MAX_SIDE}."
        )
    check_boundary(pair, options)
    costs, mapping = volume(*pair.pixels, pair.metric(options)), pair.empty_mapping()
    penalties = penalty_table(pair.penalty(options))
    (height, columns), width, alive = mapping.shape[:2], options.beam_width, 1
    beam = Beam(
        np.zeros((2, width, columns, 2), np.int32),
        np.zeros((2, width), np.int64),
        np.zeros((2, width), np.uint64),
        np.empty((height * columns, width, 3), np.int16),
    )
    for stretch in stretches(height * columns, _STRETCH // width):
        energy, alive = _extend(costs, penalties, beam, (*stretch, alive), (options.boundary, limit))
        if energy > limit:
            return None
    _trace_back(beam.trail, mapping)
    return Solution(energy, mapping)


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
def _extend(
    costs: Volume,
    penalties: NDArray[np.int64],
    beam: Beam,
    progress: tuple[int, int, int],
    rules: tuple[bool, int],
) -> tuple[int, int]:
    """Extend the living hypotheses over some pixels. Return the least energy, and how many live on."""
    (start, stop, alive), (boundary, limit) = progress, rules
    frontiers, energies, prints, trail = beam
    (height, columns), beam_width = costs.distances.probe.shape, energies.shape[1]
    room = max(9 * beam_width, costs.height * costs.width)
    offers, offered = np.empty((room, 3), np.int16), np.empty(room, np.int64)
    energy = 0
    for visit in range(start, stop):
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
        energy = energies[new, 0]
        if energy > limit:
            break
    return energy, alive


@kernel
def _trace_back(trail: NDArray[np.int16], mapping: Mapping) -> None:
    (height, columns), hypothesis = mapping.shape[:2], 0
    for visit in range(height * columns - 1, -1, -1):
        j, i = divmod(visit, columns)
        mapping[j, i, 0], mapping[j, i, 1] = trail[visit, hypothesis, 1], trail[visit, hypothesis, 2]
        hypothesis = trail[visit, hypothesis, 0]
