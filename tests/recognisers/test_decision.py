import numpy as np
import pytest

from benchmarks import open_set
from benchmarks.open_set import Galleries, Seen, Trial
from warpcore.recognisers import scores
from warpcore.search.method import Strictness, identify_among, verify_against


@pytest.fixture(scope="module")
def photos(templates):
    return [Seen(number, face) for number, person in enumerate(templates) for face in person]


def test_an_identical_photo_matches_at_any_rate(method, templates):
    verdict = verify_against(method, templates[0, 0], [templates[0, 0].copy()], Strictness(5e-324))
    assert (verdict.same, verdict.score, verdict.energy) == (True, 1, None)


def test_thresholds_rise_with_strictness_and_with_the_gallery(method, templates):
    probe = templates[0, 0]
    by_rate = [method.threshold(probe, [probe], rate, 1) for rate in (1 - 1e-16, 0.5, 0.01, 1e-12)]
    by_size = [method.threshold(probe, [probe], 0.01, faces) for faces in (1, 100, 10**5)]
    assert (np.diff([0, *by_rate, 1]) > 0).all()
    assert (np.diff(by_size) > 0).all()


def test_the_order_of_enrollment_changes_no_verdict(method, templates):
    def outcome(order):
        hit, judgement = identify_among(
            method, templates[3, 1], templates[order, 0], order + 1, Strictness(0.01)
        )
        return hit.identity, hit.distance, str(judgement)

    assert len({outcome(np.random.default_rng(seed).permutation(20)) for seed in range(5)}) == 1


@pytest.mark.parametrize(("faces", "alike", "most"), [(30, 30, 0.035), (100, 40, 0.035), (1000, 1000, 0.025)])
def test_a_likeness_that_the_calibration_missed_raises_the_threshold(faces, alike, most):
    """Without that, 15% of these strangers or more would match."""
    drawn = np.random.default_rng(0).normal(size=(2000, faces)) + 1.0 * (np.arange(faces) < alike)
    ranked = -np.sort(-drawn, axis=1)[:, :12]
    assert (ranked[:, 0] > scores.level(0.01, faces)).mean() > 0.12
    raised = [scores.level(0.01, faces) + scores.crowding(row[1:].tolist(), faces) for row in ranked]
    assert (ranked[:, 0] > raised).mean() < most


def test_verify_holds_its_rate_before_one_camera(method, photos):
    assert open_set.verify(method, open_set.stranger_pairs(photos, 3000), 0.001).rate <= 0.002
    assert open_set.verify(method, zip(photos[::2], photos[1::2], strict=True), 0.001).rate >= 0.6


@pytest.mark.parametrize("galleries", [Galleries(1, 20), Galleries(10, 6), Galleries(10, 4, faces=3)])
def test_identify_holds_its_rate_before_one_camera(method, photos, galleries):
    strangers, returning = open_set.identify(method, photos, galleries, 0.01)
    assert strangers.rate <= 0.02
    assert returning.rate >= 0.6


def test_a_returning_person_without_a_face_is_a_miss(method, templates):
    photos = [Seen(0, templates[0][0]), Seen(0, None), Seen(1, None)]
    strangers, returning = open_set.identify(method, photos, Galleries(1, 3), 0.01)
    assert (strangers.trials, returning.trials, returning.rate) == (0, 3, 0)


def test_an_interval_is_wider_when_one_pair_of_people_causes_every_match():
    pairs = [(a, b) for a in range(20) for b in range(20) if a != b]
    spread = open_set.estimate(
        [Trial(a, b, n == 0 and b == (a + 1) % 20) for a, b in pairs for n in range(20)]
    )
    lumped = open_set.estimate([Trial(a, b, (a, b) == (0, 1)) for a, b in pairs for _ in range(20)])
    assert spread.rate == lumped.rate
    assert lumped.low < spread.low < spread.rate < spread.high < lumped.high
    assert open_set.estimate([Trial(0, 1, False)] * 100).high == pytest.approx(0.037, abs=0.001)
