import os
import shutil
from pathlib import Path

import pytest

from examples.orl import orl_faces
from tests import servers
from warpcore import downloads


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
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("WARPCORE_PRECOMPILE", "0")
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
        pytest.skip("needs a folder $WARPCORE_BENCH_DATA/yunet that holds only the YuNet file")
    return folder


@pytest.fixture(scope="session")
def models_dir():
    """A model folder that holds YuNet, SFace and MiniFASNet."""
    folder = Path(os.environ.get("WARPCORE_BENCH_DATA", "")) / "models"
    if not all((folder / model.name).is_file() for model in (*downloads.MODELS, downloads.MINIFASNET)):
        pytest.skip(
            "needs SFace: run `warpcore models fetch` with WARPCORE_MODEL_DIR=$WARPCORE_BENCH_DATA/models"
        )
    return folder


@pytest.fixture
def redis_server():
    if not shutil.which("redis-server"):
        pytest.skip("needs Redis: `sudo apt-get install redis-server` or `brew install redis`")
    with servers.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    if not servers.Postgres.programs():
        pytest.skip("needs PostgreSQL: `sudo apt-get install postgresql`")
    with servers.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """An embedded service that tests share; each uses galleries of its own."""
    data_dir = tmp_path_factory.mktemp("api") / "data"
    with servers.Api(data_dir=data_dir) as server:
        server.data_dir = data_dir
        yield server
