"""Clients that stop sending."""

import contextlib
import json
import select

import pytest

from tests import rest, servers
from tests.servers import until
from warpcore import limits

pytestmark = pytest.mark.slow


def stall(api, sent=10, size=1000):
    request = api.client.build_request(
        "POST", "/v1/verify", content=b" " * size, headers={"content-type": "application/json"}
    )
    return contextlib.closing(api.begin(request, sent))


def answer(connection):
    reply = connection.getresponse()
    return reply.status, json.load(reply)["code"]


def test_a_silent_or_trickling_body_times_out(data_dir):
    with servers.Api(data_dir=data_dir, silence_seconds=1) as api, stall(api) as silent, stall(api) as slow:
        until(lambda: select.select([slow.sock], [], [], 0.3)[0] or slow.send(b" "))
        assert answer(silent) == answer(slow) == (408, "request_timeout")


def test_stalled_uploads_take_neither_the_places_nor_the_memory_of_others(data_dir, orl):
    with (
        servers.Api(data_dir=data_dir, max_requests=2, silence_seconds=600) as api,
        contextlib.ExitStack() as stack,
    ):
        stalled = []
        for count in range(1, 7):
            stalled.append(stack.enter_context(stall(api)))
            until(lambda: api.metric("requests_waiting") == count)  # noqa: B023
        api.client.put("/v1/galleries/staff").raise_for_status()
        assert rest.enroll(api.client, "staff", orl[0, 0], "Ada").status_code == 201
        assert answer(stalled[0]) == (503, "overloaded")

        holders = [stack.enter_context(stall(api, n * limits.MB - 1, n * limits.MB)) for n in (100, 54)]
        large = bytes(5 * limits.MB)
        until(
            lambda: rest.problem(rest.identify(api.client, "staff", large))[1] == "unreadable_image", 60, 0.3
        )
        assert answer(holders[0]) == (503, "overloaded")
