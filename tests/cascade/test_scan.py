import numpy as np
import pytest

from warpcore import cascade
from warpcore.cascade.dots import dots


@pytest.mark.parametrize("length", [1, 15, 64, 333, 768])
def test_dots_equal_their_naive_twin(length):
    random = np.random.default_rng(length)
    probe = random.integers(-400, 401, length).astype(np.int16)
    rows = random.integers(-128, 128, (9, length)).astype(np.int8)
    rows[0], rows[1] = -128, 127
    naive = [sum(int(a) * int(b) for a, b in zip(probe, row, strict=True)) for row in rows]
    assert dots(probe, rows).tolist() == naive


def test_signatures_of_another_length_are_refused():
    with pytest.raises(ValueError, match="cannot be compared"):
        dots(np.zeros(8, np.int16), np.zeros((2, 7), np.int8))


def test_a_scan_is_symmetric_and_the_same_in_any_shards(templates):
    signatures = np.array([face.signature for person in templates for face in person])
    whole = np.array([cascade.similarities(probe, signatures) for probe in signatures])
    assert whole.dtype == np.float32
    assert np.array_equal(whole, whole.T)
    for shard in (slice(0, 0), slice(7, 8), slice(3, None, 5)):
        assert np.array_equal(cascade.similarities(signatures[0], signatures[shard]), whole[0, shard])


def test_the_scan_puts_the_right_person_first(templates):
    gallery = np.array([person[0].signature for person in templates])
    firsts = [
        [cascade.similarities(p.signature, gallery).argmax() for p in person[1:]] for person in templates
    ]
    assert np.mean(firsts == np.arange(len(templates))[:, None]) >= 0.9
