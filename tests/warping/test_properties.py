import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.warping import naive
from tests.warping.problems import feasible, options_of, pairs, random_pair, seeded, solve
from warpcore.errors import InputError
from warpcore.warping.bounds import column_bound, pixel_bound
from warpcore.warping.compare import compare
from warpcore.warping.problem import NO_LIMIT, Pair
from warpcore.warping.table import ALGORITHMS


@pytest.mark.parametrize("name", ALGORITHMS)
@seeded(40)
@given(pair=pairs, data=st.data())
def test_alignments_obey_their_constraints(name, pair, data):
    options = data.draw(options_of(name))
    assume(solution := feasible(name, pair, options))
    mapping, (height, width) = solution.mapping, pair.reference.shape[:2]
    u, v = np.moveaxis(mapping, 2, 0)
    assert 0 <= u.min() <= u.max() < width
    assert 0 <= v.min() <= v.max() < height
    if name in ("rigid", "zow", "tsdp-w"):
        assert abs(mapping - naive.home(pair)).max() <= (0 if name == "rigid" else options.warp_range)
    if name not in ("rigid", "zow"):
        sideways = np.diff(u, axis=0) * (not options.deviation)
        assert naive.allowed(options, np.diff(v, axis=0), sideways).all()
    if name in ("ctrws", "beam-2dw"):
        assert naive.allowed(options, np.diff(u, axis=1), np.diff(v, axis=1)).all()
    if name.startswith("p2d"):
        assert np.ptp(u, axis=0).max() < options.strip_width + 2 * options.deviation
    if options.boundary:
        assert (v[0].max(), v[-1].min()) == (0, height - 1)
        assert max(u[:, 0].max(), width - 1 - u[:, -1].min()) <= options.deviation


@pytest.mark.parametrize("name", ALGORITHMS)
@seeded(40)
@given(pair=pairs, data=st.data())
def test_no_bound_passes_the_energy(name, pair, data):
    options = data.draw(options_of(name))
    assume(solution := feasible(name, pair, options))
    for bound in (pixel_bound, *ALGORITHMS[name].bounds):
        assert bound(pair, options, NO_LIMIT) <= solution.energy


@pytest.mark.parametrize("ranged", [False, True])
@seeded(60)
@given(pair=pairs, options=options_of("tsdp-w"))
def test_bounds_equal_their_twins(ranged, pair, options):
    d = (naive.ranged_costs if ranged else naive.flat_costs)(pair, options)
    down = naive.step_tables(pair, options)[1]
    chains = [min(naive.best_path(column, down)[0], 0xFFFF) for column in d.swapaxes(0, 1)]
    assert pixel_bound(pair, options, ranged=ranged) == d.min(-1).sum()
    assert column_bound(pair, options, ranged=ranged) == sum(chains)


@seeded(100)
@given(
    seed=st.integers(0, 1000),
    widths=st.tuples(*[st.integers(1, 24)] * 2),
    options=options_of("ctsdp", context=5),
)
def test_a_limit_never_raises_the_column_bound(seed, widths, options):
    pair = random_pair(seed, (5, widths[0]), (6, widths[1]))
    whole = column_bound(pair, options)
    assert column_bound(pair, options, 2 * whole) == whole
    for share in (0.99, 0.95, 0.9, 0.8, 0.5, 0):
        assert column_bound(pair, options, int(share * whole)) <= whole


def test_the_column_bound_holds_in_a_window_of_fewer_lanes_than_the_reference():
    pair, options = random_pair(0, (20, 6), (20, 6)), ALGORITHMS["tsdp-w"].options(warp_range=2)
    whole = column_bound(pair, options, ranged=True)
    assert whole // 2 < column_bound(pair, options, whole // 2, ranged=True) <= whole
    assert whole <= solve("tsdp-w", pair, options).energy


def test_columns_share_a_chain_on_the_way_to_a_low_limit():
    pair, options = random_pair(0, (5, 24), (6, 24)), ALGORITHMS["ctsdp"].options()
    d, down = naive.flat_costs(pair, options), naive.step_tables(pair, options)[1]
    sums = np.cumsum([naive.best_path(column, down)[0] for column in d.swapaxes(0, 1)])
    bound = column_bound(pair, options, limit := int(sums[-1] / 2))
    assert bound > limit
    assert bound not in sums


@pytest.mark.parametrize("name", ALGORITHMS)
@seeded(40)
@given(pair=pairs, halves=st.booleans(), reverse=st.booleans(), data=st.data())
def test_pruning_drops_only_energies_strictly_above_the_bound(name, pair, halves, reverse, data):
    row, options = ALGORITHMS[name], data.draw(options_of(name, halves=halves, reverse=reverse))
    try:
        whole = compare(row, pair, options)
    except InputError:
        assume(False)
    for bound in (whole.energy, 2 * whole.energy, 1e300):
        kept = compare(row, pair, options, bound)
        assert (kept.energy, kept.part) == (whole.energy, whole.part)
        np.testing.assert_array_equal(kept.solution.mapping, whole.solution.mapping)
    for bound in (math.nextafter(whole.energy, -1), 0.9 * whole.energy, 0):
        outcome = compare(row, pair, options, bound)
        assert outcome is None or outcome.energy == whole.energy


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if name != "rigid"])
def test_a_hopeless_pair_is_given_up(name):
    row, pair = ALGORITHMS[name], random_pair(0, (8, 8), (8, 8))
    assert compare(row, pair, row.options(), compare(row, pair, row.options()).energy / 2) is None


@seeded(60)
@given(pair=pairs, options=options_of("ctrws"), penalty=st.sampled_from([0.01, 0.1, 1, 1e3]))
def test_the_ctrws_bound_never_falls(pair, options, penalty):
    runs = [
        solve("ctrws", pair, options.model_copy(update={"iterations": count, "penalty": penalty}))
        for count in range(1, 8)
    ]
    chain = [run.lower_bound for run in runs] + [run.energy for run in runs[::-1]]
    assert chain == sorted(chain)


def test_ctrws_stops_once_its_own_bound_passes_the_limit():
    pair, options = random_pair(0, (8, 8), (8, 8)), ALGORITHMS["ctrws"].options(iterations=4)
    bound = solve("ctrws", pair, options).lower_bound
    assert column_bound(pair, options) < bound - 1
    assert solve("ctrws", pair, options, bound - 1) is None
    assert solve("ctrws", pair, options, bound) is not None


@pytest.mark.parametrize(
    ("name", "fixed", "other"), [("p2dw-fose", {"strip_width": 1}, "p2dw"), ("tsdp-w", {"penalty": 0}, "zow")]
)
@seeded(60)
@given(pair=pairs, data=st.data())
def test_a_special_case_equals_the_simpler_algorithm(name, fixed, other, pair, data):
    options = data.draw(options_of(name, **fixed, **{"constraints": "none"} if name == "tsdp-w" else {}))
    shared = ALGORITHMS[name].defaults.keys() & ALGORITHMS[other].defaults.keys()
    simpler = solve(other, pair, ALGORITHMS[other].options(**options.model_dump(include=shared)))
    solution = solve(name, pair, options)
    assert solution.energy == simpler.energy
    np.testing.assert_array_equal(solution.mapping, simpler.mapping)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_identical_grids_align_in_place_at_no_cost(name):
    grid = random_pair(0, (9, 12), (1, 1)).probe
    solution = solve(name, Pair(grid, grid), ALGORITHMS[name].options())
    assert solution.energy == 0
    np.testing.assert_array_equal(solution.mapping, naive.home(Pair(grid, grid)))
