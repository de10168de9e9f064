"""Seeded random problems. Grids of up to 16 a side all run in one compiled kernel."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.warping import naive
from warpcore.errors import InputError
from warpcore.warping.problem import NO_LIMIT, Pair
from warpcore.warping.table import ALGORITHMS

CHOICES = {
    "distance": ["l1", "l2"],
    "context": [1, 3, 5],
    "tau": [None, None, 0.01, 0.3, 0.9],
    "penalty": [0.1, 0, 0.004, 0.03, 0.7],
    "penalty_kind": ["euclidean", "l1", "squared", "none"],
    "warp_range": [1, 0, 2, 3, 7, 20],
    "constraints": ["monotone", "general", "none"],
    "skips": [1, 1, 0, 2, 5],
    "boundary": [False, True],
    "deviation": [False, True],
    "strip_width": [3, 1, 5, 41],
    "iterations": [1, 2, 4],
    "beam_width": [1, 3, 20],
}


def seeded(examples):
    checks = list(HealthCheck)
    return settings(max_examples=examples, derandomize=True, deadline=None, suppress_health_check=checks)


def random_pair(seed, probe, reference, levels=40, depth=32):
    """Two grids of the given (rows, columns). Two levels in a few bytes make ties common."""
    rng = np.random.default_rng(seed)
    grids = [rng.integers(levels, size=(*shape, depth), dtype=np.uint8) for shape in (probe, reference)]
    if levels == 2:
        grids = [grid * np.uint8(40) * (np.arange(depth) < 2) for grid in grids]
    return Pair(*grids)


def options_of(name, **fixed):
    free = (ALGORITHMS[name].defaults.keys() & CHOICES.keys()) - fixed.keys()
    drawn = st.fixed_dictionaries({option: st.sampled_from(CHOICES[option]) for option in sorted(free)})
    return drawn.map(lambda given: ALGORITHMS[name].options(**given, **fixed))


_SHAPES = st.one_of(
    st.tuples(st.integers(1, 7), st.integers(1, 7)), st.sampled_from([(2, 16), (16, 2), (3, 15), (13, 3)])
)
_SEEDS, _LEVELS = st.integers(0, 1000), st.sampled_from([40, 2, 80])
pairs = st.builds(random_pair, _SEEDS, _SHAPES, _SHAPES, _LEVELS)
tiny_pairs = st.sampled_from(
    [
        ((2, 3), (2, 3)),
        ((3, 2), (3, 2)),
        ((2, 2), (3, 4)),
        ((1, 4), (2, 5)),
        ((4, 1), (5, 2)),
        ((3, 3), (1, 3)),
    ]
).flatmap(lambda shapes: st.builds(random_pair, _SEEDS, *map(st.just, shapes), _LEVELS))


def solve(name, pair, options, limit=NO_LIMIT):
    return ALGORITHMS[name].solve(pair, options, limit)


def feasible(name, pair, options):
    """The solution, or None where the constraints are refused."""
    try:
        return solve(name, pair, options)
    except InputError:
        return None


def assert_equals_twin(name, pair, options):
    expected = naive.TWINS[name](pair, options)
    if expected is None:
        with pytest.raises(InputError, match="constraints"):
            solve(name, pair, options)
        return
    solution = solve(name, pair, options)
    np.testing.assert_array_equal(solution.mapping, expected[1])
    assert solution.energy == expected[0]
    assert solution.lower_bound == (expected[2] if name == "ctrws" else None)
