import numpy as np
import pytest

from warpcore.recognisers.calibration import Calibration, Terms, pair_terms, similarities
from warpcore.recognisers.scores import IDENTICAL
from warpcore.recognisers.signature import EXTRA_BYTES


def naive_terms(first, second, steps):
    a, b = (signature[-EXTRA_BYTES:].astype(float) for signature in (first, second))
    both = np.minimum(a, b).clip(0)
    likeness = max(a[3:103] @ b[3:103] / 250**2, 0)
    distance, hidden, turn = both[103] / 30, both[104] / 127, both[105] / 127
    unusual, coloured = np.interp(distance, (1, 1.25), (0, 1)), np.minimum(abs(a), abs(b))[106:].max() > 2
    terms = Terms(
        density=max((a[1] + b[1]) / 24, 0),
        weakness=(both[2] / 100) ** 2,
        turn=turn**2,
        likeness=likeness**2,
        unusual=unusual,
        camera=unusual * np.interp(likeness, (0, 0.5), (0, 1)),
        extreme=max(distance - 1.25, 0) * 4 * likeness,
        cover=np.interp(hidden, (0, 0.25), (0, 1)),
        hidden=hidden**2,
        cast=coloured * max(1 - np.mean((a - b)[106:] ** 2) / 144, 0) ** 2,
    )
    product = first[:-EXTRA_BYTES].astype(float) @ second[:-EXTRA_BYTES]
    return product / steps**2 - (a[0] + b[0]) / steps, np.array(terms)


def naive_similarity(calibration, first, second):
    if np.array_equal(first, second):
        return IDENTICAL
    cosine, terms = naive_terms(first, second, calibration.steps)
    rise = (terms - calibration.usual).clip(0) @ calibration.weights
    seen = ((cosine - calibration.mean) / calibration.deviation - rise) / (1 + calibration.widening * rise)
    return seen if seen < 0 else min(np.roots([calibration.skew, 1, -seen]).max(), IDENTICAL - 1)


def random_signatures(length):
    random = np.random.default_rng(length)
    spreads = np.r_[np.full(length + 3, 30), np.full(100, 25), 0, 0, 60, np.full(6, 5)]
    rows = random.normal(size=len(spreads)) * random.random((60, 1))
    rows = (rows + 0.7 * random.normal(size=rows.shape)) * spreads
    rows[:, -9], rows[:, -8] = random.uniform(15, 80, 60), random.uniform(0, 9, 60) ** 2
    rows[1, :length], rows[2, :length], rows[3, -6:] = -127, 127, 0
    return rows.clip(-127, 127).astype(np.int8)


@pytest.mark.parametrize("length", [8, 15, 128, 333, 767])
def test_similarities_equal_their_naive_twin(length):
    random, rows = np.random.default_rng(length), random_signatures(length)
    tail = random.uniform([0, 0.05, 0.001, 0], [0.1, 0.2, 0.05, 0.2])
    calibration = Calibration(
        30 * length**0.5, *tail, Terms(*random.random(10)), Terms(*random.random(10) / 5)
    )
    for probe in rows[:6]:
        naive = [naive_similarity(calibration, probe, row) for row in rows]
        np.testing.assert_allclose(similarities(calibration, probe, rows), naive, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("length", [8, 128])
def test_the_terms_of_pairs_equal_their_naive_twin(length):
    rows, pairs = random_signatures(length), np.random.default_rng(0).integers(60, size=(300, 2))
    naive = zip(*(naive_terms(*rows[pair], 300) for pair in pairs), strict=True)
    for found, expected in zip(pair_terms(rows, pairs, 300), naive, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_combined_views_are_more_like_their_person_and_no_more_like_strangers(model, templates):
    combined = [model.combined(own[1:]) for own in templates]
    single, several = (
        np.array([model.similarities(probe, templates[:, 0]) for probe in probes])
        for probes in (templates[:, 1], combined)
    )
    strangers = ~np.eye(len(templates), dtype=bool)
    assert several.diagonal().mean() > single.diagonal().mean()
    assert (several[strangers] > 2.33).mean() <= 0.01
    assert abs(model.combined(templates[0, :1]).astype(int) - templates[0, 0]).max() <= 1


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
