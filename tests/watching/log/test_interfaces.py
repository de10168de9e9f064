"""The log and the unknown visitors through REST and the command line."""

import csv
import io
import json
import subprocess

import pytest
from fastapi.testclient import TestClient

import warpcore
from tests import clips, servers
from tests.photos import encode
from tests.rest import problem
from warpcore_api.app import create_app

STAFF = "/v1/galleries/staff"


@pytest.fixture
def visited(door):
    """Ada came twice, under a name that a spreadsheet would run. She was missed once, and Dee is unknown."""
    door.record(
        door.events("Ada", "2026-03-01T23:30Z"),
        door.events("Ada", "2026-03-02T08:00Z", camera="yard"),
        door.events("Dee", "2026-03-02T09:00Z"),
        door.events("Ada", "2026-03-02T10:00Z", threshold=1, false_match_rate=None),
        unknown_visitor_days=1,
    )
    door.gallery.edit_identity("Ada", name="=Äda")
    return door


@pytest.fixture
def client(visited):
    app = create_app(warpcore.Settings(**dict(visited.settings) | {"api_key": "root"}))
    return TestClient(app, headers={"authorization": "Bearer root"})


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_rest_lists_visits_and_days_also_as_csv(client, visited):
    page = client.get(f"{STAFF}/visits", params={"since": "2026-03-02T00:00:00Z", "limit": 2}).json()
    assert page == visited.gallery.visits(since="2026-03-02", timezone="UTC", limit=2).model_dump(mode="json")
    assert len(client.get(f"{STAFF}/visits", params={"after": page["next"]}).json()["visits"]) == 1
    assert client.get(f"{STAFF}/cameras").json() == {"cameras": ["door", "yard"]}
    assert len(client.get(f"{STAFF}/attendance").json()["days"]) == 2

    as_csv = {"format": "csv", "timezone": "Asia/Calcutta"}
    (day,) = table(client.get(f"{STAFF}/attendance", params=as_csv).content.decode("utf-8-sig"))
    times = ["2026-03-02 05:00:00", "2026-03-02 13:30:04", "UTC+05:30"]
    assert list(day.values()) == ["2026-03-02", "'=Äda", *times, "2"]
    assert len(table(client.get(f"{STAFF}/visits", params=as_csv | {"limit": 1}).text)) == 4
    assert problem(client.get(f"{STAFF}/visits", params=as_csv | {"since": "soon"})) == (
        422,
        "invalid_option",
    )

    assert problem(client.delete(f"{STAFF}/visits?until=")) == (422, "invalid_option")
    assert client.delete(f"{STAFF}/visits?until=2026-03-01").json() == {"deleted": 1}


def test_rest_enrolls_and_dismisses_visitors_for_those_who_may(client):
    def key(scope):
        made = client.post("/v1/keys", json={"name": scope, "scopes": [scope]}).json()
        return {"authorization": f"Bearer {made['key']}"}

    missed, dee = (
        f"{STAFF}/unknown-visitors/{v['id']}"
        for v in client.get(f"{STAFF}/unknown-visitors").json()["visitors"]
    )
    kiosk, enroller = key("identify"), key("enroll")
    for path in (f"{STAFF}/visits", f"{STAFF}/attendance", f"{STAFF}/unknown-visitors", f"{dee}/image"):
        assert (client.get(path, headers=kiosk).status_code, client.get(path).status_code) == (403, 200)
    client.put("/v1/galleries/other")
    assert problem(client.get(f"{dee}/image".replace("staff", "other"))) == (404, "unknown_visitor")

    refusal = client.post(f"{missed}/enroll", json={"identity": "New"}, headers=enroller)
    assert (problem(refusal), "da" in refusal.json()["detail"]) == ((409, "resembles_member"), False)
    assert client.post(f"{missed}/enroll", json={"identity": "New", "confirm": True}).status_code == 201
    assert [client.delete(dee).status_code for _ in range(2)] == [204, 404]
    done = [e["action"] for e in client.get("/v1/audit").json()["events"] if e["outcome"] == "ok"]
    assert {"show_visitor", "enroll_visitor", "dismiss_visitor"} <= set(done)


def test_the_websockets_visits_are_logged_and_told(door, hook, orl):
    settings = warpcore.Settings(**dict(door.settings) | hook.settings | {"api_key": "root"})
    client = TestClient(create_app(settings), headers={"authorization": "Bearer root"})
    with client.websocket_connect(f"{STAFF}/watch?camera=desk&liveness=off") as socket:
        for pixels in clips.standing(orl[4, 1], 1):
            socket.send_bytes(encode(pixels, "JPEG"))
            (face,) = socket.receive_json()["faces"]
        socket.close()
        servers.until(lambda: len(hook.notices) == 2)
    (visit,) = door.gallery.visits(camera="desk").visits
    assert (visit.id, visit.identity, bool(visit.end)) == (face["visit"], "Ada", True)


@pytest.mark.slow
def test_the_commands_use_the_users_time_zone(visited, tmp_path):
    def run(*arguments, code=0):
        environment = servers.environment(model_dir=visited.settings.model_dir) | {"TZ": "Pacific/Auckland"}
        done = subprocess.run(
            [*servers.WARPCORE, *arguments], capture_output=True, text=True, env=environment
        )
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr * bool(code)

    (day,) = table(run("visits", "staff", "--daily", "--csv", "--since", "2026-03-02"))
    assert (day["identity"], day["first"], day["last"]) == (
        "'=Äda",
        "2026-03-02 12:30:00",
        "2026-03-02 21:00:04",
    )
    assert "2026-03-02 08:00:00" in run("visits", "staff", "--camera", "yard", "--timezone", "UTC")
    missed, dee = json.loads(run("visitors", "list", "staff", "--json"))["visitors"]
    run("visitors", "image", "staff", dee["id"], "-o", picture := tmp_path / "dee.png")
    assert (picture.read_bytes()[:4], picture.stat().st_mode & 0o777) == (b"\x89PNG", 0o600)
    assert "poor view of =Äda" in run("visitors", "enroll", "staff", missed["id"], "New", code=2)
    run("visitors", "enroll", "staff", dee["id"], "Dee", "--confirm")
    run("visitors", "dismiss", "staff", missed["id"])
    run("gallery", "delete-visits", "staff", "--until", "2026-03-02T21:30")
    assert [visit["identity"] for visit in json.loads(run("visits", "staff", "--json"))["visits"]] == [
        "Dee",
        None,
    ]
