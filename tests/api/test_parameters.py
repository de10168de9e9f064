import re

import pytest

from tests import rest

REFUSED = (422, "invalid_option")


@pytest.mark.parametrize("name", ["surprise", "self", "function"])
def test_every_route_refuses_an_unknown_name_in_the_query_or_the_body(client, gallery, name):
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1/") for method in paths[path]]
    assert len(routes) > 15
    for method, path in routes:
        url = re.sub(r"\{\w+\}", gallery, path)
        for sent in ({"params": {name: ""}}, {"json": {name: None}}, {"files": {name: (None, "1")}}):
            reply = client.request(method, url, **sent)
            assert (rest.problem(reply), name in reply.json()["detail"]) == (REFUSED, True), (path, sent)


def test_a_slip_in_a_deletion_erases_nothing(client, gallery, orl):
    path, face = f"/v1/galleries/{gallery}", rest.enroll(client, gallery, orl[0, 0], "Ada").json()
    slips = [
        client.delete(f"{path}?identity=Ada"),
        client.request("DELETE", path, json={"identity": "Ada"}),
        client.delete(f"{path}/faces?identity=Ada&face_id={face['face_id']}"),
        client.delete(f"{path}/faces?identity=Bob&identity=Ada"),
        client.request("DELETE", f"{path}/faces?identity=Ada", json={"identity": "Bob"}),
    ]
    assert [rest.problem(reply) for reply in slips] == [REFUSED] * len(slips)
    assert client.get(path).json()["faces"] == 1


@pytest.mark.parametrize(
    ("route", "given", "meant"),
    [
        ("identify", "wiat", "wait"),
        ("identify", "topk", "top_k"),
        ("identify", "images", "image"),
        ("verify", "identty", "identity"),
        ("verify", "iteration", "iterations"),
        ("faces", "meta_data", "metadata"),
    ],
)
def test_a_misspelt_name_gets_the_routes_own_as_a_hint(client, gallery, route, given, meant):
    reply = client.post(f"/v1/galleries/{gallery}/{route}", json={given: 1})
    assert reply.json()["detail"] == f"There is no option {given}. Did you mean {meant}?"
