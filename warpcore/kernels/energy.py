"""The energy of a given alignment, in the same integer costs that the searches use."""

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.distances import Metric, local_cost
from warpcore.kernels.jit import kernel
from warpcore.kernels.memory import RowArray
from warpcore.kernels.volume import Mapping


@kernel
def local_costs(
    probe: RowArray, reference: RowArray, metric: Metric, mapping: Mapping, out: NDArray[np.int64]
) -> int:
    """Write each probe pixel's local cost to `out` and return their sum."""
    total = 0
    for j in range(probe.shape[0]):
        for i in range(probe.shape[1]):
            u, v = np.int64(mapping[j, i, 0]), np.int64(mapping[j, i, 1])
            out[j, i] = local_cost(probe, reference, metric, (i, j, u, v))
            total += out[j, i]
    return total


@kernel
def smoothness(mapping: Mapping, penalties: NDArray[np.int64]) -> int:
    """The sum of T_h and T_v in paper eq. 2. A step past the limits pays its ordinary penalty."""
    total = 0
    for j in range(mapping.shape[0]):
        for i in range(mapping.shape[1]):
            u, v = mapping[j, i, 0], mapping[j, i, 1]
            if i:
                total += penalties[abs(v - mapping[j, i - 1, 1]), abs(u - mapping[j, i - 1, 0] - 1)]
            if j:
                total += penalties[abs(v - mapping[j - 1, i, 1] - 1), abs(u - mapping[j - 1, i, 0])]
    return total
