"""Replicas and workers that share only Redis and PostgreSQL."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import warpcore
from tests import rest, servers
from tests.cluster.rig import LONG_SEARCH
from tests.photos import people_zip
from tests.servers import until

pytestmark = pytest.mark.slow


def test_a_change_through_one_replica_shows_in_the_next_search_through_the_other(
    redis_server, postgres, tmp_path, orl
):
    shared = {"redis_url": redis_server.url, "database_url": postgres.new_database()}
    replicas = [servers.Api(data_dir=tmp_path / name, **shared) for name in "ab"]
    with servers.together(*replicas, servers.Worker(data_dir=tmp_path / "worker", **shared)):
        one, other = (replica.client for replica in replicas)
        one.put("/v1/galleries/staff").raise_for_status()
        job = rest.start_import(one, "staff", people_zip(orl, range(3), [0]))
        assert rest.finished(other, job)["result"]["enrolled"] == 3
        for person in range(10, 22):
            one, other = other, one
            query = {"algorithm": "ctsdp", "grid": 16} if person % 4 < 2 else {}
            rest.enroll(one, "staff", orl[person, 0], "newcomer").raise_for_status()
            assert rest.ranking(rest.identify(other, "staff", orl[person, 0], **query))[0][0] == "newcomer"
            one.delete("/v1/galleries/staff/faces?identity=newcomer").raise_for_status()
            names = sorted(dict(rest.ranking(rest.identify(other, "staff", orl[person, 0], **query))))
            assert names == ["person 0", "person 1", "person 2"]

        job = rest.identify(one, "staff", orl[0, 0], wait=0)
        assert rest.finished(other, job)["result"]["results"][0]["candidates"][0]["identity"] == "person 0"
        other.delete("/v1/galleries/staff").raise_for_status()
        assert rest.problem(rest.identify(one, "staff", orl[0, 0])) == (404, "unknown_gallery")
        until(lambda: not list(tmp_path.glob("*/cache/*")))


@pytest.fixture
def network():
    """A bridge's address, and the commands that enter each of two namespaces that are joined to it."""
    if os.geteuid() or not shutil.which("ip") or not shutil.which("redis-server"):
        pytest.skip("needs root, iproute2 and Redis")
    # 198.18.0.0/15 is reserved for tests.
    bridge, subnet = f"wc{os.getpid()}", f"198.18.{os.getpid() % 256}"

    def ip(command):
        subprocess.run(["ip", *command.split()], check=True)

    with contextlib.ExitStack() as stack:
        ip(f"link add {bridge} type bridge")
        stack.callback(ip, f"link delete {bridge}")
        ip(f"address add {subnet}.1/29 dev {bridge}")
        ip(f"link set {bridge} up")
        spaces = {number: f"{bridge}-{number}" for number in (2, 3)}
        for number, space in spaces.items():
            ip(f"netns add {space}")
            stack.callback(ip, f"netns delete {space}")
            ip(f"link add {space} master {bridge} up type veth peer name eth0 netns {space}")
            ip(f"-n {space} address add {subnet}.{number}/29 dev eth0")
            ip(f"-n {space} link set eth0 up")
        yield f"{subnet}.1", [("ip", "netns", "exec", space) for space in spaces.values()]


@pytest.mark.usefixtures("postgres")
def test_workers_in_separate_networks_and_folders_serve_one_search(network, tmp_path, orl):
    host, entries = network
    with servers.together(servers.Redis(host), servers.Postgres(host)) as (redis, postgres):
        shared = {"redis_url": redis.url, "database_url": postgres.new_database()}
        api = servers.Api(data_dir=tmp_path / "api", **shared)
        workers = [servers.Worker(prefix=p, data_dir=tmp_path / p[-1], **shared) for p in entries]
        with servers.together(api, *workers):
            spaces = {Path(f"/proc/{server.process.pid}/ns/net").readlink() for server in (api, *workers)}
            rest.fill(api.client, "staff", people_zip(orl, range(20), range(2)))
            reply = rest.identify(api.client, "staff", orl[3, 9], **LONG_SEARCH | {"top_k": 3})
        gallery = warpcore.Gallery.open("staff", settings=warpcore.Settings(**shared))
        embedded = gallery.identify(orl[3, 9], detect=False, algorithm="ctsdp", top_k=3).results[0]
    assert rest.ranking(reply) == [(c.identity, c.energy) for c in embedded.candidates]
    assert (len(spaces), reply.json()["stats"]["workers"]) == (3, 2)
    assert all(list((tmp_path / entry[-1]).glob("cache/*/*.grid")) for entry in entries)
