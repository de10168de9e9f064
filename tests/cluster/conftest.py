import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import servers
from tests.cluster.rig import Cluster


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    if not shutil.which("redis-server"):
        pytest.skip(servers.Redis.MISSING)
    with Cluster(tmp_path_factory.mktemp("cluster") / "data") as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    """An API and two workers that a module's tests share, whole at the start of each."""
    running_cluster.heal()
    return running_cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture
def background():
    """Threads for requests that a test disturbs."""
    pool = ThreadPoolExecutor(8)
    yield pool
    pool.shutdown(wait=False)
