"""Identities, choosing among faces, and detection, over REST."""

import json

import numpy as np

from tests import rest
from tests.photos import encode, scene, zipped
from warpcore.imaging.decode import decode


def test_people_are_found_renamed_merged_and_described(client, gallery, orl):
    url = f"/v1/galleries/{gallery}"
    added = [
        client.post(f"{url}/identities", json={"identity": "Zoë", "metadata": {"desk": 4}}) for _ in "12"
    ]
    assert [(reply.status_code, reply.json()["face_id"]) for reply in added] == [(201, None), (200, None)]
    first = rest.enroll(client, gallery, orl[0, 0], "a/b").json()
    second = rest.enroll(client, gallery, orl[0, 0, 1:], "Bob").json()
    assert [other["face_id"] for other in second["resembles"]] == [first["face_id"]]

    def edit(identity, **fields):
        return client.patch(f"{url}/identities", params={"identity": identity}, json=fields)

    assert rest.problem(edit("a/b", name="Zoë")) == (409, "identity_exists")
    assert rest.problem(edit("nobody", name="x")) == (404, "unknown_identity")
    assert rest.problem(edit("a/b", name="")) == (422, "invalid_option")
    assert edit("a/b", name="Zoë", merge=True).json()["face_id"] == first["face_id"]
    moved = client.patch(f"{url}/faces/{second['face_id']}", json={"identity": "Zoë", "metadata": {"a": 1}})
    assert (moved.json()["face_id"], moved.json()["metadata"]) == (second["face_id"], {"a": 1})
    (found,) = rest.identify(client, gallery, orl[0, 0]).json()["results"][0]["candidates"]
    assert (found["identity"], found["metadata"]) == ("Zoë", {"desk": 4})
    page = client.get(f"{url}/identities", params={"q": "ZOE", "order": "name"}).json()
    assert (page["total"], page["identities"][0]["faces"]) == (1, 2)


def test_the_deepest_metadata_is_served_and_survives_an_export(client, gallery, orl):
    deep = '{"a":' * 200 + "1" + "}" * 200
    rest.enroll(client, gallery, orl[0, 0], "Ada", metadata=deep).raise_for_status()
    client.patch(f"/v1/galleries/{gallery}/identities", data={"identity": "Ada", "metadata": deep})
    assert rest.fill(client, f"{gallery}2", client.get(f"/v1/galleries/{gallery}/export").content)["enrolled"]
    (result,) = rest.identify(client, f"{gallery}2", orl[0, 0]).json()["results"]
    assert result["candidates"][0]["metadata"] == json.loads(deep)


def test_several_faces_are_detected_listed_in_the_refusal_and_picked_from(client, gallery, orl):
    photo = encode(scene((260, 440), [(orl[4, 0], 1.5, 30, 40), (orl[20, 0], 1.1, 280, 60)])[0])
    faces = client.post("/v1/detect", files={"image": photo}, data={"signatures": True}).json()["faces"]
    boxes = [face["box"] for face in faces]
    assert (len(faces), faces[0]["signature"] != faces[1]["signature"]) == (2, True)
    refusal = rest.enroll(client, gallery, photo, "Ada", detect=True)
    assert (rest.problem(refusal), refusal.json()["boxes"]) == ((422, "several_faces"), boxes)
    picked = rest.enroll(client, gallery, photo, "Ada", detect=True, pick="largest").json()
    assert [picked["box"], *picked["other_faces"]] == boxes


def test_detect_finds_nobody_in_a_blank_image_and_refuses_junk(client, orl):
    assert client.post("/v1/detect", files={"image": encode(0 * orl[0, 0])}).json()["faces"] == []
    shown = client.post("/v1/preview", files={"image": encode(np.zeros((1000, 5120), np.uint8))})
    assert (decode(shown.content).pixels.shape[:2], float(shown.headers["image-scale"])) == ((250, 1280), 4)
    assert rest.problem(client.post("/v1/detect", files={"image": b"junk"})) == (422, "unreadable_image")


def test_an_import_keeps_people_apart_beside_a_loose_photo_and_a_bad_name(client, gallery, orl):
    people = {"Staff/Ann/1.png": 0, "Staff/Bob/1.png": 12, "Staff/Cy.png": 20, "Staff/Zo??.png": 30}
    archive = zipped({name: encode(orl[person, 0]) for name, person in people.items()})
    *good, bad = rest.fill(client, gallery, archive.replace(b"Zo??", b"Zo\xeb\xff"))["files"]
    assert [(file["identity"], bool(file["notice"])) for file in good] == [
        (n, True) for n in ("Ann", "Bob", "Cy")
    ]
    assert bad["error"]["code"] == "invalid_file_name"


def test_an_edit_of_metadata_that_has_changed_is_refused(client, gallery, orl):
    url, first = f"/v1/galleries/{gallery}", {"badge": 12345678901234567}
    face = rest.enroll(client, gallery, orl[0, 0], "Ada").json()["face_id"]
    for path in (f"{url}/identities?identity=Ada", f"{url}/faces/{face}"):
        assert client.patch(path, json={"metadata": first, "expected_metadata": {}}).is_success
        stale = client.patch(path, data={"metadata": '{"desk": 4}', "expected_metadata": "{}"})
        assert rest.problem(stale) == (409, "metadata_changed")
        assert client.patch(path, json={"metadata": {}, "expected_metadata": first}).json()["metadata"] == {}


def test_a_dismissed_finding_stays_away_through_a_rename_and_more_photos(client, gallery, orl):
    url = f"/v1/galleries/{gallery}"

    def duplicates():
        return rest.finished(client, client.post(f"{url}/review"))["result"]["duplicates"]

    def dismiss(face_ids):
        return client.post(f"{url}/review/dismissals", json={"face_ids": face_ids})

    for name, image in (("Ada", orl[0, 0]), ("Twin", orl[0, 0, 3:])):
        rest.enroll(client, gallery, image, name).raise_for_status()
    pair = duplicates()[0]["face_ids"]
    assert rest.problem(dismiss([pair[0], "0" * 12])) == (404, "unknown_face")
    assert [dismiss(pair).status_code for _ in range(2)] == [204, 204]
    client.patch(f"{url}/identities", json={"identity": "Twin", "name": "Eve"}).raise_for_status()
    rest.enroll(client, gallery, orl[0, 0], "Eve").raise_for_status()
    assert duplicates() == []
    for face in pair:
        client.delete(f"{url}/faces/{face}").raise_for_status()
    rest.enroll(client, gallery, orl[0, 0], "Ada").raise_for_status()
    assert len(duplicates()) == 1
