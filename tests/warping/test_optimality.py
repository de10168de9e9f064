"""Each exact algorithm against every possible alignment of a tiny grid."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.warping import naive
from tests.warping.naive import INF
from tests.warping.problems import feasible, options_of, seeded, solve, tiny_pairs


def every_alignment(pair):
    """Labels, [alignment, j, i]."""
    rows, columns = pair.probe.shape[:2]
    count = pair.reference.shape[0] * pair.reference.shape[1]
    return np.indices((count,) * (rows * columns)).reshape(rows, columns, -1).transpose(2, 0, 1)


def terms(pair, options, d):
    """For every alignment: its labels, its local costs, T_h in all, and T_v column by column."""
    every, (across, down) = every_alignment(pair), naive.step_tables(pair, options)
    local = d[*np.indices(d.shape[:2]), every].sum((1, 2))
    return (
        every,
        local,
        across[every[..., :-1], every[..., 1:]].sum((1, 2)),
        down[every[:, :-1], every[:, 1:]].sum(1),
    )


def optimum(pair, options):
    """The least energy of the full model."""
    every, local, across, down = terms(pair, options, naive.flat_costs(pair, options))
    total = local + across + down.sum(1)
    if options.boundary:
        u, v = (axis[every] for axis in naive.labels(pair))
        sides = (u[..., 0] == 0) & (u[..., -1] == u.max()), (v[:, 0] == 0) & (v[:, -1] == v.max())
        total[~(sides[0].all(1) & sides[1].all(1))] = INF
    return total.min()


@pytest.mark.parametrize("name", ["ctsdp", "tsdp-w"])
@seeded(40)
@given(pair=tiny_pairs, data=st.data())
def test_each_stem_is_optimal_for_its_tree(name, pair, data):
    options = data.draw(options_of(name))
    d = (naive.ranged_costs if name == "tsdp-w" else naive.flat_costs)(pair, options)
    every, local, across, down = terms(pair, options, d)
    trees, solution = (local + across)[:, None] + down, feasible(name, pair, options)
    if solution is None:
        assert trees.min(0).max() == INF
        return
    with_this_stem = (every == naive.to_labels(pair, solution.mapping)).all(1)
    np.testing.assert_array_equal(np.where(with_this_stem, trees, INF).min(0), trees.min(0))


@seeded(40)
@given(pair=tiny_pairs, options=options_of("zow"))
def test_zow_is_optimal(pair, options):
    du, dv = naive.offsets(pair, naive.home(pair))
    d = naive.ranged_costs(pair, options) + naive.price(pair, options, du, dv)
    assert solve("zow", pair, options).energy == terms(pair, options, d)[1].min()


@pytest.mark.parametrize("name", ["p2dhmm", "p2dw", "p2dw-fose"])
@seeded(25)
@given(pair=tiny_pairs, data=st.data())
def test_pseudo_2d_warping_is_optimal(name, pair, data):
    options = data.draw(options_of(name))
    d, every = naive.flat_costs(pair, options), every_alignment(pair)
    (rows, columns), (height, width) = pair.probe.shape[:2], pair.reference.shape[:2]
    u, v = (axis[every] for axis in naive.labels(pair))
    du, dv = np.diff(u, axis=1) * (not options.deviation), np.diff(v, axis=1)
    down = np.where(naive.allowed(options, dv, du), naive.price(pair, options, du, dv - 1), INF)
    inner = d[*np.indices((rows, columns)), every].sum((1, 2)) + down.sum((1, 2))
    if options.boundary:
        inner[((v[:, 0] != 0) | (v[:, -1] != height - 1)).any(1)] = INF
    least = INF
    for centres in itertools.combinations_with_replacement(range(width), columns):
        steps = np.diff(centres)
        if (steps > options.skips + 1).any() or (
            options.boundary and (centres[0], centres[-1]) != (0, width - 1)
        ):
            continue
        aside = 0 if options.deviation else naive.price(pair, options, u - centres, 0).sum((1, 2))
        within = (abs(u - centres) <= options.strip_width // 2 + options.deviation).all((1, 2))
        between = rows * naive.price(pair, options, steps - 1, 0).sum()
        least = min(least, (inner + aside)[within].min() + between)
    solution = feasible(name, pair, options)
    assert (solution.energy if solution else INF) == least


@seeded(40)
@given(pair=tiny_pairs, options=options_of("beam-2dw", beam_width=10_000))
def test_a_beam_that_holds_every_frontier_is_optimal(pair, options):
    solution = feasible("beam-2dw", pair, options)
    assert (solution.energy if solution else INF) == optimum(pair, options)


@seeded(40)
@given(pair=tiny_pairs, options=options_of("ctrws"))
def test_the_ctrws_bound_never_passes_the_optimum(pair, options):
    solution = solve("ctrws", pair, options)
    assert solution.lower_bound <= optimum(pair, options) <= solution.energy
