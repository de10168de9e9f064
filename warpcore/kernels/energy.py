"""The energy of a given alignment, in the same integer costs that the searches use, or in floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.distances import Metric, context_reach, local_cost
from warpcore.kernels.jit import inline, kernel
from warpcore.kernels.memory import RowArray
from warpcore.kernels.volume import Mapping

Label = NDArray[np.int32]  # (u, v)


@kernel
def local_costs(
    probe: RowArray, reference: RowArray, metric: Metric, mapping: Mapping, out: NDArray[np.int64]
) -> int:
    """Write each probe pixel's local cost to `out` and return their sum."""
    total = 0
    for j in range(probe.shape[0]):
        for i in range(probe.shape[1]):
            at: Any = i, j, np.int64(mapping[j, i, 0]), np.int64(mapping[j, i, 1])
            out[j, i] = local_cost(probe, reference, metric, at)
            total += out[j, i]
    return total


@kernel
def float_costs(
    probe: NDArray[np.float64],
    reference: NDArray[np.float64],
    metric: Metric,
    mapping: Mapping,
    out: NDArray[np.float64],
) -> None:
    """Write each probe pixel's local cost between float descriptors, without rounding or a cap."""
    for j in range(probe.shape[0]):
        for i in range(probe.shape[1]):
            u, v, total = mapping[j, i, 0], mapping[j, i, 1], 0.0
            above, below = context_reach(metric.radius, j, probe.shape[0], v, reference.shape[0])
            left, right = context_reach(metric.radius, i, probe.shape[1], u, reference.shape[1])
            for dy in range(-above, below + 1):
                for dx in range(-left, right + 1):
                    x, r, distance = probe[j + dy, i + dx], reference[v + dy, u + dx], 0.0
                    for k in range(len(x)):
                        distance += (x[k] - r[k]) ** 2 if metric.euclidean else abs(x[k] - r[k])
                    total += np.sqrt(distance) if metric.euclidean else distance
            out[j, i] = total / ((above + below + 1) * (left + right + 1))


@inline
def allowed_labels(
    left: Label, up: Label, pixel: tuple[int, int], size: tuple[int, int]
) -> tuple[range, range]:
    """The u and the v that the nine-step constraints leave to pixel (i, j), given its neighbours."""
    u0, u1, v0, v1 = 0, size[0] - 1, 0, size[1] - 1
    if pixel[0]:
        u0, u1, v0, v1 = max(u0, left[0]), min(u1, left[0] + 2), max(v0, left[1] - 1), min(v1, left[1] + 1)
    if pixel[1]:
        u0, u1, v0, v1 = max(u0, up[0] - 1), min(u1, up[0] + 1), max(v0, up[1]), min(v1, up[1] + 2)
    return range(u0, u1 + 1), range(v0, v1 + 1)


@inline
def step_costs(penalties: NDArray[np.int64], left: Label, up: Label, at: tuple[int, int, int, int]) -> int:
    """T_h + T_v for one (i, j, u, v). A step past the limits pays its ordinary penalty."""
    i, j, u, v = at
    across: int = penalties[abs(v - left[1]), abs(u - left[0] - 1)] if i else 0
    down: int = penalties[abs(v - up[1] - 1), abs(u - up[0])] if j else 0
    return across + down


@kernel
def smoothness(mapping: Mapping, penalties: NDArray[np.int64]) -> int:
    """The sum of T_h and T_v in paper eq. 2."""
    total = 0
    for j in range(mapping.shape[0]):
        for i in range(mapping.shape[1]):
            at = i, j, mapping[j, i, 0], mapping[j, i, 1]
            total += step_costs(penalties, mapping[j, i - 1], mapping[j - 1, i], at)
    return total
