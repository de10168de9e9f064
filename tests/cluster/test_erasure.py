"""After an erasure, a byte search finds no trace of the person."""

import json
import stat
import subprocess

import numpy as np
import pytest
import sqlalchemy as sa

import warpcore
from tests import rest, servers
from tests.jobs.helpers import run_jobs, stage
from tests.photos import encode, people_zip, zipped
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.recognisers.sketch import sketches
from warpcore.store import schema
from warpcore.store.derived import read_crop
from warpcore_client.sources.entries import Entry, open_source

pytestmark = pytest.mark.slow

NAME, NOTE, FILE = "Wilhelmina Quixote", "badge-7f3a9c1e", "holiday-in-zanzibar"
EXACT = {"algorithm": "ctsdp", "grid": 16, "top_k": 100}


def pieces(blob):
    """Short runs from all over a value, since a store cuts it into pages."""
    runs = (blob[at : at + 48] for at in range(100, len(blob) - 64, 200))
    return {run for run in runs if len(set(run)) > 16}


def traces(gallery, face_ids):
    """The bytes that stand for some faces."""
    faces, derived = schema.faces.c, schema.derived.c
    query = sa.select(faces.pixels, derived.signature, derived.coarse, derived.crop).where(
        derived.face == faces.serial, faces.serial.in_([int(face_id, 16) for face_id in face_ids])
    )
    with gallery.catalog.database.read() as connection:
        rows = connection.execute(query).all()
    kinds = {name: [getattr(row, name) for row in rows] for name in rows[0]._fields}
    kinds["grid"] = [describe(read_crop(row.crop)).tobytes()[60_000:64_000] for row in rows]
    sought = {kind: set().union(*map(pieces, blobs)) for kind, blobs in kinds.items()}
    sought["sobel"] = {pool(describe(read_crop(row.crop), "sobel"), 16)[8].tobytes() for row in rows}
    signatures = np.array([np.frombuffer(row.signature, np.int8) for row in rows])
    return sought | {"sketch": {words[:30].tobytes() for words in sketches(signatures)}}


def found(sought, *folders, more=b""):
    """Which kinds of trace are in the files of some folders."""
    data = [more]
    for path in (path for folder in folders for path in folder.rglob("*")):
        # Another process reads: closing a file here would drop the locks that SQLite holds on it.
        data.append(subprocess.run(["cat", path], capture_output=True).stdout)
    everything = b"".join(data)
    return {kind for kind, runs in sought.items() if any(run in everything for run in runs)}


@pytest.mark.parametrize(("erased", "person"), [("face", 30), ("identity", 31), ("gallery", 32)])
def test_an_erasure_leaves_no_trace_on_any_host(cluster, orl, tmp_path, erased, person):
    client, name, folder = cluster.client, f"{NAME} {person}", cluster.settings.data_dir
    cluster.fill(erased, orl, people=6, photos=1)
    metadata = json.dumps({"note": f"{NOTE}-{person}"})
    face_ids = [rest.enroll(client, erased, orl[person, 0], name, metadata=metadata).json()["face_id"]]
    files = {f"{name}/{FILE}-{person}.png": encode(orl[person, 1]), f"{name}/{FILE}-{person}.jpg": b"broken"}
    report = rest.fill(client, erased, zipped(files))
    face_ids += [file["face_id"] for file in report["files"] if file["face_id"]]
    rest.fill(client, erased, people_zip(orl, range(6, 12), [0]))
    job = rest.identify(client, erased, orl[person, 2], wait=0, **EXACT)
    assert name in str(rest.finished(client, job))
    rest.ranking(rest.identify(client, erased, orl[person, 2], features="sobel", **EXACT))

    gallery = warpcore.Gallery.open(erased, settings=cluster.settings)
    sought = traces(gallery, face_ids) | {
        kind: {f"{text}{person}".encode()}
        for kind, text in {"name": f"{NAME} ", "metadata": f"{NOTE}-", "file": f"{FILE}-"}.items()
    }
    assert found(sought, folder) == sought.keys()

    # A further host fills its cache, and is away at the time of the erasure.
    away = {"data_dir": tmp_path / "away", "database_url": f"sqlite:///{folder}/warpcore.db"}
    warpcore.Gallery.open(erased, settings=warpcore.Settings(**away)).identify(
        orl[0, 1], detect=False, **EXACT
    )

    paths = {
        "face": [f"/faces/{face_id}" for face_id in face_ids],
        "identity": [f"/faces?identity={name}"],
        "gallery": [""],
    }
    for path in paths[erased]:
        client.delete(f"/v1/galleries/{erased}{path}").raise_for_status()
    assert found(sought, folder, more=cluster.redis.dump()) == set()
    assert name not in client.get(job.headers["location"]).text

    assert found(sought, away["data_dir"]) == {"signature", "sketch", "coarse", "grid"}
    with servers.Worker(**cluster.options | away):
        assert found(sought, away["data_dir"]) == set()
    if erased != "gallery":
        assert len(rest.ranking(rest.identify(client, erased, orl[person, 2], **EXACT))) == 12


def test_one_face_of_several_is_erased_and_the_others_stay(data_dir, orl):
    gallery = warpcore.Gallery.open("staff")
    ids = [
        gallery.enroll(orl[0, k], NAME, metadata={"note": f"{NOTE}-{k}"}, detect=False).face_id
        for k in range(3)
    ]
    gallery.identify(orl[0, 9], detect=False, **EXACT)
    gallery.identify(orl[0, 9], detect=False, **EXACT, features="sobel")
    gone, kept = (traces(gallery, [ids[k]]) | {"metadata": {f"{NOTE}-{k}".encode()}} for k in (1, 2))
    gallery.delete(ids[1])
    assert (found(gone, data_dir), found(kept, data_dir)) == (set(), kept.keys())


@pytest.mark.parametrize("erase", [lambda gallery: gallery.delete(identity=NAME), warpcore.Gallery.drop])
def test_files_that_wait_in_an_import_are_erased_too(data_dir, orl, erase):
    gallery, image = warpcore.Gallery.open("staff"), encode(orl[0, 0])
    stage(gallery, [Entry(f"{FILE}.png", NAME, lambda: image, None)], detect=False)
    sought = {"pixels": pieces(image), "name": {NAME.encode()}, "file": {FILE.encode()}}
    assert found(sought, data_dir) == sought.keys()
    erase(gallery)
    assert found(sought, data_dir) == set()


def test_no_name_survives_the_reshuffling_of_a_busy_database(data_dir, orl):
    gallery, random = warpcore.Gallery.open("staff"), np.random.default_rng(0)
    face, names = warpcore.load_face(orl[0, 0], detect=False), [f"{NAME} {n:03}" for n in range(90)]
    for name in random.permutation(names):
        gallery.enroll(face, str(name), metadata={"note": str(name)})
    for name in random.permutation(names[:70]):
        gallery.delete(identity=str(name))
    assert found({name: {name.encode(), name.lower().encode()} for name in names}, data_dir) == set(
        names[70:]
    )


def test_logs_and_metrics_hold_no_personal_data_and_files_are_private(cluster, orl):
    client = cluster.client
    rest.fill(client, "logged", zipped({f"{NAME}/{FILE}.png": encode(orl[0, 0]), f"{NAME}/{FILE}.jpg": b"x"}))
    rest.enroll(client, "logged", orl[0, 1], NAME, metadata=json.dumps({"note": NOTE})).raise_for_status()
    assert rest.enroll(client, "logged", b"no image", NAME).status_code == 422
    reply = rest.identify(client, "logged", orl[0, 2], **EXACT)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in cluster.settings.data_dir.rglob("*")}
    assert modes == {0o600, 0o700}
    client.delete("/v1/galleries/logged/faces", params={"identity": NAME}).raise_for_status()

    logs = "".join(server.log for server in (cluster.api, *cluster.workers))
    lines = [json.loads(line) for line in logs.splitlines()]
    assert reply.headers["x-request-id"] in [line.get("request_id") for line in lines]
    told = logs + client.get("/metrics").text
    assert [word for word in (*NAME.split(), NOTE, FILE) if word in told] == []


@pytest.mark.parametrize("change", ["rename", "merge", "move"])
def test_a_name_that_is_given_up_and_replaced_metadata_leave_no_trace(data_dir, orl, tmp_path, change):
    gallery = warpcore.Gallery.open("staff")
    (path := tmp_path / "in.zip").write_bytes(zipped({f"{NAME}/{FILE}.png": encode(orl[0, 0])}))
    with open_source(path) as entries:
        stage(gallery, entries, detect=False)
    run_jobs(gallery)
    (face,) = gallery.faces().faces
    gallery.edit_face(face.face_id, metadata={"note": NOTE})
    gallery.add_identity("Ada", metadata={"note": NOTE})
    sought = {text: {text.encode()} for text in (NAME, NAME.lower(), NOTE, FILE)}
    assert found(sought, data_dir) == sought.keys()
    if change == "move":
        gallery.edit_face(face.face_id, identity="Ada")
    else:
        gallery.edit_identity(NAME, name="Ada" if change == "merge" else "Eve", merge=True)
    assert found(sought, data_dir) == {NOTE}
    gallery.edit_face(face.face_id, metadata={})
    gallery.edit_identity("Ada", metadata={})
    assert found(sought, data_dir) == set()
