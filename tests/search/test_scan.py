"""The scan that skips faces ranks as a comparison with every face does."""

import numpy as np
import pytest

from tests.toy import Thumbnails
from warpcore.caches.columns import Columns
from warpcore.recognisers import sketch, table
from warpcore.recognisers.signature import EXTRA_BYTES
from warpcore.search import by_signature
from warpcore.search.by_signature import BySignature
from warpcore.search.ranking import Hit, best_identities

COUNT = 6000


@pytest.mark.parametrize("recogniser", [table.built_in, Thumbnails])
@pytest.mark.parametrize("people", [3, 40, COUNT])
def test_a_scan_ranks_as_every_comparison_would(monkeypatch, recogniser, people):
    monkeypatch.setattr(by_signature, "_FIRST_STRETCH", 16)
    monkeypatch.setattr(by_signature, "_LONGEST_STRETCH", 1000)
    random, method = np.random.default_rng(people), BySignature(recogniser())
    seeds = random.normal(0, 15, (30, method.recogniser.signature_size))
    seeds[:, -EXTRA_BYTES:] = abs(seeds[:, -EXTRA_BYTES:]) * random.uniform(0, 3, (30, 1))
    noise = random.normal(0, 9, (COUNT, seeds.shape[1])) * random.integers(0, 3, (COUNT, 1))  # some are twins
    signatures = (seeds[random.integers(0, 25, COUNT)] + noise).clip(-127, 127).astype(np.int8)
    owners = random.integers(1, people + 1, COUNT) * (random.random(COUNT) > 0.1)
    faces = Columns(3 * np.arange(COUNT), owners, signatures, sketch.sketches(signatures))
    for probe, k in zip(seeds[20:].clip(-127, 127).astype(np.int8), [1, 100] * 5, strict=True):
        distances = -method.recogniser.closeness(probe, signatures)
        hits = map(Hit, distances.tolist(), faces.serial.tolist(), owners.tolist())
        assert by_signature.scan(method.recogniser, probe, faces, max(k, 12)) == best_identities(
            (h for h in hits if h.identity), max(k, 12)
        )
