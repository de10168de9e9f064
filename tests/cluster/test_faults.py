"""Processes that die, freeze or stop in the middle of a search."""

import signal

import pytest

from tests import rest, servers
from tests.cluster import rig
from tests.servers import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def search(running_cluster, orl):
    running_cluster.fill("staff", orl, people=40, photos=4)
    return lambda client, **more: rest.identify(client, "staff", orl[3, 9], **rig.LONG_SEARCH | more)


@pytest.fixture(scope="module")
def undisturbed(running_cluster, search):
    ranking = rest.ranking(search(running_cluster.client))
    assert len(ranking) == 40
    return ranking


def stop_a_worker(cluster):
    assert cluster.workers[0].stop() == 0


@pytest.mark.parametrize("fault", [*rig.FAULTS, stop_a_worker])
def test_a_fault_in_mid_search_leaves_the_ranking_as_it_was(cluster, search, undisturbed, background, fault):
    running = background.submit(search, cluster.client)
    cluster.await_scanning()
    assert not running.done()
    fault(cluster)
    assert rest.ranking(running.result()) == undisturbed

    cluster.heal()
    reply = search(cluster.client)
    assert (rest.ranking(reply), reply.json()["stats"]["workers"]) == (undisturbed, 2)
    assert cluster.boards() == []


def test_a_deletion_in_mid_search_does_not_hide_the_runner_up(cluster, search, orl, background):
    runner_up = rest.ranking(search(cluster.client, top_k=5))
    rest.enroll(cluster.client, "staff", orl[3, 9], "the probe itself").raise_for_status()
    running = background.submit(search, cluster.client, top_k=5)
    client = cluster.redis.client
    until(lambda: any(client.zcount(key, 0, 0) for key in client.keys("warpcore:*:bound")), 300, 0.002)
    for worker in cluster.workers:
        worker.signal(signal.SIGSTOP)
    # Deleting may wait for a frozen worker's read, so the thaw does not wait for the reply.
    deleting = background.submit(cluster.client.delete, "/v1/galleries/staff/faces?identity=the probe itself")
    until(lambda: cluster.client.get("/v1/galleries/staff").json()["identities"] == 40)
    cluster.heal()
    assert deleting.result().json() == {"deleted": 1}
    assert rest.ranking(running.result()) == runner_up


def test_a_search_whose_workers_all_die_is_an_error_and_never_a_part(cluster, search, background):
    running = background.submit(search, cluster.client)
    cluster.await_scanning()
    for worker in cluster.workers:
        worker.kill()
    assert rest.problem(running.result()) == (503, "no_workers")


def test_a_shard_that_keeps_killing_its_worker_fails_the_search(cluster, search, background):
    running, client = background.submit(search, cluster.client), cluster.redis.client
    cluster.await_scanning()
    (run,) = client.keys("warpcore:*:run")
    last = max(int(field) for field in client.hkeys(run) if field.isdigit())
    client.hset(run, f"tries {last}", 5)
    assert rest.problem(running.result()) == (503, "shard_failed")


def test_a_stopping_api_finishes_its_requests(cluster, search, undisturbed, background):
    with servers.Api(**cluster.options, shutdown_seconds=300) as api:
        running = background.submit(search, api.client)
        cluster.await_scanning()
        assert api.stop() == -signal.SIGTERM
        assert rest.ranking(running.result()) == undisturbed


@pytest.mark.usefixtures("search")
def test_a_stopping_api_says_so_to_searches_that_it_cannot_finish(cluster, orl, background):
    with servers.Api(**cluster.options, shutdown_seconds=1) as api:
        job = rig.huge_search(api.client, orl, wait=0)
        running = background.submit(rig.huge_search, api.client, orl)
        until(lambda: len(cluster.redis.client.keys("warpcore:*:run")) == 2)
        api.stop()
    assert rest.problem(running.result()) == (503, "interrupted")
    assert rest.finished(cluster.client, job)["error"]["code"] == "interrupted"
    assert cluster.boards() == []
