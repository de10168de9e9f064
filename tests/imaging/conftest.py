import pytest

from warpcore.detection.detect import Detector


@pytest.fixture(params=["viola-jones", "yunet"])
def detector(request, tmp_path):
    folder = request.getfixturevalue("yunet_dir") if request.param == "yunet" else tmp_path
    return Detector.open(folder, request.param)


@pytest.fixture
def yunet(yunet_dir):
    return Detector.open(yunet_dir, "yunet")


@pytest.fixture
def bench_data(yunet_dir):
    """Return a function that lists a data set's files, or skips the test."""

    def files(pattern):
        return sorted(yunet_dir.parent.glob(pattern)) or pytest.skip(
            f"needs {pattern} in WARPCORE_BENCH_DATA"
        )

    return files
