import numpy as np
import pytest

from warpcore.recognisers import sketch
from warpcore.recognisers.calibration import Calibration, Terms, least_cosine, similarities
from warpcore.recognisers.signature import EXTRA_BYTES

LENGTHS = [1, 15, 128, 129, 659]


def signatures(length, count=1500):
    """Strangers, near copies, an exact copy and the extremes of a byte, with conditions of all kinds."""
    random = np.random.default_rng(length)
    rows = random.normal(0, 30, (count, length + EXTRA_BYTES))
    rows[:, length] /= 5
    rows[20:200] = rows[0] + rows[20:200] * random.random((180, 1))
    rows[200:300, :length] *= random.random((100, 1))
    rows[:, -9], rows[:, -8] = random.uniform(15, 80, count), random.uniform(0, 9, count) ** 2
    rows[1, : length + 1], rows[2, : length + 1], rows[3, :length] = -128, 127, 0
    rows[-4:] = rows[:4]
    return rows.clip(-128, 127).astype(np.int8)


def calibration(length):
    return Calibration(
        30.5 * length**0.5, 0.01, length**-0.5, 0.02, 0.17, Terms(*[0.1] * 10), Terms(*[0.05] * 10)
    )


def naive_vector(words, length):
    codes = [int(words[3 + at // 128 * 32 + at % 32]) >> 4 * (at % 128 // 32) & 15 for at in range(length)]
    return words[0] * (np.array(codes) - 7.5)


@pytest.mark.parametrize("length", LENGTHS)
def test_a_sketch_knows_how_far_it_is_from_its_vector(length):
    rows = signatures(length)[:300]
    for row, words in zip(rows, sketch.sketches(rows), strict=True):
        assert 0 <= words[1] - np.linalg.norm(row[:length] - naive_vector(words, length)) <= 1.2
        assert words[2] == row[length]


@pytest.mark.parametrize("length", LENGTHS)
def test_a_shortlist_equals_its_naive_twin(length):
    rows, fitted = signatures(length), calibration(length)
    wide, steps = rows.astype(int), fitted.steps
    for probe, least in zip(wide[:12], np.linspace(-2, 6, 12), strict=True):
        products = wide[:, :length] @ probe[:length] - round(steps) * wide[:, length]
        needed = least_cosine(fitted, least) * steps**2 + steps * probe[length]
        needed = np.floor(min(needed, probe[:length] @ probe[:length] - steps * probe[length])) - 65
        listed = sketch.shortlist(fitted, probe.astype(np.int8), rows, sketch.sketches(rows), least)
        assert listed.tolist() == np.flatnonzero(products >= needed).tolist()


@pytest.mark.parametrize("length", LENGTHS)
def test_a_shortlist_holds_every_face_that_reaches_the_level(length):
    rows, fitted = signatures(length), calibration(length)
    sketched = sketch.sketches(rows)
    for probe in rows[[0, 1, 2, 3, 4, 20, 200, 500]]:
        found = similarities(fitted, probe, rows)
        for least in np.sort(found)[[0, 9, 700, -200, -12, -2, -1]].tolist():
            listed = sketch.shortlist(fitted, probe, rows, sketched, least)
            assert set(np.flatnonzero(found >= least)) <= set(listed)


def test_the_bound_holds_when_the_whole_error_points_at_the_probe():
    rows, fitted = signatures(128)[300:400], calibration(128)._replace(weights=Terms())
    sketched = sketch.sketches(rows)
    for place, (row, words) in enumerate(zip(rows, sketched, strict=True)):
        probe = row.copy()
        probe[:128] = (2 * (row[:128] - naive_vector(words, 128))).clip(-127, 127)
        assert place in sketch.shortlist(
            fitted, probe, rows, sketched, similarities(fitted, probe, rows)[place]
        )


def test_sketches_of_other_faces_are_refused():
    rows = signatures(128)
    with pytest.raises(ValueError, match="cannot be compared"):
        sketch.shortlist(calibration(128), rows[0], rows, sketch.sketches(rows[:5]), 0)
