"""Operations on a plane: a row of costs for each reference row."""

from warpcore.kernels.jit import inline, routine
from warpcore.kernels.vector import Rows, first_bit, lane_count, lowest, splat, zero_lanes


@routine
def fill(out: Rows, count: int, value: int) -> None:
    """Set `count` rows to `value`; -1 is infinity."""
    for v in range(count):
        out[v] = splat(out, value)


@inline
def plane_minimum(source: Rows, height: int) -> int:
    """The least cost in a plane."""
    best = splat(source, -1)
    for v in range(height):
        best = min(best, source[v])
    least: int = lowest(best)
    return least


@routine
def cheapest(source: Rows, height: int) -> tuple[int, int, int]:
    """The least cost in a plane and its (u, v). Ties go to the first in reading order."""
    least = plane_minimum(source, height)
    for v in range(height):
        for start in range(0, lane_count(source), 64):
            found = zero_lanes(source[v] - least, start)
            if found:
                return least, start + first_bit(found), v
    return least, 0, 0
