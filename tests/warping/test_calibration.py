import itertools

import numpy as np
import pytest

from warpcore import load_face, warp
from warpcore.evaluation.fitting import fit_tail
from warpcore.warping.calibration import ONE_CAMERA, Tail, energy_score, energy_threshold
from warpcore.warping.table import ALGORITHMS


def threshold(name, rate=0.001, faces=1, **options):
    return energy_threshold(name, ALGORITHMS[name].options(**options), rate, faces)


def test_scores_fall_strictly_from_one_towards_zero():
    scores = [energy_score(energy) for energy in (0, 1e-7, 0.5, 0.5000001, 3, 1e9)]
    assert scores[0] == 1
    assert all(a > b > 0 for a, b in itertools.pairwise(scores))


@pytest.mark.parametrize("name", ALGORITHMS)
def test_lower_rates_and_larger_galleries_raise_the_threshold(name):
    cases = [(0.999999, 1), (0.01, 1), (0.001, 1), (0.01, 1000), (0.01, 10**7), (5e-324, 10**9)]
    thresholds = [threshold(name, *case) for case in cases]
    assert all(0 < a < b < energy_score(0) for a, b in itertools.pairwise(thresholds))


@pytest.mark.parametrize("options", [{"penalty": 0.2}, {"tau": 0.9}, {"features": "sobel"}, {"grid": 32}])
def test_other_options_are_uncalibrated(options):
    assert threshold("ctsdp", **options) is None


def test_a_default_that_is_spelled_out_is_calibrated():
    assert threshold("ctsdp", penalty="0.1", context=5, tau=None) == threshold("ctsdp")


@pytest.mark.parametrize(("rate", "faces"), [(0.001, 1), (0.3, 1), (0.05, 100)])
def test_the_fitted_tail_gives_the_rate_on_fresh_strangers(rate, faces):
    energies = np.random.default_rng(0).normal(1, 0.1, 2_000_000)
    skewed = np.where(energies > 1, energies**3, energies)[:100_000]  # the upper half must not matter
    limit = Tail(*fit_tail(skewed), len(skewed), {}).energy(rate, faces) / ONE_CAMERA
    assert (energies.reshape(-1, faces).min(1) <= limit).mean() == pytest.approx(rate, rel=0.2)


@pytest.mark.parametrize("name", ["rigid", "zow", "ctsdp"])
def test_the_default_threshold_rejects_strangers_and_accepts_many_owners(orl, name):
    first, second = ([load_face(image, detect=False) for image in orl[:12, photo]] for photo in (0, 2))
    scores = np.array([[energy_score(warp(a, b, name).energy) for b in first] for a in second])
    matches = scores >= threshold(name)
    assert matches.sum() == matches.trace() >= 4
