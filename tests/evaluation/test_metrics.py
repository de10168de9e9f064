import numpy as np
import pytest

from warpcore.evaluation import metrics
from warpcore.evaluation.lfw import PhotoPair
from warpcore.evaluation.metrics import Rate
from warpcore.evaluation.reports import Verification
from warpcore.evaluation.samples import Sample


def test_the_standard_error_is_binomial_for_one_fold_and_of_the_mean_for_several():
    hits = np.array([1, 1, 1, 0, 1, 0, 0, 0], bool)
    assert Rate.over_folds(hits, np.zeros(8, int)) == Rate(0.5, pytest.approx(0.5 / 8**0.5), 8)
    assert Rate.over_folds(hits, np.arange(8) // 4) == Rate(0.5, pytest.approx(0.25), 8)


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_beats_the_best_one(seed):
    rng = np.random.default_rng(seed)
    same = rng.random(60) < 0.4
    scores = np.where(rng.random(60) < 0.1, np.nan, rng.normal(same).round(1))
    best = max(metrics.correct(scores, same, threshold).sum() for threshold in np.arange(-5, 5, 0.03))
    assert metrics.correct(scores, same, metrics.best_threshold(scores, same)).sum() == best


def test_a_pair_without_a_face_is_wrong_of_either_kind():
    assert not metrics.correct(np.full(2, np.nan), np.array([True, False]), 0.5).any()


def test_a_fold_has_no_say_in_its_own_threshold():
    scores, same = np.array([3.0, 1, 30, 10]), np.array([True, False] * 2)
    assert metrics.cross_validated(scores, same, np.array([0, 0, 1, 1])).tolist() == [20, 20, 2, 2]


def test_the_area_is_the_chance_of_ordering_two_pairs_rightly():
    same = np.arange(4000) % 2 == 0
    scores = np.random.default_rng(0).normal(2 * same).round(1)
    result = Verification.of([PhotoPair(*[Sample("a.png", "a")] * 2, kind, 0) for kind in same], scores, 1.0)
    assert result.auc == pytest.approx((np.sign(scores[same][:, None] - scores[~same]).mean() + 1) / 2)
    assert result.equal_error_rate == pytest.approx(0.159, abs=0.015)
