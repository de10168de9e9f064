"""Overload, deadlines, and searches that take turns."""

import contextlib
import functools

import pytest

from tests import rest, servers
from tests.cluster.rig import huge_search
from tests.servers import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def huge(running_cluster, orl):
    """Send an exact search of thousands of full warps."""
    running_cluster.fill("staff", orl, people=40, photos=2)
    return functools.partial(huge_search, orl=orl)


@pytest.fixture(params=["embedded", "celery"])
def client(request, cluster):
    with contextlib.ExitStack() as stack:
        embedded = servers.Api(**cluster.options | {"redis_url": None})
        yield cluster.client if request.param == "celery" else stack.enter_context(embedded).client


def test_a_huge_exact_search_does_not_starve_small_requests(client, cluster, huge, orl):
    job = huge(client, wait=0).headers["location"]
    until(lambda: client.get(job).json()["progress"]["done"])
    for person in range(3):
        for query in ({}, {"algorithm": "ctsdp", "search": "fast", "grid": 16}):
            reply = rest.identify(client, "staff", orl[person, 0], wait=3600, **query)
            assert rest.ranking(reply)[0][0] == f"person {person}"
    progress = client.get(job).json()["progress"]
    assert progress["done"] < progress["total"] == 32 * 80

    assert client.delete(job).json()["state"] == "cancelled"
    until(lambda: "warpcore_search_jobs 0.0" in client.get("/metrics").text)
    assert cluster.boards() == []


def test_a_search_past_its_deadline_is_stopped(cluster, huge):
    with servers.Api(**cluster.options, deadline_seconds=1) as api:
        assert rest.problem(huge(api.client)) == (503, "deadline_exceeded")
        assert rest.finished(api.client, huge(api.client, wait=0))["error"]["code"] == "deadline_exceeded"
        until(lambda: cluster.boards() == [], 10)  # well before a board expires by itself


def test_a_full_service_answers_503_with_retry_after_and_recovers(cluster, huge, orl, background):
    with servers.Api(**cluster.options, max_requests=2) as api:
        running = [background.submit(huge, api.client) for _ in range(2)]
        until(lambda: "warpcore_requests_in_progress 2.0" in api.client.get("/metrics").text)
        refused = rest.identify(api.client, "staff", orl[0, 0])
        assert (rest.problem(refused), refused.headers["retry-after"]) == ((503, "overloaded"), "1")
        assert api.client.get("/healthz").is_success

        cluster.redis.kill()
        assert [rest.problem(request.result())[0] for request in running] == [503, 503]
        cluster.heal()
        assert rest.ranking(rest.identify(api.client, "staff", orl[0, 0]))[0][0] == "person 0"

        assert [huge(api.client, wait=0).status_code for _ in range(2)] == [202, 202]
        assert rest.problem(huge(api.client, wait=0)) == (503, "overloaded")
