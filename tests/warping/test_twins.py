import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.warping import naive
from tests.warping.problems import assert_equals_twin, options_of, pairs, random_pair, seeded, solve
from warpcore.warping.problem import Pair
from warpcore.warping.table import ALGORITHMS

PENALISED = [name for name in ALGORITHMS if name != "rigid"]


@pytest.mark.parametrize("name", ALGORITHMS)
@seeded(120)
@given(pair=pairs, data=st.data())
def test_equals_its_naive_twin(name, pair, data):
    assert_equals_twin(name, pair, data.draw(options_of(name)))


@pytest.mark.parametrize("name", PENALISED)
@seeded(30)
@given(pair=pairs, penalty=st.sampled_from([20, 60, 163.8, 500]), data=st.data())
def test_penalties_past_16_bits_change_no_result(name, pair, penalty, data):
    assert_equals_twin(name, pair, data.draw(options_of(name, penalty=penalty)))


@pytest.mark.parametrize("name", ["ctsdp", "tsdp-w", "itsdp", "p2dw", "p2dw-fose", "ctrws"])
@pytest.mark.parametrize("shape", [(3, 128), (128, 3), (2, 26), (26, 2)])
def test_the_greatest_distances_along_the_longest_sides_change_no_result(name, shape):
    probe, reference, _ = random_pair(0, shape, (4, 5), levels=4)
    assert_equals_twin(name, Pair(probe + 78, reference), ALGORITHMS[name].options(context=5))


@pytest.mark.parametrize(
    ("name", "width"),
    [
        pytest.param(name, width, marks=[] if (name, width) == ("ctsdp", 45) else pytest.mark.slow)
        for name in ALGORITHMS
        for width in (21, 45, 64, 128)
        if name != "beam-2dw" or width <= 32
    ],
)
@seeded(8)
@given(seed=st.integers(0, 1000), data=st.data())
def test_equals_its_twin_in_longer_vectors(name, width, seed, data):
    shapes = (3, 5), (3, width)
    if name.startswith("p2d"):  # these run their lanes down the columns
        shapes = (width // 2 + 2, 2), (width, 3)
    assert_equals_twin(name, random_pair(seed, *shapes), data.draw(options_of(name)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ctsdp", "zow", "p2dw"])
@seeded(10)
@given(seed=st.integers(0, 1000), data=st.data())
def test_equals_its_twin_on_deeper_descriptors(name, seed, data):
    pair = random_pair(seed, (4, 5), (6, 7), levels=30, depth=64)
    assert_equals_twin(name, pair, data.draw(options_of(name)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ctsdp", "p2dw"])
@pytest.mark.parametrize("penalty", [0.1, 300])
def test_a_planted_shift_is_recovered_on_the_largest_grid_at_saturating_costs(name, penalty):
    reference = random_pair(0, (1, 1), (128, 128)).reference
    reference[..., :16] = 0  # so that no other pixel is nearer by chance
    pair = Pair(reference[3:, 5:] + 41, reference)  # every row and column sums past 16 bits
    pair.probe[..., 16:] -= 41
    solution = solve(name, pair, ALGORITHMS[name].options(context=1, penalty=penalty))
    np.testing.assert_array_equal(
        solution.mapping, np.stack(np.indices((125, 123))[::-1], -1) + np.array([5, 3])
    )
    assert solution.energy == 125 * 123 * 16 * 41


def test_the_extremes_of_a_byte_change_no_result():
    probe, reference, _ = random_pair(0, (4, 5), (5, 6), levels=3)
    pair = Pair(255 - probe, 255 - reference)
    pair.reference[::2, ::2, ::5] = 0
    assert_equals_twin("ctsdp", pair, ALGORITHMS["ctsdp"].options(context=1))


def test_every_algorithm_has_a_twin():
    assert naive.TWINS.keys() == ALGORITHMS.keys()


@pytest.mark.parametrize(
    "selection",
    [
        "(ctsdp and (naive_twin or each_stem or eq_2)) or extremes",
        pytest.param("ctsdp and longer_vectors", marks=pytest.mark.slow),
    ],
)
def test_a_processor_without_vector_extensions_gives_the_same_results(selection):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).parent]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    run = subprocess.run(
        [*command, "-k", f"({selection}) and not processor"], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
