"""The WebSocket."""

import base64
import contextlib
import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests import rest, servers
from tests.clips import MEMBERS, STRANGER, standing
from tests.photos import encode, portrait
from tests.servers import until
from warpcore import limits

ALLOWED = "https://kiosk.example"


@pytest.fixture(scope="module")
def api(tmp_path_factory, models_dir, orl):
    settings = {"api_key": "se/same", "allowed_origins": ALLOWED, "max_requests": 3, "silence_seconds": 4}
    with servers.Api(data_dir=tmp_path_factory.mktemp("watch"), model_dir=models_dir, **settings) as server:
        server.client.put("/v1/galleries/staff").raise_for_status()
        for name, person in MEMBERS.items():
            rest.enroll(server.client, "staff", encode(portrait(orl[person, 0])), name, detect=True)
        yield server


def opened(api, key="se/same", path="staff/watch?liveness=off", **options):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    url = f"{api.url.replace('http', 'ws')}/v1/galleries/{path}"
    return connect(url, additional_headers=headers, proxy=None, **options)


def refusal(*arguments, **options):
    with pytest.raises(InvalidStatus) as refused, opened(*arguments, **options):
        pass
    return refused.value.response.status_code, json.loads(refused.value.response.body)["code"]


def closing(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(60)
    return closed.value.rcvd


def reply(socket, frame):
    socket.send(frame if isinstance(frame, bytes | str) else encode(frame, "JPEG"))
    return json.loads(socket.recv(60))


def new_key(api, *scopes, **fields):
    return api.client.post("/v1/keys", json={"name": "kiosk", "scopes": scopes} | fields).json()


def trail(api, key):
    events = api.client.get("/v1/audit", params={"limit": 1000}).json()["events"]
    return [e for e in events if e["action"] == "watch" and e["key_id"] == key["id"]]


def test_each_frame_is_answered_with_its_visits_and_each_name_is_audited(api, orl):
    key = new_key(api, "identify", galleries=["staff"])
    with opened(api, key["key"]) as socket:
        assert reply(socket, standing(None, 1)[0]) == {"faces": [], "error": None}
        member = [reply(socket, pixels)["faces"] for pixels in standing(orl[4, 1], 1)]
        stranger = [reply(socket, pixels)["faces"] for pixels in standing(orl[STRANGER, 1], 1)]
    assert {(face["visit"], face["decision"], face["identity"], face["prompt"]) for (face,) in member} == {
        (member[0][0]["visit"], "match", "Ada", None)
    }
    assert 170 < member[0][0]["box"]["x"] < 200
    assert [(face["decision"], face["identity"]) for (face,) in stranger[::4]] == [
        ("pending", None),
        ("no_match", None),
    ]
    assert stranger[0][0]["visit"] != member[0][0]["visit"]
    until(lambda: len(trail(api, key)) == 2)
    assert [(event["outcome"], len(event["face_ids"])) for event in trail(api, key)] == [("ok", 0), ("ok", 1)]


def test_a_bad_frame_is_an_error_and_the_next_one_is_served(api, orl):
    with opened(api) as socket:
        for frame in (b"no image", b"", "text"):
            assert reply(socket, frame)["error"]["code"] == "unreadable_image"
        assert reply(socket, standing(orl[20, 1], 1)[0][..., 0])["faces"][0]["identity"] == "Bob"
        with pytest.raises(ConnectionClosed):
            reply(socket, bytes(limits.FRAME_BYTES + 1))


def test_the_handshake_needs_a_key_with_the_scope_and_the_gallery(api):
    assert refusal(api, None) == refusal(api, "wrong") == (401, "unauthorized")
    assert refusal(api, None, "staff/watch?key=se/same") == (401, "unauthorized")
    for key in new_key(api, "read"), new_key(api, "identify", galleries=["other"]):
        assert refusal(api, key["key"]) == (403, "forbidden")
        assert until(lambda: trail(api, key))[0]["outcome"] == "forbidden"  # noqa: B023
    assert refusal(api, path="staff/identify") == (404, "not_found")
    assert "same" not in api.log


def test_a_browser_offers_its_key_as_a_subprotocol_from_an_allowed_origin(api):
    offer = ["warpcore", f"key.{base64.urlsafe_b64encode(b'se/same').decode().rstrip('=')}"]
    for origin in api.url, ALLOWED:
        with opened(api, None, subprotocols=offer, origin=origin) as socket:
            assert socket.subprotocol == "warpcore"
    for origin in "https://other.example", "null":
        assert refusal(api, None, subprotocols=offer, origin=origin) == (403, "forbidden")
    assert refusal(api, None, subprotocols=["warpcore", "key.A"]) == (401, "unauthorized")


@pytest.mark.parametrize(
    ("path", "code", "word"),
    [
        ("nobody/watch", 4404, "gallery"),
        ("staff/watch?treshold=1", 4422, "threshold"),
        ("staff/watch?liveness=off&liveness=passive", 4422, "twice"),
        ("staff/watch?camera=" + "é" * 65, 4422, "camera"),
    ],
)
def test_a_bad_request_closes_the_socket_with_its_reason(api, path, code, word):
    with opened(api, path=path) as socket:
        closed = closing(socket)
    assert closed.code == code
    assert word in closed.reason


@pytest.mark.parametrize("sends", [True, False])
def test_a_revoked_key_s_socket_closes(api, sends):
    key, wall = new_key(api, "identify"), standing(None, 1)[0]
    with opened(api, key["key"]) as socket:
        reply(socket, wall)
        api.client.delete(f"/v1/keys/{key['id']}").raise_for_status()
        if sends:
            with contextlib.suppress(ConnectionClosed):
                socket.send(encode(wall, "JPEG"))
        assert closing(socket).code == 4401


def test_sockets_are_limited_and_silent_ones_make_room(api):
    until(lambda: api.metric("requests_waiting") == api.metric("requests_in_progress") == 0)
    with opened(api) as first, opened(api), opened(api):
        assert refusal(api) == (503, "overloaded")
        assert closing(first).code == 4408
    until(lambda: api.metric("requests_waiting") == api.metric("requests_in_progress") == 0)
    with opened(api) as socket:
        assert reply(socket, standing(None, 1)[0])["faces"] == []
