import os
from pathlib import Path

import pytest

from examples.orl import orl_faces


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip fails, so that a missing server cannot hide its tests."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _no_user_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WARPCORE_")]:
            if name != "WARPCORE_BENCH_DATA":
                patch.delenv(name)
        patch.setenv("WARPCORE_DATA_DIR", str(tmp_path_factory.mktemp("default-data")))
        yield


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """An empty data folder for each test."""
    monkeypatch.setenv("WARPCORE_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(scope="session")
def orl():
    """Grey ORL images, [person, photo, row, column]."""
    faces = orl_faces()
    faces.flags.writeable = False
    return faces


@pytest.fixture(scope="session")
def yunet_dir():
    """A model folder that holds YuNet."""
    folder = Path(os.environ.get("WARPCORE_BENCH_DATA", "")) / "yunet"
    if not any(folder.glob("*.onnx")):
        pytest.skip(
            "needs YuNet: run `warpcore models fetch` with WARPCORE_MODEL_DIR=$WARPCORE_BENCH_DATA/yunet"
        )
    return folder
