"""No request waits for the compiler. Each test starts with an empty cache of kernels."""

import contextlib
import itertools
import signal
import subprocess
import sys

import psutil
import pytest

from tests import rest, servers
from tests.photos import encode, people_zip
from warpcore.features.table import FEATURES
from warpcore.warping.table import ALGORITHMS

pytestmark = pytest.mark.slow

# Each changes the type of some kernel's arguments, or might.
VARIANTS = [
    *({"grid": side} for side in (4, 9, 16, 17, 32, 33, 64)),
    *({"grid": side, "warp_range": reach} for side in (24, 40) for reach in (0, 3, 12, 30, 99)),
    *({"grid": side, "penalty": 400, "halves": True, "reverse": side == 32} for side in (12, 32, 34, 64)),
    *({"grid": 16, "features": name} for name in FEATURES),
    *({"grid": 20, "constraints": name} for name in ("general", "none")),
    {"grid": 20, "distance": "l2", "tau": 0.5, "context": 3},
    {"grid": 20, "penalty_kind": "squared", "penalty": 0},
    {"grid": 20, "skips": 3, "boundary": True},
    {"grid": 20, "deviation": True},
    {"grid": 20, "strip_width": 19},
]


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """A function that lists the compiled kernels."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    return lambda: {path.name for path in tmp_path.glob("kernels/**/*.nbc")}


def use_defaults(client, gallery, photos):
    for number, photo in enumerate(photos):
        rest.enroll(client, gallery, photo, str(number), detect=True).raise_for_status()
        rest.ranking(rest.identify(client, gallery, photo, detect=True))
    for route, detect in itertools.product(("verify", "explain"), (True, False)):
        pair = zip(("image_a", "image_b"), photos, strict=True)
        rest.upload(client, f"/v1/{route}", pair, detect=detect, algorithm="cascade").raise_for_status()
    client.post("/v1/detect", files={"image": photos[0]}, data={"signatures": True}).raise_for_status()


def use_algorithms(client, orl):
    pair = [("image_a", orl[0, 0]), ("image_b", orl[1, 0])]
    for name, algorithm in ALGORITHMS.items():
        for options in ({}, *(v for v in VARIANTS if v.keys() <= algorithm.defaults.keys())):
            replies = [
                rest.identify(client, "staff", orl[0, 1], algorithm=name, search=search, wait=250, **options)
                for search in ("exact", "fast")
            ]
            replies.append(rest.upload(client, "/v1/explain", pair, algorithm=name, format="json", **options))
            for refusal in (reply.text for reply in replies if not reply.is_success):
                assert "cannot be met" in refusal or "too large for beam-2dw" in refusal, (name, options)
        rest.upload(client, "/v1/explain", pair, algorithm=name).raise_for_status()


def use_jobs(client, orl):
    archive = [("archive", people_zip(orl, range(3), range(2)))]
    for reply in (
        rest.upload(client, "/v1/galleries/staff/searches", archive),
        rest.upload(client, "/v1/groups", archive),
        client.post("/v1/galleries/staff/review"),
    ):
        assert rest.finished(client, reply)["state"] == "done"
    client.post("/v1/galleries/staff/rebuild", json={"recogniser": "codebook"}).raise_for_status()


@pytest.mark.timeout(1800)
def test_nothing_is_compiled_for_a_request(kernels, orl, models_dir, redis_server):
    paths = sorted(models_dir.parent.glob("lfw_train/*/*_0001.jpg"))
    photos = [paths[0].read_bytes(), encode(orl[0, 0].repeat(2, 0).repeat(2, 1))]
    with servers.Api(model_dir=models_dir) as api:
        at_first = kernels()
        rest.fill(api.client, "staff", people_zip(orl, range(3), range(1)))
        use_defaults(api.client, "staff", photos)
        assert kernels() == at_first

    # Not through a service, whose helper would make no progress on a busy machine.
    command = [sys.executable, "-m", "warpcore_worker.precompile", models_dir]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as helper:
        assert helper.wait() == 0
    everything = kernels()

    options = {"model_dir": models_dir, "redis_url": redis_server.url, "precompile": True}
    with servers.together(servers.Api(**options), servers.Worker(**options)) as (front, _):
        assert not psutil.Process(front.process.pid).children()
        front.client.put("/v1/galleries/plain", json={"detector": "viola-jones", "recogniser": "codebook"})
        use_defaults(front.client, "plain", photos)
        use_algorithms(front.client, orl)
        use_jobs(front.client, orl)
    assert kernels() == everything > at_first


def test_the_compiling_process_yields_to_all_others_and_ends_with_a_killed_parent(kernels, redis_server):
    with servers.Worker(redis_server.url, precompile=True) as worker:
        children = psutil.Process(worker.process.pid).children()
        (helper,) = (child for child in children if child.pid not in worker.children())
        assert helper.nice() == 19
        worker.process.send_signal(signal.SIGKILL)
        with contextlib.suppress(psutil.NoSuchProcess):
            servers.until(lambda: helper.status() == psutil.STATUS_ZOMBIE, 300)
        assert "all kernels are compiled" not in worker.log
