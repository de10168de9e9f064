"""The cost of every label of every probe pixel, produced one probe row at a time.

A pixel's labels are the reference positions that it may take. They form a *plane*: the whole
reference, or a window of it when there is a warp range.
"""

import functools
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.distances import Distances, Metric, distance_rows, distances
from warpcore.kernels.jit import inline, routine
from warpcore.kernels.llvm import register_lanes
from warpcore.kernels.memory import GUARD, RowArray, as_rows, lanes_for, row_type, scratch
from warpcore.kernels.steps import Limits, Penalty, Steps, penalty_table, steps
from warpcore.kernels.vector import Rows, load_at, rows
from warpcore.limits import GRID_SIDE

Mapping: TypeAlias = NDArray[np.int32]
"""[row, column] -> (u, v), the reference's (column, row)."""


class Pull(NamedTuple):
    """A cost on the distance between each pixel's label and its anchor."""

    anchors: Mapping
    penalty: Penalty
    reach: int = 2 * GRID_SIDE  # labels further away along an axis are forbidden
    first_row: int = 0  # earlier probe rows are left alone


class Volume(NamedTuple):
    """The local costs of a pair."""

    distances: Distances
    height: int  # of a plane
    width: int
    pitch: int  # rows from one plane to the next
    origin_u: NDArray[np.int32]  # [i]: the reference column of a plane's first lane
    origin_v: NDArray[np.int32]  # [j]
    outside: RowArray  # infinity in the lanes past the width
    local: RowArray  # a plane for each probe column
    whole: RowArray  # the same before the window is cut out
    anchors: Mapping
    first_pulled: int  # probe row
    pull: RowArray  # see _pull_table


def proportional(probe: tuple[int, ...], reference: tuple[int, ...]) -> Mapping:
    """Map each probe pixel to the reference pixel under its centre when both cover the same area."""
    v, u = ((2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip(probe[:2], reference[:2], strict=True))
    mapping = np.empty((len(v), len(u), 2), np.int32)
    mapping[..., 0], mapping[..., 1] = u, v[:, None]
    return mapping


_NO_ANCHORS = np.empty((0, 0, 2), np.int32)
_NO_OFFSETS = np.zeros(GRID_SIDE, np.int32)


def volume(
    probe: RowArray,
    reference: RowArray,
    metric: Metric,
    *,
    bits: int = 16,
    pull: Pull | None = None,
    diagonals: tuple[int, int] = (-GRID_SIDE, GRID_SIDE),
) -> Volume:
    """Set up the local costs of two grids of `pixels`, in lanes of 16 or 32 bits."""
    (height, width), columns = reference.shape, probe.shape[1]
    windowed = pull is not None and 2 * pull.reach + 1 < max(height, width)
    stripes = 1 if windowed else max(1, lanes_for(width) // register_lanes())  # a window begins at any lane
    whole = scratch("whole", columns * (height + GUARD) + GUARD, row_type(lanes_for(width), bits, stripes))
    local, origin_u, origin_v = whole, _NO_OFFSETS, _NO_OFFSETS
    if pull and windowed:
        height, width = min(height, 2 * pull.reach + 1), min(width, 2 * pull.reach + 1)
        origin_u = np.minimum(np.maximum(pull.anchors[0, :, 0] - pull.reach, 0), reference.shape[1] - width)
        origin_v = np.minimum(np.maximum(pull.anchors[:, 0, 1] - pull.reach, 0), reference.shape[0] - height)
        offsets = origin_v - np.arange(len(origin_v))
        diagonals = int(offsets.min()), int(offsets.max()) + height - 1
        local = scratch("local", columns * (height + GUARD) + GUARD, row_type(lanes_for(width), bits))
    lanes = lanes_for(width)
    return Volume(
        distances(probe, reference, metric, diagonals, stripes),
        height,
        width,
        height + GUARD,
        origin_u,
        origin_v,
        _outside(width, bits, stripes),
        local,
        whole,
        pull.anchors if pull else _NO_ANCHORS,
        pull.first_row if pull else GRID_SIDE,
        _pull_table(pull.penalty, pull.reach, lanes, bits) if pull else np.empty(0, row_type(lanes, bits)),
    )


def steps_over(costs: Volume, limits: Limits, penalty: Penalty) -> Steps:
    """Set up relaxation for the planes of a volume."""
    return steps(
        limits, penalty, (costs.height, costs.width), costs.local, windowed=costs.local is not costs.whole
    )


@functools.lru_cache(64)
def _outside(width: int, bits: int, stripes: int) -> RowArray:
    mask = np.where(np.arange(lanes_for(width)) < width, 0, -1)
    return as_rows(mask[None].astype(f"u{bits // 8}"), stripes)


@functools.lru_cache(16)
def _pull_table(penalty: Penalty, reach: int, lanes: int, bits: int) -> RowArray:
    """The cost of each offset (dv, du) from an anchor; both run from -GRID_SIDE to 2 * GRID_SIDE."""
    offset = np.abs(np.arange(-GRID_SIDE, 2 * GRID_SIDE))
    infinity = 2**bits - 1
    table = np.minimum(penalty_table(penalty)[offset[:, None], offset], infinity)
    table[np.maximum(offset[:, None], offset) > reach] = infinity
    return as_rows(table.astype(f"u{bits // 8}").reshape(-1, lanes))


@inline
def plane(planes: RowArray, costs: Volume, index: int) -> Rows:
    """Point at the first row of one of several guarded planes."""
    return rows(planes) + (GUARD + index * costs.pitch)


def planes(name: str, costs: Volume, count: int) -> RowArray:
    """Return scratch memory for `count` planes."""
    return scratch(name, count * costs.pitch + GUARD, costs.local.dtype)


@routine
def cost_row(costs: Volume, j: int) -> None:
    """Fill the local planes for probe row j. Call it for j = 0, 1, 2..."""
    whole, whole_pitch = rows(costs.whole) + GUARD, costs.distances.reference.shape[0] + GUARD
    distance_rows(costs.distances, j, 1, whole, whole_pitch)
    if j < costs.first_pulled:
        return
    pull, outside, top = rows(costs.pull), rows(costs.outside)[0], costs.origin_v[j]
    for i in range(costs.anchors.shape[1]):
        out, source, left = plane(costs.local, costs, i), whole + (i * whole_pitch + top), costs.origin_u[i]
        du, dv = left - costs.anchors[j, i, 0], top - costs.anchors[j, i, 1]
        for v in range(costs.height):
            at = (dv + v + GRID_SIDE) * 3 * GRID_SIDE + du + GRID_SIDE
            out[v] = (load_at(source + v, left, out) + load_at(pull, at, out)) | outside


@routine
def least_cost_row(costs: Volume, j: int, count: int) -> None:
    """In place of `count` calls of `cost_row`, fill the planes with a lower bound; see `distance_rows`.

    The volume has no pull.
    """
    distance_rows(costs.distances, j, count, plane(costs.whole, costs, 0), costs.pitch)
