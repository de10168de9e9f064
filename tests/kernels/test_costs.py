import numpy as np
import pytest
from hypothesis import given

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
from warpcore.kernels.volume import cost_row, plane, volume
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
