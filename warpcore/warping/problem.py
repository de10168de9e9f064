"""What an algorithm is given, what it returns, and its options in the kernels' units."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from warpcore.errors import invalid_option
from warpcore.features.quantise import SCALE
from warpcore.kernels.distances import MAX_DISTANCE, Grid, Metric, pixels, transpose
from warpcore.kernels.energy import local_costs, smoothness
from warpcore.kernels.memory import RowArray
from warpcore.kernels.steps import UNLIMITED, Limits, Penalty, Steps, penalty_table
from warpcore.kernels.volume import Mapping, Volume
from warpcore.stopping import stretches
from warpcore.warping.options import Options

NO_LIMIT = 1 << 62
"""An algorithm may give up, returning None, once its energy is sure to exceed its `limit`."""

_STRETCH_STEPS = 30_000_000  # vector operations between checkpoints: three relaxations take about 0.1 s


class Pair(NamedTuple):
    """Two quantised grids."""

    probe: Grid
    reference: Grid
    scale: float = SCALE  # byte steps per unit of distance

    @property
    def pixels(self) -> tuple[RowArray, RowArray]:
        """Both grids as the kernels take them."""
        return pixels(self.probe), pixels(self.reference)

    @property
    def unit(self) -> float:
        """The integer energy that stands for 1 per probe pixel."""
        return self.scale * int(self.probe.shape[0] * self.probe.shape[1])

    def transposed(self) -> "Pair":
        """Return the pair with rows and columns exchanged, valid until this thread's next call."""
        return Pair(transpose(self.probe, "probe"), transpose(self.reference, "reference"), self.scale)

    def metric(self, options: Options) -> Metric:
        """Return the local cost that the options describe."""
        cap = MAX_DISTANCE if options.tau is None else round(min(MAX_DISTANCE, options.tau * self.scale))
        return Metric(options.context // 2, cap, options.distance == "l2")

    def penalty(self, options: Options) -> Penalty:
        """Return the penalty that the options describe."""
        return Penalty(min(options.penalty * self.scale, 2.0**32), options.penalty_kind)

    def data_term(self, options: Options, mapping: Mapping) -> int:
        """Return the sum of the local costs of an alignment."""
        return local_costs(*self.pixels, self.metric(options), mapping, np.empty(mapping.shape[:2], np.int64))

    def energy(self, options: Options, mapping: Mapping) -> int:
        """Return paper eq. 2 for an alignment."""
        return self.data_term(options, mapping) + smoothness(mapping, penalty_table(self.penalty(options)))

    def empty_mapping(self) -> Mapping:
        """Return a mapping to be filled in."""
        return np.empty((*self.probe.shape[:2], 2), np.int32)


class Solution(NamedTuple):
    """An alignment and its integer energy."""

    energy: int
    mapping: Mapping
    lower_bound: int | None = None  # on the optimum of paper eq. 2


def step_limits(options: Options) -> Limits:
    """Return the hard constraints on a step (thesis eq. 2.9 to 2.16, and 3.1)."""
    if options.constraints == "monotone":
        return Limits(ahead=options.skips)
    if options.constraints == "general":
        return Limits(back=options.skips + 2, ahead=options.skips, across=options.skips + 1)
    return Limits(UNLIMITED, UNLIMITED, UNLIMITED)


def row_stretches(costs: Volume, s: Steps) -> Iterator[tuple[int, int]]:
    """Cut the probe's rows into stretches for a kernel that relaxes each pixel's plane."""
    height, columns = costs.distances.probe.shape
    reach = max(s.limits)
    steps = min(2 * reach + 1, 2 * s.height) * min(reach + 1, s.width)
    return stretches(height, _STRETCH_STEPS // (columns * s.height * steps))


def check_boundary(pair: Pair, options: Options) -> None:
    """Refuse boundary constraints that the two sizes cannot meet."""
    (rows, columns), (height, width) = pair.probe.shape[:2], pair.reference.shape[:2]
    longest = options.skips + 1
    if options.boundary and (height - 1 > longest * (rows - 1) or width - 1 > longest * (columns - 1)):
        raise invalid_option(
            f"The boundary constraints cannot be met: with skips={options.skips}, a {columns}x{rows} probe "
            f"does not stretch over a {width}x{height} reference."
        )


def in_narrowest_lanes(attempt: Callable[[int], bool]) -> None:
    """Run `attempt(bits)` in 16-bit lanes, and again in 32 if it returns False.

    Saturation only lowers costs. So a winning path that met no saturated cost is the true winner,
    and an attempt has only that to check.
    """
    if not attempt(16) and not attempt(32):
        raise invalid_option(
            "No alignment of these two sizes meets the constraints and warp_range at a finite cost. "
            "Loosen them, or lower the penalty."
        )
