"""CompreFace's API, through plain requests and through its own Python client."""

import base64
import functools
import json
import subprocess
import sys
import uuid

import numpy as np
import pytest

import warpcore
from tests import servers
from tests.photos import encode, group, portrait
from warpcore.detection.detect import Detector
from warpcore.errors import InputError
from warpcore_api.compreface.searches import likely

ROOT = "/api/v1/recognition"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with servers.Api(data_dir=tmp_path_factory.mktemp("compreface"), api_key="the main key") as server:
        yield server


def new_key(office, scopes=("identify", "enroll", "read", "delete"), gallery=None):
    body = {"name": "door", "scopes": scopes, "galleries": [gallery or uuid.uuid4().hex]}
    return office.client.post("/v1/keys", json=body).raise_for_status().json()["key"]


@pytest.fixture
def call(office):
    """Send a request with a key for a gallery that does not exist yet."""
    headers = {"authorization": "", "x-api-key": new_key(office, gallery=(gallery := uuid.uuid4().hex))}

    def call(method, path, photo=None, **request):
        files = None if photo is None else {"file": encode(photo)}
        return office.client.request(method, path, headers=headers, files=files, **request)

    call.key, call.gallery = headers["x-api-key"], gallery
    return call


def error(reply):
    assert reply.json()["message"]
    return reply.status_code, reply.json()["code"]


def test_any_threshold_from_04_to_09_gives_our_verdict_in_our_order(call, orl):
    for person in (0, 4, 12):
        call("POST", f"{ROOT}/faces?subject=p{person}", portrait(orl[person, 0])).raise_for_status()
    query = {"prediction_count": 3, "face_plugins": "undefined", "limit": "undefined", "detect_faces": "true"}
    body = {"file": base64.b64encode(encode(portrait(orl[4, 0])[:, 5:])).decode()}
    (known,) = call("POST", f"{ROOT}/recognize", params=query, json=body).json()["result"]
    (stranger,) = call("POST", f"{ROOT}/recognize", portrait(orl[30, 0]), params=query).json()["result"]
    first, second, third = (subject["similarity"] for subject in known["subjects"])
    assert (known["subjects"][0]["subject"], 1 >= first >= 0.9, 0.4 > second >= third > 0) == (
        "p4",
        True,
        True,
    )
    assert max(subject["similarity"] for subject in stranger["subjects"]) < 0.4
    assert known["box"]["x_min"] < 115 < known["box"]["x_max"]


def test_errors_have_comprefaces_codes(call, office, orl):
    blank, face = np.full((200, 200), 128, np.uint8), portrait(orl[0, 0])
    call("POST", f"{ROOT}/subjects", json={"subject": "Ada"}).raise_for_status()
    assert [
        error(call("POST", f"{ROOT}/recognize", blank)),
        error(call("POST", "/api/v1/detection/detect", blank)),
        error(call("POST", f"{ROOT}/faces?subject=Ada", group(orl[[0, 4], 0]))),
        error(call("POST", f"{ROOT}/faces?subject=Ada", json={"file": "anVuaw=="})),
        error(call("POST", f"{ROOT}/faces", face)),
        error(call("POST", f"{ROOT}/subjects", json={"subject": "Ada"})),
        error(call("DELETE", f"{ROOT}/subjects/Bob")),
        error(call("DELETE", f"{ROOT}/faces/{uuid.uuid4()}")),
        error(office.client.get(f"{ROOT}/subjects", headers={"authorization": "", "x-api-key": "wrong"})),
        error(office.client.get(f"{ROOT}/subjects")),  # the main key names no gallery
    ] == [
        (400, 28),
        (400, 28),
        (400, 31),
        (400, 21),
        (400, 36),
        (400, 43),
        (404, 42),
        (404, 11),
        (401, 10),
        (403, 10),
    ]


def test_examples_are_paged_and_shown_and_a_slip_erases_none(call, office, orl):
    added = [
        call("POST", f"{ROOT}/faces", portrait(orl[0, n]), params={"subject": "a/b"}).json() for n in range(3)
    ]
    for slip in ("faces?subjct=Bob", "faces?subject=", "subjects/", "subjects?subject=Bob"):
        call("DELETE", f"{ROOT}/{slip}")
    page = call("GET", f"{ROOT}/faces?page=1&size=2").json()
    assert (page["faces"], page["total_pages"], page["total_elements"]) == (added[2:], 2, 3)
    image = call("GET", f"{ROOT}/faces/{uuid.UUID(added[0]['image_id'])}/img").content
    static = f"/api/v1/static/{call.key}/images/{added[0]['image_id']}"
    assert office.client.get(static, headers={"authorization": ""}).content == image
    assert (image[:4], call.key in office.log) == (b"\x89PNG", False)
    assert call("DELETE", f"{ROOT}/faces").json() == {"deleted": 3}
    assert call("GET", f"{ROOT}/subjects/").json() == {"subjects": ["a/b"]}


def test_subjects_ignore_case(call, office, orl):
    def subjects():
        return call("GET", f"{ROOT}/subjects").json()["subjects"]

    for photo, name in enumerate(["Tom Öz", "tom öz", "Tom Oz"]):
        call("POST", f"{ROOT}/faces", portrait(orl[0, photo]), params={"subject": name}).raise_for_status()
    assert error(call("POST", f"{ROOT}/subjects", json={"subject": "TOM ÖZ"})) == (400, 43)
    assert call("GET", f"{ROOT}/faces?subject=TOM ÖZ").json()["total_elements"] == 2
    call("PUT", f"{ROOT}/subjects/tom oz", json={"subject": "TOM ÖZ"}).raise_for_status()
    assert subjects() == ["Tom Öz"]
    call("PUT", f"{ROOT}/subjects/tom öz", json={"subject": "Tom ÖZ"}).raise_for_status()
    assert (call("DELETE", f"{ROOT}/faces?subject=tom öz").json(), subjects()) == ({"deleted": 3}, ["Tom ÖZ"])
    office.client.post(f"/v1/galleries/{call.gallery}/identities", json={"identity": "TOM ÖZ"})
    assert error(call("DELETE", f"{ROOT}/subjects/tom öz")) == (400, 36)
    assert [call("DELETE", f"{ROOT}/subjects/TOM ÖZ").json()["subject"] for _ in "12"] == ["TOM ÖZ", "Tom ÖZ"]


def test_listed_examples_are_deleted_and_unknown_ones_passed_over(call, orl):
    added = [call("POST", f"{ROOT}/faces?subject=Ada", portrait(orl[0, n])).json() for n in range(3)]
    ids = [added[2]["image_id"], str(uuid.uuid4()), added[0]["image_id"], added[0]["image_id"]]
    assert call("POST", f"{ROOT}/faces/delete", json=ids).json() == [added[2], added[0]]
    assert call("POST", f"{ROOT}/faces/delete", json=[]).json() == []
    assert error(call("POST", f"{ROOT}/faces/delete", json={"ids": ids})) == (400, 36)
    assert call("GET", f"{ROOT}/faces").json()["faces"] == [added[1]]


def test_verifying_a_stranger_tells_an_identify_key_no_name_and_the_trail_names_the_face(call, office, orl):
    image = call("POST", f"{ROOT}/faces?subject=Ada", portrait(orl[4, 0])).json()["image_id"]
    door = new_key(office, ["identify"], call.gallery)

    def told(key, person):
        headers, files = {"authorization": "", "x-api-key": key}, {"file": encode(portrait(orl[person, 0]))}
        reply = office.client.post(f"{ROOT}/faces/{image}/verify", headers=headers, files=files)
        return reply.json()["result"][0].get("subject")

    assert [told(door, 20), told(door, 4), told(call.key, 20)] == [None, "Ada", "Ada"]

    def recorded(action, count):
        query = {"gallery": call.gallery, "action": action}
        events = office.client.get("/v1/audit", params=query).json()["events"]
        return len(events) == count and events[-1]

    assert servers.until(lambda: recorded("verify", 3))["face_ids"] == [image[-12:]]
    for count, path in enumerate(
        [f"{ROOT}/faces/{image}/img", f"/api/v1/static/{call.key}/images/{image}"], 1
    ):
        call("GET", path).raise_for_status()
        assert servers.until(functools.partial(recorded, "show_image", count))["face_ids"] == [image[-12:]]


def test_a_ready_crop_needs_no_detection(call, orl):
    crop = orl[4, 0, 40:100, 15:75]
    call("POST", f"{ROOT}/faces?subject=Ada&detect_faces=false", crop).raise_for_status()
    (found,) = call("POST", f"{ROOT}/recognize?detect_faces=false", crop).json()["result"]
    assert found["box"] == {"probability": 1, "x_min": 0, "y_min": 0, "x_max": 60, "y_max": 60}
    assert found["subjects"] == [{"subject": "Ada", "similarity": 1}]


def test_clear_faces_pass_the_thresholds_that_clients_use(orl, yunet_dir):
    faces = [warpcore.load_face(portrait(photo), detector=Detector.open(yunet_dir)) for photo in orl[:10, 0]]
    assert len(likely(faces, 0.99)) == len(faces)
    with pytest.raises(InputError, match="det_prob_threshold"):
        likely(faces, 1)


CLIENT = """
import json, sys
from compreface import CompreFace
port, key = sys.argv[1:]
server = CompreFace("http://127.0.0.1", port, {"limit": 0, "det_prob_threshold": 0.8, "prediction_count": 2,
                                                "face_plugins": "age,landmarks", "status": True})
recognition = server.init_face_recognition(key)
faces, subjects, seen = recognition.get_face_collection(), recognition.get_subjects(), {}
seen["add subject"] = subjects.add("Cy")
seen["add"] = ada = faces.add("ada.png", "Adda")
bob = faces.add(open("bob.png", "rb").read(), "Bob")
seen["update"] = subjects.update("Adda", "Ada L")
seen["recognize"] = recognition.recognize("ada.png")
seen["verify example"] = faces.verify("bob.png", ada["image_id"])
seen["verify"] = server.init_face_verification(key).verify("ada.png", "ada.png")
seen["detect"] = server.init_face_detection(key).detect("group.png")
seen["list"] = faces.list()
seen["delete"] = faces.delete(bob["image_id"]) == bob
seen["delete all"] = faces.delete_all("Ada L")
seen["delete subject"] = subjects.delete("Cy")
seen["subjects"] = subjects.list()
seen["delete subjects"] = subjects.delete_all()
print(json.dumps(seen))
"""


@pytest.mark.slow
def test_every_call_of_the_official_client_works(office, orl, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "sdk"], check=True)
    subprocess.run(
        [tmp_path / "sdk/bin/pip", "install", "-q", "compreface-sdk==0.6.0", "urllib3<2"], check=True
    )
    for name, photo in (
        ("ada", portrait(orl[4, 0])),
        ("bob", portrait(orl[20, 0])),
        ("group", group(orl[[0, 4], 0])),
    ):
        (tmp_path / f"{name}.png").write_bytes(encode(photo))
    command = [tmp_path / "sdk/bin/python", "-c", CLIENT, office.url.rpartition(":")[2], new_key(office)]
    seen = json.loads(subprocess.check_output(command, cwd=tmp_path))
    (recognised,), (verified,) = seen["recognize"]["result"], seen["verify"]["result"]
    assert [(s["subject"], s["similarity"] >= 0.9) for s in recognised["subjects"]] == [
        ("Ada L", True),
        ("Bob", False),
    ]
    assert seen["verify example"]["result"][0]["similarity"] < 0.4
    assert (verified["face_matches"][0]["similarity"], len(seen["detect"]["result"])) == (1, 2)
    assert seen["list"]["faces"][0] == seen["add"] | {"subject": "Ada L"}
    simple = (
        "add subject",
        "update",
        "delete",
        "delete all",
        "delete subject",
        "subjects",
        "delete subjects",
    )
    assert [seen[call] for call in simple] == [
        {"subject": "Cy"},
        {"updated": True},
        True,
        {"deleted": 1},
        {"subject": "Cy"},
        {"subjects": ["Ada L", "Bob"]},
        {"deleted": 2},
    ]
