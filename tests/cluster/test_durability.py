"""What was acknowledged stays, whatever happens to processes, caches and disks."""

import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import threading

import httpx
import numpy as np
import pytest
import sqlalchemy as sa

import warpcore
from tests import rest, servers
from tests.cluster.rig import Cluster
from tests.photos import encode, people_zip, zipped
from tests.servers import until
from warpcore.imaging.decode import decode
from warpcore.store import schema

pytestmark = pytest.mark.slow

FAST = {"algorithm": "ctsdp", "search": "fast", "grid": 16}


def photo(orl, number):
    """A different image for each number."""
    return np.roll(orl[number % 40, number // 40 % 10], number // 400, 1)


def assert_whole(settings, name, expected):
    """The gallery has exactly these {identity: pixels}, each once and with all its rows."""
    gallery = warpcore.Gallery.open(name, create=False, settings=settings)
    stored, info = gallery.faces(limit=100_000).faces, gallery.info()
    assert sorted(face.identity for face in stored) == sorted(expected)
    assert info.faces == info.identities == len(expected)
    for face in stored:
        assert np.array_equal(decode(gallery.image(face.face_id)).pixels, expected[face.identity])
    with gallery.catalog.database.read() as connection:
        for table in (schema.identities, schema.faces, schema.derived):
            assert connection.scalar(sa.select(sa.func.count()).select_from(table)) == len(expected)
    return {face.identity: face.face_id for face in stored}


@pytest.mark.timeout(1800)
@pytest.mark.usefixtures("redis_server")
def test_fifty_kills_lose_double_and_tear_no_acknowledged_face(data_dir, database_url, orl, background):
    acknowledged, numbers, stop, chance = {}, itertools.count(), threading.Event(), random.Random(0)

    def persist(send):
        """Like any client that gets no answer, send the same request again."""
        while True:
            try:
                if (reply := send()).status_code != 503:
                    return reply.raise_for_status()
            except httpx.TransportError:
                if stop.wait(0.1) and cluster.api.process.returncode:
                    raise

    def enroll():
        while not stop.is_set():
            n = next(numbers)
            reply = persist(lambda n=n: rest.enroll(cluster.client, "staff", photo(orl, n), str(n)))
            acknowledged[n] = reply.json()["face_id"]

    def search():
        while not stop.is_set():
            persist(lambda: rest.identify(cluster.client, "staff", orl[0, 0], **FAST))

    with Cluster(data_dir, workers=1, database_url=database_url) as cluster:
        cluster.client.put("/v1/galleries/staff").raise_for_status()
        (worker,), clients = cluster.workers, [background.submit(work) for work in [search, *[enroll] * 4]]
        try:
            for turn in range(25):
                goal = len(acknowledged) + chance.randint(3, 9)
                until(lambda goal=goal: len(acknowledged) >= goal, 300, 0.002)
                stop.wait(chance.uniform(0, 0.03))  # so that kills fall on every step of an enrollment
                cluster.api.kill()
                worker.kill() if turn % 5 == 0 else os.kill(until(worker.children)[0], signal.SIGKILL)
                cluster.heal()
        finally:
            stop.set()
        for client in clients:
            client.result()

        ids = assert_whole(cluster.settings, "staff", {str(n): photo(orl, n) for n in acknowledged})
        assert ids == {str(n): face_id for n, face_id in acknowledged.items()}
        # The cache lived through the same kills.
        survivor = warpcore.Gallery.open("staff", settings=cluster.settings)
        url = database_url or f"sqlite:///{data_dir}/warpcore.db"
        afresh = warpcore.Gallery.open(
            "staff", settings=warpcore.Settings(data_dir=data_dir / "b", database_url=url)
        )
        row = survivor.newest()
        columns = [gallery.catalog.caches.of(row).columns(row) for gallery in (survivor, afresh)]
        assert all(map(np.array_equal, *columns))
        assert len(columns[0].serial) == len(acknowledged)


def test_an_import_survives_a_kill_and_a_stop_and_reports_on_every_file(data_dir, database_url, orl):
    expected = {str(n): photo(orl, n) for n in range(260)}
    files = {f"{name}/face.png": encode(image) for name, image in expected.items()}
    with servers.Api(data_dir=data_dir, database_url=database_url, threads=1) as api:
        api.client.put("/v1/galleries/staff")
        reply = rest.start_import(api.client, "staff", zipped({"0/bad.png": b"no image"} | files))

        def done():
            return api.client.get(reply.headers["location"], params={"limit": 0}).json()["progress"]["done"]

        for end in (api.kill, api.stop):
            before = done()
            assert until(lambda before=before: (now := done()) > before and now) < len(files)
            end()
            api.start()
        job = rest.finished(api.client, reply)
    report = job["result"]
    assert (job["state"], report["enrolled"], report["duplicates"], report["failed"]) == ("done", 260, 0, 1)
    assert sorted(file["file"] for file in report["files"]) == sorted(["0/bad.png", *files])
    assert_whole(warpcore.Settings(database_url=database_url), "staff", expected)


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", folder]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_a_clear_error_and_leaves_the_gallery_whole(small_disk, orl):
    (ballast := small_disk / "ballast").write_bytes(bytes(10 << 20))
    with servers.Api(data_dir=small_disk / "data") as api:
        api.client.put("/v1/galleries/staff").raise_for_status()
        expected = {}
        for n in range(400):
            if (reply := rest.enroll(api.client, "staff", photo(orl, n), str(n))).is_error:
                break
            expected[str(n)] = photo(orl, n)
        assert rest.problem(reply) == (507, "storage_full")
        archive = zipped({f"late/{k}.png": encode(orl[39, k]) for k in range(10)})
        refused = rest.start_import(api.client, "staff", archive, layout="folders")
        assert rest.problem(refused) == (507, "storage_full")
        shutil.rmtree(small_disk / "data/cache")
        (small_disk / "more ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        assert rest.problem(rest.identify(api.client, "staff", orl[1, 0])) == (507, "storage_full")
        assert api.client.get("/v1/galleries/staff").json()["faces"] == len(expected) > 1

        api.kill()
        ballast.unlink()
        api.start()
        assert rest.enroll(api.client, "staff", photo(orl, n), str(n)).status_code == 201
        assert rest.ranking(rest.identify(api.client, "staff", orl[1, 0]))[0][0] == "1"
    assert_whole(warpcore.Settings(data_dir=small_disk / "data"), "staff", expected | {str(n): photo(orl, n)})


def test_on_a_full_disk_nothing_leaves_unrecorded_and_erasing_and_revoking_work(small_disk, orl):
    def fill():
        with contextlib.suppress(OSError), (small_disk / "ballast").open("ab", buffering=0) as file:
            while file.write(bytes(4096)):
                pass

    with servers.Api(data_dir=small_disk / "data") as api:
        client, path = api.client, "/v1/galleries/staff"
        rest.fill(client, "staff", people_zip(orl, range(8), range(10)), layout="folders")
        key = client.post("/v1/keys", json={"name": "kiosk", "scopes": ["read"]}).json()["id"]
        client.delete(f"{path}/faces?identity=person 0").raise_for_status()  # empties the log
        fill()
        assert rest.problem(client.get(f"{path}/export")) == (507, "storage_full")
        for target in (f"/v1/keys/{key}", f"{path}/faces?identity=person 1", path):
            os.truncate(small_disk / "data/warpcore.reserve", 10**6)  # far less than the gallery takes
            fill()
            assert client.delete(target).is_success, target
        fill()
        client.get(f"{path}/export")  # its event has to wait
        done = [e["action"] for e in client.get("/v1/audit").json()["events"] if e["outcome"] == "ok"]
    assert list(dict.fromkeys(done))[-3:] == ["delete_identity", "revoke_key", "delete_gallery"]
    assert done.count("delete_gallery") > 1  # it did not fit in one transaction
    assert not any(b"person 1" in file.read_bytes() for file in small_disk.glob("data/warpcore.db*"))


def test_an_erasure_reaches_a_cache_that_has_no_room_to_grow(small_disk, tmp_path, orl):
    settings = warpcore.Settings(data_dir=small_disk, database_url=f"sqlite:///{tmp_path}/faces.db")
    gallery = warpcore.Gallery.open("staff", settings=settings)
    gallery.enroll(orl[0, 0], "Ada", detect=False)
    gallery.identify(orl[0, 1], detect=False, **FAST)
    kept = [
        next(small_disk.glob(f"cache/*/{name}")).read_bytes() for name in ("signature", "sketch", "*.coarse")
    ]
    gallery.enroll(orl[1, 0], "Bob", detect=False)
    (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    assert gallery.delete(identity="Ada") == 1
    assert not any(trace in path.read_bytes() for trace in kept for path in small_disk.glob("cache/*/*"))


@pytest.mark.parametrize(
    "damage",
    [os.unlink, lambda path: os.truncate(path, path.stat().st_size // 2)],
    ids=["deleted", "truncated"],
)
def test_a_damaged_cache_file_is_rebuilt(cluster, orl, damage):
    cluster.fill("cached", orl, people=4, photos=2)

    def rankings():
        return [rest.ranking(rest.identify(cluster.client, "cached", orl[0, 9], **q)) for q in ({}, FAST)]

    before, folder = rankings(), next(cluster.settings.data_dir.glob("cache/*"))
    for pattern in ("state", "serial", "identity", "signature", "sketch", "*.coarse", "*.held", "*.grid"):
        path = next(folder.glob(pattern))
        size = path.stat().st_size
        damage(path)
        assert rankings() == before
        assert path.stat().st_size == size
    shutil.rmtree(folder.parent)
    assert rankings() == before
