"""Only the people who chose the settings appear in these tests. The benchmark reports on the others."""

import functools

import pytest

from warpcore.detection.detect import Detector
from warpcore.imaging.decode import Photo


@pytest.fixture(scope="session")
def data(models_dir):
    if not all((models_dir.parent / name).is_dir() for name in ("nuaa", "pointing04")):
        pytest.skip("needs nuaa and pointing04 in WARPCORE_BENCH_DATA")
    return models_dir.parent


@pytest.fixture(scope="session")
def find(models_dir):
    """From pixels to the sighting of their largest face."""
    search = functools.partial(Detector.open(models_dir).find, bystanders=False)
    return lambda pixels: search(Photo(pixels))[0]
