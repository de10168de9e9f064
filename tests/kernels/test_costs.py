import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.warping import naive
from tests.warping.problems import options_of, pairs, random_pair, seeded
from warpcore.kernels.distances import MAX_DISTANCE
from warpcore.kernels.jit import kernel
from warpcore.kernels.memory import GUARD, as_rows, without_stripes
from warpcore.kernels.steps import (
    downwards,
    from_above,
    from_left,
    from_right,
    leftwards,
    prepare,
    prices,
    rightwards,
    steps,
)
from warpcore.kernels.vector import rows
from warpcore.kernels.volume import cost_row, least_cost_row, plane, volume
from warpcore.warping.options import Options
from warpcore.warping.problem import Pair, step_limits


@kernel
def copy_costs(costs, out):
    for j in range(out.shape[0]):
        cost_row(costs, j)
        for i in range(out.shape[1]):
            for v in range(costs.height):
                rows(out[j, i])[v] = plane(costs.local, costs, i)[v]


def all_costs(pair, options):
    costs = volume(*pair.pixels, pair.metric(options))
    out = np.empty((*pair.probe.shape[:2], costs.height), without_stripes(costs.local.dtype))
    copy_costs(costs, out)
    assert (out["lanes"][..., costs.width :] == 0xFFFF).all()
    return out["lanes"][..., : costs.width]


@seeded(150)
@given(pair=pairs, options=options_of("rigid"))
def test_local_costs_equal_their_twin(pair, options):
    np.testing.assert_array_equal(all_costs(pair, options), naive.costs(pair, options))


@pytest.mark.parametrize("width", [45, 64])
@seeded(20)
@given(options=options_of("rigid"))
def test_local_costs_equal_their_twin_in_rows_of_several_registers(width, options):
    pair = random_pair(0, (6, 7), (5, width), levels=80)
    np.testing.assert_array_equal(all_costs(pair, options), naive.costs(pair, options))


@kernel
def copy_least_costs(costs, starts, out):
    cost_row(costs, starts[0])
    for n in range(1, len(starts) - 1):
        least_cost_row(costs, starts[n], starts[n + 1] - starts[n])
        for i in range(out.shape[1]):
            for v in range(costs.height):
                rows(out[n, i])[v] = plane(costs.local, costs, i)[v]


@seeded(150)
@given(
    counts=st.lists(st.integers(1, 4), min_size=1, max_size=5),
    reference=st.tuples(st.integers(1, 14), st.sampled_from([1, 3, 16, 45])),
    options=options_of("rigid", context=5),
)
def test_rows_taken_together_cost_no_more_than_any_of_them_and_equal_their_twin(counts, reference, options):
    starts = np.cumsum([0, 1, *counts])
    pair = random_pair(0, (starts[-1], 6), reference)
    costs, exact = volume(*pair.pixels, pair.metric(options)), naive.costs(pair, options)
    out = np.empty((len(starts) - 1, 6, costs.height), without_stripes(costs.local.dtype))
    copy_least_costs(costs, starts, out)
    for n, count in enumerate(counts, 1):
        least = out["lanes"][n, ..., : costs.width]
        np.testing.assert_array_equal(least, naive.least_costs(pair, options, starts[n], count))
        for k in range(count):
            assert (least[:, np.maximum(0, np.arange(costs.height) - k)] <= exact[starts[n] + k]).all()


@pytest.mark.parametrize("context", [3, 5])
def test_the_greatest_distances_average_to_within_a_step_of_their_mean(context):
    probe, reference = np.zeros((40, 6, 32), np.uint8), np.zeros((40, 7, 32), np.uint8)
    probe[..., :13] = MAX_DISTANCE // 13
    assert (
        abs(all_costs(Pair(probe, reference), Options(context=context)).astype(int) - MAX_DISTANCE).max() <= 1
    )


@seeded(60)
@given(pair=pairs, options=options_of("ctsdp"))
def test_the_energy_of_any_mapping_equals_its_twin(pair, options):
    sizes = pair.reference.shape[1::-1]
    mapping = np.random.default_rng(0).integers(sizes, size=(*pair.probe.shape[:2], 2), dtype=np.int32)
    assert pair.energy(options, mapping) == naive.energy(pair, options, mapping)


@kernel
def relax_three_ways(s, guarded, results):
    source, spare = rows(guarded) + GUARD, rows(results[3])
    price = prices(s, source)
    for way, move in enumerate((rightwards(s, 0), leftwards(s, 0), downwards(s, 0))):
        ready, out = prepare(s, source, move, spare), rows(results[way])
        for v in range(s.height):
            if way == 2:
                out[v] = from_above(s, ready, v, price)
            else:
                out[v] = from_right(s, ready, v, price) if way else from_left(s, ready, v, price)


@seeded(100)
@given(pair=pairs, options=options_of("ctsdp"))
def test_relaxing_a_plane_equals_its_twin(pair, options):
    height, width = pair.reference.shape[:2]
    values = np.random.default_rng(0).integers(60_000, 0x10000, (height, width))
    guarded = as_rows(
        np.pad(values, ((GUARD, GUARD), (0, 16 - width)), constant_values=0xFFFF).astype(np.uint16)
    )
    results = np.empty((4, height), guarded.dtype)
    relax_three_ways(
        steps(step_limits(options), pair.penalty(options), (height, width), guarded), guarded, results
    )
    across, down = naive.step_tables(pair, options)
    expected = [np.minimum(naive.relax(values.ravel(), table), 0xFFFF) for table in (across, across.T, down)]
    np.testing.assert_array_equal(results["lanes"][:3, :, :width].reshape(3, -1), expected)


def test_transposing_a_pair_transposes_both_grids():
    pair = random_pair(0, (3, 5), (4, 2))
    np.testing.assert_array_equal(pair.transposed().probe, pair.probe.swapaxes(0, 1))
    np.testing.assert_array_equal(pair.transposed().reference, pair.reference.swapaxes(0, 1))
