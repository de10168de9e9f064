"""A recogniser that the rest of the code has never heard of."""

import sys

from PIL import Image

import warpcore
from tests import rest, servers, toy
from tests.photos import people_zip
from warpcore.recognisers import table


def test_a_new_recogniser_serves_rest_celery_and_evaluate(redis_server, data_dir, tmp_path, orl, monkeypatch):
    monkeypatch.setattr(servers, "WARPCORE", [sys.executable, "-m", "tests.toy"])
    monkeypatch.setitem(table.RECOGNISERS, "thumbnails", toy.ROW)
    options = {"data_dir": data_dir, "redis_url": redis_server.url}
    with servers.together(servers.Api(**options), servers.Worker(**options, program=servers.WARPCORE)) as (
        api,
        worker,
    ):
        made = api.client.put("/v1/galleries/toy", json={"recogniser": "thumbnails"})
        assert made.json()["recogniser"] == "thumbnails"
        rest.fill(api.client, "toy", people_zip(orl, range(6), [0]))
        reply = rest.identify(api.client, "toy", orl[4, 1])
        pair = [("image_a", orl[4, 1]), ("image_b", orl[4, 0])]
        verdict = rest.upload(api.client, "/v1/verify", pair, recogniser="thumbnails").json()
        assert redis_server.client.info("commandstats")["cmdstat_rpush"]["calls"]  # it did the import
        assert "missing_model" not in worker.log
    assert rest.ranking(reply)[0] == ("person 4", verdict["score"])
    assert reply.json()["results"][0]["match"] == "person 4"

    for person in range(6):
        (folder := tmp_path / f"set/{person}").mkdir(parents=True)
        for photo in range(2):
            Image.fromarray(orl[person, photo]).save(folder / f"{photo}.png")
    (report,) = warpcore.evaluate(
        "identify", tmp_path / "set", algorithm="cascade", recogniser="thumbnails", detect=False
    )
    gallery = warpcore.Gallery.open("toy")
    firsts = [gallery.identify(orl[p, 1], detect=False).results[0].candidates[0].identity for p in range(6)]
    wrong = [str(tmp_path / f"set/{p}/1.png") for p in range(6) if firsts[p] != f"person {p}"]
    assert (report.settings["recogniser"], report.result.errors) == ("thumbnails", wrong)
