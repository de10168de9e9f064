"""Jobs on Celery give what threads give, whatever befalls the workers."""

import base64

import pytest

import warpcore
from tests import rest, servers
from tests.cluster import rig
from tests.photos import encode, people_zip, zipped
from warpcore.store import reading


def stored(gallery):
    """All that is kept of each face, in order."""
    with gallery.catalog.snapshot(gallery.serial) as (connection, row):
        columns = ("name", "box", "place", "pixels", "signature", "crop", "coarse")
        return [tuple(face)[1:] for face in reading.after(connection, row, 0, None, *columns)]


def embedded(archive, tmp_path):
    (path := tmp_path / "people.zip").write_bytes(archive)
    gallery = warpcore.Gallery.open("embedded")
    gallery.enroll_from(path, detect=False, layout="folders")
    return gallery


def deliveries(cluster):
    """How many results workers have handed in since Redis started."""
    return cluster.redis.client.info("commandstats").get("cmdstat_rpush", {"calls": 0})["calls"]


def test_workers_import_and_rebuild_as_threads_do_and_leave_nothing_in_redis(cluster, orl, tmp_path):
    files = {f"Zoë {p}/{k}.png": encode(orl[p, k]) for p in range(8) for k in range(2)}
    archive, before = zipped(files | {"Zoë 0/bad.png": bytes(5000)}), deliveries(cluster)
    report = rest.fill(cluster.client, "spread", archive, layout="folders")
    assert (report["enrolled"], report["files"][-1]["error"]["code"]) == (16, "unreadable_image")
    assert deliveries(cluster) >= before + 5
    gallery, expected = (
        warpcore.Gallery.open("spread", settings=cluster.settings),
        embedded(archive, tmp_path),
    )
    assert stored(gallery) == stored(expected)

    with gallery.catalog.database.write() as connection:
        connection.exec_driver_sql("UPDATE derived SET recipe = 'old', signature = x''")
        connection.exec_driver_sql("UPDATE galleries SET recipe = 'old'")
    before = deliveries(cluster)
    cluster.client.post("/v1/galleries/spread/rebuild").raise_for_status()
    assert deliveries(cluster) >= before + 2
    assert stored(gallery) == stored(expected)
    assert (cluster.boards(), "Zoë".encode() in cluster.redis.dump()) == ([], False)

    rebuilt, job = cluster.client.get("/v1/jobs", params={"gallery": "spread"}).json()["jobs"]
    assert (rebuilt["kind"], rebuilt["progress"]) == ("rebuild", {"done": 16, "total": 16})
    assert (job["kind"], job["state"], job["progress"]) == ("import", "done", {"done": 17, "total": 17})
    assert cluster.client.get("/v1/jobs", params={"gallery": "other"}).json() == {"jobs": []}


def kill_every_worker(cluster):
    for worker in cluster.workers:
        worker.kill()


def kill_the_api(cluster):
    cluster.api.kill()
    cluster.api.start()


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [rig.kill_a_worker, rig.kill_and_empty_redis, kill_the_api, kill_every_worker]
)
def test_an_import_survives_a_fault(cluster, orl, tmp_path, fault):
    archive, name = people_zip(orl, range(40), range(3)), fault.__name__
    cluster.client.put(f"/v1/galleries/{name}").raise_for_status()
    before, reply = deliveries(cluster), rest.start_import(cluster.client, name, archive, layout="folders")
    servers.until(lambda: deliveries(cluster) > before + 2, pause=0.005)
    fault(cluster)
    assert rest.finished(cluster.client, reply)["result"]["enrolled"] == 120
    assert stored(warpcore.Gallery.open(name, settings=cluster.settings)) == stored(
        embedded(archive, tmp_path)
    )


def test_workers_search_group_and_review_as_threads_do(cluster, orl, tmp_path):
    client = cluster.client
    archive = zipped({f"{p} {k}/1.png": encode(orl[p, 0, k:]) for p in range(3) for k in range(2)})
    rest.fill(client, "twice", archive)
    gallery, path = embedded(archive, tmp_path), tmp_path / "people.zip"

    def result(route):
        job = rest.finished(client, rest.upload(client, route, [("archive", archive)]))
        return job["result"], f"/v1/jobs/{job['id']}"

    searched = result("/v1/galleries/twice/searches")[0]["files"]
    assert [[c["score"] for c in file["results"][0]["candidates"]] for file in searched] == [
        [c.score for c in file.results[0].candidates] for file in gallery.identify_from(path, detect=False)
    ]
    groups, address = result("/v1/groups")
    assert (groups["total"], groups) == (3, warpcore.group(path, detect=False).model_dump())
    assert (
        client.get(address, params={"offset": 1, "limit": 1}).json()["result"]["groups"]
        == groups["groups"][1:2]
    )
    with warpcore.Gallery.open("twice", settings=cluster.settings).catalog.database.read() as connection:
        assert not connection.exec_driver_sql("SELECT 1 FROM job_files WHERE status = 'described'").all()

    reply = client.post("/v1/galleries/twice/review")
    pairs = [tuple(pair["identities"]) for pair in rest.finished(client, reply)["result"]["duplicates"]]
    assert (len(pairs), pairs) == (3, [pair.identities for pair in gallery.review().duplicates])
    client.delete("/v1/galleries/twice/faces", params={"identity": pairs[0][0]}).raise_for_status()
    left = client.get(reply.headers["location"]).json()["result"]["duplicates"]
    assert ([tuple(pair["identities"]) for pair in left], cluster.boards()) == (pairs[1:], [])


def test_no_enrolled_face_goes_through_redis(cluster, orl):
    client, seen = cluster.client, []
    with cluster.redis.client.monitor() as monitor:
        rest.fill(client, "unseen", people_zip(orl, range(3), range(2)), layout="folders")
        gallery = warpcore.Gallery.open("unseen", settings=cluster.settings)
        with gallery.catalog.database.write() as connection:
            for table in ("derived", "galleries"):
                connection.exec_driver_sql(f"UPDATE {table} SET recipe = 'old'")
        client.post("/v1/galleries/unseen/rebuild").raise_for_status()
        assert rest.finished(client, client.post("/v1/galleries/unseen/review"))["state"] == "done"
        cluster.redis.client.echo("the end")
        while "the end" not in (command := monitor.next_command()["command"]):
            seen.append(command)
    traffic = " ".join(seen)
    assert all(f'"task":"{task}"' in traffic for task in ("enroll", "rebuild", "neighbours"))
    values = [value for face in stored(gallery) for value in face[3:]]
    pieces = {
        base64.urlsafe_b64encode(value[at:][:30]).decode() for value in values for at in (150, 151, 152)
    }
    assert [piece for piece in pieces if piece in traffic] == []
