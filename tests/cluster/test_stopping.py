"""Costly requests stop when nobody waits for them, and hold up no default request.

Left alone, each would compute for far longer than these tests wait.
"""

import contextlib

import pytest

from tests import rest, servers
from tests.cluster.rig import huge_search
from tests.cluster.watching import BEAM, CTRWS, IDENTIFY, ITSDP, Service

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def embedded(running_cluster, orl):
    running_cluster.fill("staff", orl, people=40, photos=2)
    with servers.Api(**running_cluster.options | {"redis_url": None}, threads=2) as api:
        yield Service(api, [], orl)


@pytest.fixture(scope="module")
def celery(running_cluster, embedded, orl):
    return Service(running_cluster.api, running_cluster.workers, orl)


@pytest.fixture(scope="module", autouse=True)
def _compiled(embedded, celery):
    embedded.compile()
    celery.compile()


@pytest.fixture(params=["embedded", "celery"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/v1/verify", CTRWS),
        ("/v1/explain", BEAM),
        ("/v1/galleries/staff/verify", CTRWS | {"identity": "person 5"}),
    ],
)
def test_a_comparison_stops_when_its_client_leaves(embedded, path, options):
    with contextlib.closing(embedded.api.begin(embedded.request(path, options))):
        embedded.await_work()
    embedded.await_rest()
    assert embedded.api.metric("requests_in_progress") == 0


@pytest.mark.parametrize("options", [CTRWS, ITSDP])
def test_a_search_stops_when_its_client_leaves(service, options):
    with contextlib.closing(service.api.begin(service.request(IDENTIFY, options | {"wait": 3600}))):
        service.await_work()
    service.await_rest()
    assert service.api.metric("requests_in_progress") == 0


def test_a_cancelled_search_stops(service):
    job = service.client.send(service.request(IDENTIFY, BEAM | {"wait": 0})).headers["location"]
    service.await_work()
    assert service.client.delete(job).json()["state"] == "cancelled"
    service.await_rest()


def test_running_and_queued_work_stops_at_the_deadline(running_cluster, orl, background):
    with servers.Api(**running_cluster.options, deadline_seconds=1, threads=1) as api:
        service = Service(api, running_cluster.workers, orl)
        requests = [service.request(path, CTRWS) for path in ("/v1/verify", "/v1/explain", IDENTIFY)]
        replies = background.map(api.client.send, requests)
        assert [rest.problem(reply) for reply in replies] == [(503, "deadline_exceeded")] * 3
        service.await_rest()


def test_default_requests_overtake_costly_and_long_ones(service, orl):
    client, costly = service.client, [(IDENTIFY, CTRWS | {"wait": 3600}), *[("/v1/verify", CTRWS)] * 3]
    with contextlib.ExitStack() as stack:
        for path, options in costly:
            stack.enter_context(contextlib.closing(service.api.begin(service.request(path, options))))
        stack.callback(client.delete, huge_search(client, orl, wait=0).headers["location"])
        service.await_work()
        assert rest.ranking(rest.identify(client, "staff", orl[3, 0]))[0][0] == "person 3"
        assert rest.enroll(client, "staff", orl[3, 0], "person 3").status_code == 200
        for path in ("/v1/verify", "/v1/explain"):
            assert client.send(service.request(path, {})).status_code == 200
        assert service.api.metric("requests_in_progress") == len(costly)
    service.await_rest()
