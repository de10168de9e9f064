"""Imports that say whom they would enroll, and wait to be started."""

import pytest

from tests import rest, servers
from tests.photos import encode, people_zip, zipped


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def client(request, api, data_dir):
    if request.param == "sqlite":
        yield api.client
        return
    with servers.Api(
        data_dir=data_dir, database_url=request.getfixturevalue("postgres").new_database()
    ) as own:
        yield own.client


def names(client, gallery):
    return [row["identity"] for row in client.get(f"/v1/galleries/{gallery}/identities").json()["identities"]]


def test_a_held_import_lists_its_people_and_enrolls_them_once_started(client, gallery, orl):
    rest.enroll(client, gallery, orl[1, 0], "Ann").raise_for_status()
    photos = {"Zoë/1.png": orl[0, 0], "Zoë/2.png": orl[0, 1], "Ann/1.png": orl[1, 1]}
    archive = zipped({name: encode(face) for name, face in photos.items()} | {"README": b"text " * 2000})
    held = rest.start_import(client, gallery, archive, hold=True)
    people = [
        {"identity": "Zoë", "files": 2, "new": True, "notice": None},
        {"identity": "Ann", "files": 1, "new": False, "notice": None},
    ]
    assert held.json()["result"] == {"identities": people, "total": 2, "refused": 1, "unclear": []}

    rest.fill(client, gallery, people_zip(orl, [2], [0]))  # a later import passes it
    job = client.get(path := held.headers["location"], params={"offset": 1}).json()
    assert (job["state"], job["result"]["identities"]) == ("held", people[1:])
    assert names(client, gallery) == ["Ann", "person 2"]

    client.post(f"{path}/start").raise_for_status()
    assert rest.finished(client, held)["result"]["enrolled"] == 3
    assert client.post(f"{path}/start").json()["state"] == "done"


def test_a_plan_names_the_folders_that_need_a_layout(client, gallery, orl):
    faces = [orl[4, 0], orl[4, 0, 1:], orl[4, 0, 2:], orl[20, 0]]
    archive = zipped({f"Team/{n}.png": encode(face) for n, face in enumerate(faces)})
    client.put(f"/v1/galleries/{gallery}").raise_for_status()
    doubtful, *settled = (
        rest.start_import(client, gallery, archive, hold=True, layout=layout).json()
        for layout in ("", "folders", "files")
    )
    (unclear,) = doubtful["result"]["unclear"]
    assert (unclear["folder"], unclear["files"], "layout" in unclear["message"]) == ("Team", 4, True)
    assert [(job["result"]["total"], job["result"]["refused"]) for job in (doubtful, *settled)] == [
        (0, 0),
        (1, 0),
        (4, 0),
    ]
    for job in (doubtful, *settled):
        client.delete(f"/v1/jobs/{job['id']}")


def test_a_cancelled_import_cannot_be_started(api, orl):
    api.client.put("/v1/galleries/held").raise_for_status()
    path = rest.start_import(api.client, "held", people_zip(orl, [0], [0]), hold=True).headers["location"]
    api.client.delete(path).raise_for_status()
    assert api.client.post(f"{path}/start").json()["state"] == "cancelled"
    assert api.client.get("/v1/galleries/held").json()["faces"] == 0
    api.client.delete("/v1/galleries/held")


@pytest.mark.slow
def test_an_import_that_nobody_starts_expires(data_dir, orl):
    with servers.Api(data_dir=data_dir, job_seconds=1) as api:
        api.client.put("/v1/galleries/held").raise_for_status()
        path = rest.start_import(api.client, "held", people_zip(orl, [0], [0]), hold=True).headers["location"]
        servers.until(lambda: api.client.get(path).status_code == 404)
        assert rest.problem(api.client.post(f"{path}/start")) == (404, "unknown_job")
