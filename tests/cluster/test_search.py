"""Searches on real Celery workers."""

import base64
import dataclasses
import json

import numpy as np
import pytest

import warpcore
from tests import rest
from tests.servers import until
from warpcore.catalog import Catalog
from warpcore.errors import UnavailableError
from warpcore.execution.work import Control
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.recognisers.codebook import model as codebook
from warpcore.search import by_signature
from warpcore.search.energy_scans import CoarseWork, WarpWork
from warpcore.search.shards import ShardResult, Span
from warpcore_worker.board import Board
from warpcore_worker.messages import QUEUE, TASK, Delivery, Posting, celery_app
from warpcore_worker.runner import CeleryRunner


def ready(image):
    return warpcore.load_face(image, detect=False)


def both(cluster, name, **settings):
    """One gallery, searched on threads and on Celery."""
    catalog = Catalog.open(warpcore.Settings(**cluster.options | settings))
    row = catalog.create(name)[0]
    return warpcore.Gallery(catalog, row), warpcore.Gallery(
        catalog, row, CeleryRunner(cluster.redis.url, catalog.database.id)
    )


def work_for(gallery, stage, probe):
    grid = pool(describe(probe.crop), 64 if stage == "warp" else 16).tobytes()
    kind = WarpWork if stage == "warp" else CoarseWork
    return kind(gallery=gallery.newest(), probe=grid, keep=1, algorithm="ctsdp")


def posting(gallery, stage, probe):
    work = work_for(gallery, stage, probe)
    return Posting(
        database=gallery.catalog.database.id, task=work.task, work=work.model_dump_json()
    ).model_dump_json()


def exhaustive(probe, enrolled, **options):
    energies = [(warpcore.warp(probe, face, **options).energy, *labels) for face, *labels in enrolled]
    best = {}
    for energy, face_id, identity in sorted(energies):
        best.setdefault(identity, (identity, face_id, energy))
    return list(best.values())


@pytest.mark.parametrize("seed", range(3))
def test_celery_gives_exactly_the_embedded_and_the_exhaustive_ranking(cluster, orl, seed):
    random = np.random.default_rng(seed)
    embedded, celery = both(cluster, f"random-{seed}")
    people = random.choice(40, 5, replace=False)
    photos = [(f"person {p}", ready(orl[p, k])) for p in people for k in range(random.integers(2, 5))]
    # The same photo under another name ties with it.
    photos += [(f"twin of {name}", face) for name, face in photos[::3]]
    shuffled = [photos[index] for index in random.permutation(len(photos))]
    enrolled = [(face, embedded.enroll(face, name).face_id, name) for name, face in shuffled]
    assert len(enrolled) <= 24  # so the shortlist of a fast search holds every face

    options = {"grid": int(random.choice([16, 32])), "context": int(random.choice([1, 5]))}
    for probe in (photos[0][1], ready(orl[people[1], 9]), ready(orl[random.integers(40), 8])):
        expected = exhaustive(probe, enrolled, **options)
        for top_k in (1, int(random.integers(2, 6)), 100):
            for search in ("exact", "fast"):
                query = {"algorithm": "ctsdp", "search": search, "top_k": top_k} | options
                results = celery.identify(probe, **query).results
                assert [(c.identity, c.face_id, c.energy) for c in results[0].candidates] == expected[:top_k]
                assert results == embedded.identify(probe, **query).results
            assert (
                celery.identify(probe, top_k=top_k).results == embedded.identify(probe, top_k=top_k).results
            )
    first, second = celery.identify(photos[0][1], algorithm="ctsdp", **options).results[0].candidates[:2]
    assert first.energy == second.energy
    assert first.face_id < second.face_id


def test_a_shortlist_from_several_shards_equals_one_from_a_single_shard(cluster, orl, monkeypatch):
    monkeypatch.setattr(by_signature, "_SHARD_SIZES", (1, 50))
    cluster.fill("many", orl, people=40, photos=3)
    embedded, celery = both(cluster, "many", threads=1)
    for query in ({}, {"algorithm": "ctsdp", "search": "fast", "grid": 16}):
        probe = ready(orl[7, 9])
        assert celery.identify(probe, **query).results == embedded.identify(probe, **query).results


def test_a_worker_prunes_on_a_bound_that_the_other_found(cluster, orl):
    gallery, probe = both(cluster, "bound")[0], ready(orl[0, 0])
    serials = [int(gallery.enroll(ready(orl[p, 0]), f"person {p}").face_id, 16) for p in range(4)]
    board, app = Board(cluster.redis.client, "by-hand"), celery_app(cluster.redis.url)

    rival = Board(cluster.redis.client, "rival")

    def scan(shard):
        rival.post("work", {0: "shard"})  # so that each task takes one shard
        app.send_task(TASK, (board.run, shard))
        return Delivery.model_validate_json(until(lambda: board.collect(0.1)))

    work = posting(gallery, "warp", probe)
    board.post(work, {0: json.dumps(serials[:1])} | dict.fromkeys(range(1, 50), json.dumps(serials[1:])))
    finder = scan(0)
    other = next(delivery for delivery in map(scan, range(1, 50)) if delivery.worker != finder.worker)
    finder, other = (ShardResult.model_validate_json(delivery.outcome) for delivery in (finder, other))
    board.remove()
    rival.remove()
    assert (other.bound, other.pruned, other.hits) == (finder.hits[0].distance, 3, [])

    # The same faces are not all pruned without that bound.
    (alone,) = CeleryRunner(cluster.redis.url, gallery.catalog.database.id).run(
        work_for(gallery, "warp", probe), [serials[1:]], Control()
    )
    assert alone.result.hits[0].distance > other.bound


def test_one_task_is_enough_for_a_lone_search(cluster, orl):
    gallery, board = both(cluster, "lone")[0], Board(cluster.redis.client, "by-hand")
    board.post(posting(gallery, "coarse", ready(orl[0, 0])), dict.fromkeys(range(3), "[0, 9]"))
    celery_app(cluster.redis.url).send_task(TASK, (board.run, 1))
    deliveries = [Delivery.model_validate_json(until(lambda: board.collect(0.1))) for _ in range(3)]
    board.remove()
    assert [(delivery.shard, delivery.following) for delivery in deliveries] == [(1, 0), (0, 2), (2, None)]


def test_messages_are_json_and_redis_keeps_no_probe(cluster, orl):
    gallery, probe = both(cluster, "private")[0], ready(orl[1, 9])
    gallery.enroll(ready(orl[1, 0]), "Ada Lovelace")
    runner, work = (
        CeleryRunner(cluster.redis.url, gallery.catalog.database.id),
        work_for(gallery, "coarse", probe),
    )
    encoded = json.loads(work.model_dump_json())["probe"][2000:2040].encode()

    with cluster.redis.client.monitor() as monitor:
        results = runner.run(work, [Span(0, 1 << 40)], Control())
        assert next(results).result.faces == 1
        pushed = next(c["command"] for c in monitor.listen() if c["command"].startswith(f"LPUSH {QUEUE} "))
    assert '"content-type": "application/json"' in pushed
    assert len(json.loads(base64.b64decode(pushed.split('"body": "')[1].split('"')[0]))[0]) == 2
    assert encoded in cluster.redis.dump()
    assert list(results) == []

    assert rest.ranking(rest.identify(cluster.client, "private", orl[1, 9], algorithm="ctsdp"))
    assert cluster.boards() == []
    assert encoded not in cluster.redis.dump()
    assert b"Lovelace" not in cluster.redis.dump()


@pytest.mark.parametrize("search", ["exact", "fast"])
def test_infeasible_options_are_the_callers_mistake_on_workers_too(cluster, orl, search):
    cluster.fill(f"infeasible-{search}", orl, people=2, photos=1)
    options = {"algorithm": "p2dhmm", "reverse": True, "halves": True, "skips": 0, "search": search}
    reply = rest.identify(cluster.client, f"infeasible-{search}", orl[0, 1], **options)
    assert rest.problem(reply) == (422, "invalid_option")
    assert "64x64" in reply.json()["detail"]


def test_workers_refuse_a_pickled_message(cluster):
    celery_app(cluster.redis.url).send_task(TASK, ("run", 0), serializer="pickle")
    assert until(lambda: any("ContentDisallowed" in worker.log for worker in cluster.workers))


def test_a_worker_on_another_database_refuses_and_says_why(cluster, orl, tmp_path):
    embedded, celery = both(cluster, "elsewhere", data_dir=tmp_path / "elsewhere")
    embedded.enroll(ready(orl[0, 0]), "Ada")
    with pytest.raises(UnavailableError, match="WARPCORE_DATABASE_URL") as refusal:
        celery.identify(ready(orl[0, 1]), algorithm="rigid")
    assert refusal.value.code == "different_database"
    assert any("different_database" in worker.log for worker in cluster.workers)


def test_a_worker_without_the_model_refuses_and_says_why(cluster, orl, tmp_path):
    shipped = codebook.shipped()
    embedding = shipped.embedding._replace(projection=-shipped.embedding.projection)
    dataclasses.replace(shipped, embedding=embedding).save(tmp_path / "model-1.npz")
    embedded, celery = both(cluster, "trained", model_dir=tmp_path)
    embedded.enroll(ready(orl[0, 0]), "Ada")
    with pytest.raises(UnavailableError, match="model folder") as refusal:
        celery.identify(ready(orl[0, 1]), algorithm="rigid")
    assert refusal.value.code == "missing_model"


def test_without_workers_or_redis_only_a_small_scan_is_answered_and_the_rest_is_a_clear_503(cluster, orl):
    cluster.fill("lonely", orl, people=1, photos=1)
    for worker in cluster.workers:
        worker.kill()
    until(lambda: cluster.client.get("/readyz").is_error)
    assert rest.problem(cluster.client.get("/readyz")) == (503, "no_workers")
    reply = rest.identify(cluster.client, "lonely", orl[0, 1], algorithm="rigid")
    assert (rest.problem(reply), reply.headers["retry-after"]) == ((503, "no_workers"), "1")
    assert "warpcore worker" in reply.json()["detail"]

    cluster.redis.kill()
    assert rest.problem(rest.identify(cluster.client, "lonely", orl[0, 1], algorithm="rigid")) == (
        503,
        "redis_unavailable",
    )
    assert rest.ranking(rest.identify(cluster.client, "lonely", orl[0, 1]))
    assert rest.enroll(cluster.client, "lonely", orl[1, 0], "Ada").status_code == 201
