import numpy as np
import pytest

from warpcore.kernels.jit import kernel
from warpcore.kernels.memory import as_rows, lanes_for, row_type, scratch
from warpcore.kernels.vector import (
    first_bit,
    infinity,
    lane,
    lane_count,
    load_at,
    lowest,
    multiply_high,
    narrow,
    rows,
    shift,
    splat,
    widen,
    wrapping_add,
    wrapping_subtract,
    zero_lanes,
)


@kernel
def every_operation(source, natural, results):
    x, y, out = rows(source)[0], rows(source)[1], rows(results)
    out[0], out[1], out[2], out[3], out[4] = x + y, x - y, min(x, y), x | y, x & y
    out[5], out[6], out[7] = wrapping_add(x, y), wrapping_subtract(x, y), multiply_high(x, y)
    out[8], out[9], out[10] = shift(x, 2, -1), shift(x, -1, 0), load_at(rows(natural), 3, x)
    out[11], out[12], out[13], out[14] = splat(out, 1 << 40), x + 70_000, x >> 3, narrow(widen(x))
    zeros = zero_lanes(x - y, (lane_count(out) - 1) // 64 * 64)
    return lowest(y), lane(rows(source), 1, 5), infinity(out), zeros, first_bit(zeros)


@pytest.mark.parametrize(
    ("lanes", "bits", "stripes"), [(16, 16, 1), (128, 16, 1), (64, 32, 1), (64, 16, 4), (128, 32, 16)]
)
def test_each_operation_equals_integer_arithmetic(lanes, bits, stripes):
    top, kind = 2**bits - 1, f"u{bits // 8}"
    values = np.random.default_rng(0).integers(top, size=(2, lanes), dtype=kind)
    values[0, :2] = 0, top
    results = np.empty((15, lanes), kind)
    scalars = every_operation(as_rows(values, stripes), as_rows(values), as_rows(results))
    x, y = values.astype(object)
    zeros = np.flatnonzero((x <= y)[-64:]).tolist()
    assert scalars[:3] == (min(y), y[5], top)
    assert (scalars[3] % 2**64, scalars[4]) == (sum(1 << u for u in zeros), zeros[0])
    expected = [
        *(np.minimum(x + y, top), np.maximum(x - y, 0), np.minimum(x, y), x | y, x & y),
        *((x + y) & top, (x - y) & top, x * y >> bits),
        *([top, top, *x[:-2]], [*x[1:], 0], [*x[3:], *y[:3]]),
        *([top] * lanes, np.minimum(x + 70_000, top), x >> 3, x),
    ]
    assert results.tolist() == [list(row) for row in expected]


def test_stripes_take_the_lanes_in_turn():
    stripes = as_rows(np.arange(16, dtype=np.uint16)[None], 2)["lanes"][0]
    assert stripes.tolist() == [list(range(0, 16, 2)), list(range(1, 16, 2))]


def test_a_row_gets_the_shortest_vector_that_holds_it():
    assert [lanes_for(width) for width in (1, 16, 17, 32, 33, 64, 65, 128)] == [
        16,
        16,
        32,
        32,
        64,
        64,
        128,
        128,
    ]


def test_scratch_memory_is_aligned_and_reused():
    first, second = scratch("test", 9, row_type(16)), scratch("test", 2, row_type(32))
    assert first.ctypes.data == second.ctypes.data
    assert first.ctypes.data % 64 == 0
    assert not np.shares_memory(first, scratch("other test", 9, row_type(16)))
