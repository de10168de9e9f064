import base64
import io
import unicodedata

import numpy as np
import pytest
from PIL import Image

import warpcore
from tests import rest
from tests.photos import encode, group, people_zip, portrait, zipped
from tests.variety import NAMES, saved_forms
from warpcore.warping.table import ALGORITHMS


def as_text(image):
    return base64.b64encode(encode(image)).decode()


def test_a_gallery_is_created_listed_and_deleted(client, gallery):
    path = f"/v1/galleries/{gallery}"
    assert client.put(path).status_code == 200
    assert client.get(path).json() in client.get("/v1/galleries").json()["galleries"]
    assert rest.problem(client.put(path, json={"detector": "yunet"})) == (409, "gallery_exists")
    assert client.delete(path).status_code == 204
    assert rest.problem(client.get(path)) == (404, "unknown_gallery")
    assert rest.problem(client.put("/v1/galleries/a b")) == (422, "invalid_gallery_id")
    assert rest.problem(client.put(path, json={"detector": "yunet"})) == (422, "invalid_option")


def test_multipart_and_json_enroll_the_same_face(client, gallery, orl):
    first = rest.enroll(client, gallery, orl[0, 0], "Ada", metadata='{"desk": 4}')
    assert (first.status_code, first.json()["box"]) == (201, {"x": 0, "y": 0, "width": 92, "height": 112})
    for prefix in ("", "data:image/png;base64,"):
        body = {"image": prefix + as_text(orl[0, 0]), "identity": "Ada", "detect": False}
        again = client.post(f"/v1/galleries/{gallery}/faces", json=body)
        assert (again.status_code, again.json()) == (200, first.json() | {"created": False})
    stored = client.get(f"/v1/galleries/{gallery}/faces/{first.json()['face_id']}/image")
    assert np.array_equal(Image.open(io.BytesIO(stored.content)), orl[0, 0])


def test_identify_and_verify_agree_with_python(api, client, gallery, orl):
    rest.fill(client, gallery, people_zip(orl, range(6), range(2)))
    local = warpcore.Gallery.open(gallery, settings=warpcore.Settings(data_dir=api.data_dir))
    for options in ({}, {"algorithm": "ctsdp", "top_k": 2, "tau": 0.9}):
        expected = local.identify(orl[4, 5], orl[3, 5], detect=False, **options).model_dump()["results"]
        body = {"image": [as_text(orl[4, 5]), as_text(orl[3, 5])], "detect": False} | options
        assert client.post(f"/v1/galleries/{gallery}/identify", json=body).json()["results"] == expected
        assert [result["candidates"][0]["identity"] for result in expected] == ["person 4", "person 3"]
    verdict = rest.upload(client, "/v1/verify", [("image_a", orl[4, 0]), ("image_b", orl[4, 1])])
    assert verdict.json() == warpcore.verify(orl[4, 0], orl[4, 1], detect=False).model_dump()
    claim = rest.upload(
        client, f"/v1/galleries/{gallery}/verify", [("image", orl[4, 1])], identity="person 4"
    )
    assert claim.json()["same"] is True


def test_every_saved_form_gives_the_same_identity(client, gallery, orl):
    for person in (4, 20):
        rest.enroll(
            client, gallery, encode(portrait(orl[person, 0]), "JPEG"), f"person {person}", detect=True
        )
    files = [("image", data) for data in saved_forms(portrait(orl[20, 0])).values()]
    reply = rest.upload(client, f"/v1/galleries/{gallery}/identify", files, detect=True).json()
    assert [(r["image"], r["match"]) for r in reply["results"]] == [
        (n, "person 20") for n in range(len(files))
    ]


def test_whatever_is_enrolled_is_listed_and_deleted(client, gallery, orl):
    path = f"/v1/galleries/{gallery}"
    for name in NAMES:
        assert rest.enroll(client, gallery, orl[0, 0], name).json()["identity"] == name
    assert [person["identity"] for person in client.get(f"{path}/identities").json()["identities"]] == NAMES
    for name in NAMES:
        decomposed = {"identity": unicodedata.normalize("NFD", name)}
        assert [
            face["identity"] for face in client.get(f"{path}/faces", params=decomposed).json()["faces"]
        ] == [name]
        assert client.delete(f"{path}/faces", params=decomposed).json() == {"deleted": 1}
    assert client.get(path).json()["faces"] == 0


def test_bad_input_names_its_cause_and_stores_nothing(client, gallery, orl):
    face, crowd = encode(portrait(orl[0, 0]), "JPEG"), group(orl[[0, 4], 0])
    path = f"/v1/galleries/{gallery}/faces"
    replies = [
        (rest.enroll(client, gallery, b"text", "A"), 422, "unreadable_image"),
        (rest.enroll(client, gallery, face[: len(face) // 2], "A"), 422, "unreadable_image"),
        (rest.enroll(client, gallery, np.full((99, 99), 200, np.uint8), "A", detect=True), 422, "no_face"),
        (rest.enroll(client, gallery, crowd, "A", detect=True), 422, "several_faces"),
        (rest.enroll(client, gallery, face, "A", box="900,900,10,10"), 422, "invalid_box"),
        (rest.enroll(client, gallery, face, "A", colour="red"), 422, "invalid_option"),
        (rest.enroll(client, gallery, face, "A", metadata="[1"), 422, "invalid_option"),
        (rest.enroll(client, gallery, face, ""), 422, "invalid_identity"),
        (rest.enroll(client, gallery, face, "A" * 201), 413, "too_large"),
        (rest.enroll(client, "nowhere", face, "A"), 404, "unknown_gallery"),
        (rest.identify(client, gallery, face, algorithm="zow", skips=2), 422, "invalid_option"),
        (
            client.post(path, json={"image": "http://127.0.0.1/a.jpg", "identity": "A"}),
            422,
            "unreadable_image",
        ),
        (client.post(path, content=b"[", headers={"content-type": "application/json"}), 422, "invalid_json"),
        (
            client.post(path, content=face, headers={"content-type": "image/jpeg"}),
            415,
            "unsupported_media_type",
        ),
        (client.delete(path), 422, "invalid_option"),
        (client.delete(path, params={"identity": ""}), 422, "invalid_identity"),
        (client.delete(f"{path}/0123456789ab"), 404, "unknown_face"),
        (client.get("/v1/jobs/none"), 404, "unknown_job"),
    ]
    assert [rest.problem(reply) for reply, *_ in replies] == [(status, code) for _, status, code in replies]
    assert client.get(path).json()["total"] == 0


def test_a_box_from_identify_picks_a_face_to_enroll(client, gallery, orl):
    photo = group(orl[[0, 4], 0])
    box = rest.identify(client, gallery, photo, detect=True).json()["results"][1]["box"]
    reply = rest.enroll(client, gallery, photo, "Ada", detect=True, box=",".join(map(str, box.values())))
    assert (reply.status_code, reply.json()["box"]) == (201, box)


def test_an_import_reports_on_every_file_and_its_export_imports_again(client, gallery, orl):
    one = encode(orl[0, 0])
    files = {
        "Ada/1.png": one,
        "Ada/notes.txt": b"hi",
        "Ada/copy.png": one,
        "李/1.png": encode(orl[1, 0]),
        ".DS_Store": b"",
    }
    report = rest.fill(client, gallery, zipped(files))
    assert [(file["file"], file["status"]) for file in report["files"]] == [
        ("Ada/1.png", "enrolled"),
        ("Ada/notes.txt", "failed"),
        ("Ada/copy.png", "duplicate"),
        ("李/1.png", "enrolled"),
    ]
    copied = rest.fill(
        client, f"{gallery}-copy", client.get(f"/v1/galleries/{gallery}/export").content, detect=True
    )
    assert [(file["identity"], file["status"]) for file in copied["files"]] == [
        ("Ada", "enrolled"),
        ("李", "enrolled"),
    ]


def test_a_long_search_becomes_a_job_that_can_be_cancelled(client, gallery, orl):
    rest.fill(client, gallery, people_zip(orl, range(10), range(2)))
    direct = rest.identify(client, gallery, orl[4, 5]).json()
    job = rest.finished(client, rest.identify(client, gallery, orl[4, 5], wait=0))
    assert (job["state"], job["result"]["results"]) == ("done", direct["results"])
    probes = [("image", orl[4, 5])] * 32
    slow = rest.upload(
        client, f"/v1/galleries/{gallery}/identify", probes, algorithm="ctsdp", top_k=100, wait=0
    )
    assert client.delete(slow.headers["location"]).json()["state"] == "cancelled"
    assert rest.finished(client, slow)["result"] is None


def test_explain_draws_two_images_or_a_stored_face(client, gallery, orl):
    face_id = rest.enroll(client, gallery, orl[4, 1], "Ada").json()["face_id"]
    pair = rest.upload(client, "/v1/explain", [("image_a", orl[4, 0]), ("image_b", orl[4, 1])])
    stored = rest.upload(client, "/v1/explain", [("image", orl[4, 0])], gallery=gallery, face_id=face_id)
    assert (pair.headers["content-type"], pair.content) == ("image/png", stored.content)
    assert rest.problem(rest.upload(client, "/v1/explain", [("image", orl[4, 0])])) == (422, "invalid_option")


def test_explain_gives_the_verdict_of_cascade_and_its_regions(client, gallery, orl):
    face_id = rest.enroll(client, gallery, orl[4, 1], "Ada").json()["face_id"]
    fields = {"gallery": gallery, "face_id": face_id, "algorithm": "cascade", "threshold": 0.99}
    why = rest.upload(client, "/v1/explain", [("image", orl[4, 0])], format="json", **fields).json()
    ((_, score),) = rest.ranking(rest.identify(client, gallery, orl[4, 0]))
    assert (why["score"], why["threshold"], why["same"], why["energy"]) == (score, 0.99, False, None)
    assert why["regions"][0]["weight"] > why["regions"][-1]["weight"]
    assert rest.upload(client, "/v1/explain", [("image", orl[4, 0])], **fields).content.startswith(b"\x89PNG")


def test_the_algorithms_are_described_from_the_table(client):
    listed = {row["name"]: row["options"] for row in client.get("/v1/algorithms").json()["algorithms"]}
    assert list(listed) == ["cascade", *ALGORITHMS]
    assert {name: option["default"] for name, option in listed["zow"].items()} == ALGORITHMS["zow"].defaults


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_searches_exactly_and_fast(client, gallery, orl, algorithm):
    rest.fill(client, gallery, people_zip(orl, range(6), [0]))
    probe, *faces = (warpcore.load_face(image, detect=False) for image in (orl[4, 1], *orl[:6, 0]))
    energies = sorted(
        (warpcore.warp(probe, face, algorithm).energy, f"person {p}") for p, face in enumerate(faces)
    )
    for search in ("exact", "fast"):
        reply = rest.identify(
            client, gallery, orl[4, 1], algorithm=algorithm, search=search, top_k=2, wait=250
        )
        assert rest.ranking(reply) == [(name, energy) for energy, name in energies[:2]]
        assert reply.json()["results"][0]["decision"] != "uncalibrated"


def test_health_metrics_and_logs_hold_no_names(api, client, gallery, orl):
    rest.enroll(client, gallery, orl[0, 0], "Secret Person")
    rest.identify(client, gallery, orl[0, 1])
    reply = client.get(f"/v1/galleries/{gallery}/faces", params={"identity": "Secret Person"})
    metrics = client.get("/metrics").text
    assert client.get("/readyz").json()["detector"] == "viola-jones"
    assert 'route="/v1/galleries/{id}/identify"' in metrics
    assert all(f"warpcore_{name}" in metrics for name in ("queue_depth", "pruned_share", "workers"))
    assert reply.headers["x-request-id"] in api.log
    assert "Secret" not in api.log + metrics


def test_a_post_that_is_sent_again_with_its_idempotency_key_starts_no_second_job(client, gallery, orl):
    rest.enroll(client, gallery, orl[0, 0], "Ada").raise_for_status()
    path, archive = f"/v1/galleries/{gallery}", {"archive": people_zip(orl, [0], [0])}
    requests = {route: {"files": archive} for route in (f"{path}/imports", f"{path}/searches", "/v1/groups")}
    requests |= {f"{path}/review": {}, f"{path}/rebuild": {"data": {"wait": 0}}}
    requests[f"{path}/identify"] = {
        "files": {"image": encode(orl[0, 0])},
        "data": {"wait": 0, "detect": False},
    }
    for route, request in requests.items():
        key = {"idempotency-key": gallery + route}
        first = rest.finished(client, client.post(route, headers=key, **request))
        again = client.post(route, headers=key, **request)
        assert (again.status_code, again.json()["id"], first["state"]) == (202, first["id"], "done"), route
    assert len(client.get("/v1/jobs", params={"gallery": gallery}).json()["jobs"]) == 5
    assert rest.problem(client.post(f"{path}/review", headers=key)) == (422, "idempotency_key_reused")
