import itertools

import numpy as np
import pytest

from examples.orl import orl_faces
from warpcore import load_face, verify
from warpcore.evaluation.fitting import fit_tail
from warpcore.warping.calibration import ONE_CAMERA, Tail, energy_score, energy_threshold
from warpcore.warping.conditions import WIDENING
from warpcore.warping.table import ALGORITHMS

CROPS = tuple(load_face(image, detect=False).crop for image in orl_faces()[:2, 0])


def threshold(name, rate=0.001, faces=1, **options):
    return energy_threshold(name, ALGORITHMS[name].options(**options), CROPS, rate, faces)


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
    random = np.random.default_rng(0)
    terms, errors = np.c_[np.ones(40_000), random.random((40_000, 7))], random.normal(size=2_000_000)
    centre, spread = random.normal(size=8), np.array([0.05, 0.1, 0.02])
    skewed = np.where(errors > 0, errors * 1.3, errors)[: len(terms)]  # the upper half must not matter
    tail = Tail(
        (1e9, 1),
        *fit_tail(terms, np.exp(terms @ centre + terms[:, WIDENING] @ spread * skewed)),
        len(terms),
        {},
    )
    for pair in terms[:3]:
        energies = np.exp(pair @ centre + pair[WIDENING] @ spread * errors).reshape(-1, faces)
        assert (energies.min(1) <= tail.energy(pair, rate, faces) / ONE_CAMERA).mean() == pytest.approx(
            rate, rel=0.2
        )


@pytest.mark.parametrize("name", ["rigid", "zow", "ctsdp"])
def test_the_default_threshold_rejects_strangers_and_accepts_many_owners(orl, name):
    first, second = ([load_face(image, detect=False) for image in orl[:12, photo]] for photo in (0, 2))
    matches = np.array([[verify(a, b, algorithm=name).same for b in first] for a in second])
    assert matches.sum() == matches.trace() >= 4


@pytest.mark.parametrize("rows", [slice(40, 62), slice(66, None)], ids=["eyes", "mouth"])
def test_strangers_under_the_same_cover_do_not_match(orl, rows):
    covered = orl[20:32, 0].copy()
    covered[:, rows] = 30
    faces = [load_face(image, detect=False) for image in covered]
    assert not any(verify(a, b, algorithm="zow").same for a, b in itertools.combinations(faces, 2))
