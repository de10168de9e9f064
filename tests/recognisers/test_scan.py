import numpy as np
import pytest

from warpcore.recognisers.scores import IDENTICAL
from warpcore.recognisers.signature import EXTRA_BYTES, Calibration, similarities


def naive_similarity(calibration, first, second):
    if np.array_equal(first, second):
        return IDENTICAL
    (a, common_a, traits_a, *more_a), (b, common_b, traits_b, *more_b) = (
        np.split(signature.astype(float), [-EXTRA_BYTES, 1 - EXTRA_BYTES, -8, -7, -6])
        for signature in (first, second)
    )
    distance, hidden = min(more_a[0], more_b[0])[0] / 30, min(more_a[1], more_b[1])[0] / 127
    look = traits_a @ traits_b / 250**2 if distance > 0.95 else 0
    shared = 0.8 * np.interp(hidden, (0.05, 0.2), (0, 1))
    shared += np.interp(look, (0.17, 0.45), (0, 1)) * np.interp(distance, (0.95, 1.2), (0, 1))
    if np.minimum(abs(more_a[2]), abs(more_b[2])).max() > 2:
        apart = np.sqrt(np.mean((more_a[2] - more_b[2]) ** 2)) / 12
        shared += calibration.cast * np.interp(apart, (0.42, 0.72), (1, 0))
    shared = min(shared, 1) + 2.25 * max(hidden - 0.3, 0)
    shared += np.interp(look, (0.3, 0.65), (0, 3)) * max(distance - 1.33, 0)
    shift = max(calibration.sensitivity * shared - calibration.shift, 0)
    cosine = a @ b / calibration.steps**2 - (common_a + common_b)[0] / calibration.steps
    seen = ((cosine - calibration.similarity) / calibration.deviation - shift) / (1 + 0.17 * shift)
    return seen if seen < 0 else min(np.roots([calibration.skew, 1, -seen]).max(), IDENTICAL - 1)


@pytest.mark.parametrize("length", [8, 15, 128, 333, 767])
def test_similarities_equal_their_naive_twin(length):
    random = np.random.default_rng(length)
    spreads = np.r_[np.full(length + 1, 30), np.full(EXTRA_BYTES - 9, 25), 0, 0, np.full(6, 5)]
    rows = random.normal(size=len(spreads)) * random.random((60, 1)) + 0.7 * random.normal(
        size=(60, len(spreads))
    )
    rows *= spreads
    rows[:, -8], rows[:, -7] = random.uniform(15, 80, 60), random.uniform(0, 9, 60) ** 2
    rows[1, :length], rows[2, :length], rows[3, -6:] = -127, 127, 0
    rows = rows.clip(-127, 127).astype(np.int8)
    calibration = Calibration(
        30 * length**0.5, *random.uniform([0, 0.05, 0.001, 1, 0, 0], [0.1, 0.2, 0.05, 4, 1, 0.3])
    )
    for probe in rows[:6]:
        naive = [naive_similarity(calibration, probe, row) for row in rows]
        np.testing.assert_allclose(similarities(calibration, probe, rows), naive, rtol=1e-5, atol=1e-5)


def test_signatures_of_another_length_are_refused(model):
    with pytest.raises(ValueError, match="cannot be compared"):
        model.similarities(np.zeros(200, np.int8), np.zeros((2, 199), np.int8))


def test_a_scan_is_symmetric_and_the_same_in_any_shards(model, templates):
    signatures = np.concatenate(templates)
    whole = np.array([model.similarities(probe, signatures) for probe in signatures])
    assert np.array_equal(whole, whole.T)
    for shard in (slice(0, 0), slice(7, 8), slice(3, None, 5)):
        assert np.array_equal(model.similarities(signatures[0], signatures[shard]), whole[0, shard])


def test_the_scan_puts_the_right_person_first(model, templates):
    firsts = [[model.closeness(probe, templates[:, 0]).argmax() for probe in own[1:]] for own in templates]
    assert np.mean(firsts == np.arange(len(templates))[:, None]) >= 0.9
