"""What a released version stored opens whole. That version's own code, from git, stores it."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import warpcore
from tests.jobs.helpers import run_jobs
from tests.photos import portrait
from tests.variety import NAMES

pytestmark = pytest.mark.slow

# What each version has under another name, and what only the later one can store.
RELEASES = {
    "c75e03e": """
from warpcore.cascade.training import train
from warpcore.gallery import imports
from warpcore.gallery.sources import Entry
stage, more = lambda gallery, entries: imports.stage(gallery, entries, detect=False), dict
""",
    "d75691f": """
import time, warpcore
from warpcore.access.audit import Entry as Event, append
from warpcore.jobs import imports, searches
from warpcore.recognisers.training import train as training
from warpcore_client.sources.entries import Entry
start = lambda: training.starting_point(warpcore.Settings().model_dir, "codebook")
train = lambda *given: training.train(start(), *given)
stage = lambda to, entries, **more: imports.stage(to.catalog, to.serial, entries, detect=False, **more)
def more():
    keys = warpcore.Keys.open()
    kept, revoked = (keys.create(n, ["identify"], galleries=["people"], expires="2999-01-01") for n in "ab")
    keys.revoke(revoked.id)
    other = Entry("Cy/1.png", "Cy", lambda: encode_png(given["crops"][27, 0]))
    with gallery.catalog.database.write() as connection:
        append(connection, [Event(time.time(), "a", kept.id, "identify", "people", ["000000000001"])])
    return {
        "keys": [kept.key, revoked.key],
        "events": warpcore.AuditTrail.open().events().model_dump(mode="json")["events"],
        "held": stage(waiting, [other], hold=True),
        "search": searches.stage(adapted.catalog, adapted.serial, [entry], False, {"top_k": 1}),
    }
""",
}

STORE = """
import json, sys, numpy as np, warpcore
from warpcore.imaging.decode import encode_png
given, names = np.load("given.npz"), json.loads(sys.argv[1])
gallery = warpcore.Gallery.open("people")
for number, name in enumerate(names):
    gallery.enroll(given["crops"][number, 0], name, detect=False, metadata={"n": number, name: [None, 1.5]})
gallery.enroll(given["photo"], names[0])
gallery.delete(gallery.enroll(given["crops"][30, 0], "erased", detect=False).face_id)
gallery.identify(given["photo"])
faces = [warpcore.load_face(crop, detect=False) for crops in given["crops"][:8] for crop in crops[:2]]
(folder := warpcore.Settings().model_dir).mkdir()
train(faces, [str(n // 2) for n in range(16)], len).save(folder / "model-1.npz")
adapted = warpcore.Gallery.open("adapted")
adapted.enroll(given["crops"][25, 0], "Ada", detect=False)
waiting = warpcore.Gallery.open("waiting")
entry = Entry("Bob/1.png", "Bob", lambda: encode_png(given["crops"][26, 0]), None)
print(json.dumps({
    "job": stage(waiting, [entry]),
    "export": b"".join(gallery.export_part()).hex(),
    "source": warpcore.__file__,
    "model": adapted.info().model,
    "faces": gallery.faces().model_dump(mode="json")["faces"],
    "images": [gallery.image(face.face_id).hex() for face in gallery.faces().faces],
    **more(),
}))
"""


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    packed = subprocess.run(
        ["git", "archive", request.param, "warpcore"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if packed.returncode:
        pytest.skip("needs a git clone with its history")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("release"), filter="data")
    return folder, RELEASES[request.param] + STORE


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_released_gallery_opens_whole(release, database, request, orl, monkeypatch, tmp_path):
    if database == "postgresql":
        monkeypatch.setenv("WARPCORE_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    release, script = release
    np.savez(release / "given.npz", crops=orl, photo=portrait(orl[0, 1]))
    command, only_old = [sys.executable, "-c", script, json.dumps(NAMES)], os.environ | {"PYTHONPATH": ""}
    stored = json.loads(subprocess.check_output(command, cwd=release, env=only_old))
    assert Path(stored["source"]).is_relative_to(release)

    galleries = warpcore.Galleries.open()
    events = galleries.trail.events().model_dump(mode="json")["events"]
    assert [
        {name: event[name] for name in old}
        for event, old in zip(events, stored.get("events", []), strict=True)
    ] == stored.get("events", [])

    gallery = warpcore.Gallery.open("people", create=False)
    faces = gallery.faces().model_dump(mode="json")["faces"]
    assert [
        {name: face[name] for name in old} for face, old in zip(faces, stored["faces"], strict=True)
    ] == stored["faces"]
    assert [person.identity for person in gallery.identities().identities] == NAMES
    assert (gallery.info().recogniser, gallery.info().faces) == ("codebook", len(NAMES) + 1)
    for number, name in enumerate(NAMES):
        best = gallery.identify(orl[number, 0], detect=False).results[0].candidates[0]
        assert (best.identity, best.face_id, best.score) == (name, faces[number]["face_id"], 1)
    assert [gallery.image(face["face_id"]).hex() for face in faces] == stored["images"]
    assert not gallery.enroll(portrait(orl[0, 1]), NAMES[0]).created

    (export := tmp_path / "export.zip").write_bytes(bytes.fromhex(stored["export"]))
    assert {report.status for report in gallery.enroll_from(export)} == {"duplicate"}
    run_jobs(gallery)
    assert gallery.jobs.get(stored["job"]).result.enrolled == 1
    if "keys" in stored:
        kept, revoked = map(galleries.keys.look_up, stored["keys"])
        assert (kept.valid, kept.grant.scopes, kept.grant.galleries, revoked.valid) == (
            True,
            ["identify"],
            ["people"],
            False,
        )
        assert galleries.jobs.get(stored["search"]).result.files[0].file == "Bob/1.png"
        assert [planned.identity for planned in galleries.jobs.get(stored["held"]).result.identities] == [
            "Cy"
        ]
        galleries.jobs.start(stored["held"])
        run_jobs(gallery)
        assert [p.identity for p in galleries.gallery("waiting").identities().identities] == ["Bob", "Cy"]

    by_name = gallery.identities(order="name").identities
    assert (sorted(p.identity for p in by_name), [p.metadata for p in by_name if p.metadata]) == (
        sorted(NAMES),
        [],
    )
    gallery.edit_identity(NAMES[0], name="Zoe B", metadata={"desk": 4})
    gallery.edit_identity(NAMES[1], name="Zoe B", merge=True)
    assert [(p.identity, p.faces) for p in gallery.identities(q="zoe").identities] == [("Zoe B", 3)]
    best = gallery.identify(orl[1, 0], detect=False).results[0].candidates[0]
    assert (best.identity, best.face_id, best.metadata) == ("Zoe B", faces[1]["face_id"], {"desk": 4})

    made = warpcore.Keys.open().create("kiosk", ["identify"], galleries=["people"])
    assert warpcore.AuditTrail.open().events().events[-1].subject == made.id

    adapted = warpcore.Gallery.open("adapted", create=False)
    assert adapted.identify(orl[25, 0], detect=False).results[0].match == "Ada"
    assert adapted.info().model == stored["model"]
