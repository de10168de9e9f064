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

RELEASES = {1: "c75e03e"}

STORE = """
import json, sys, numpy as np, warpcore
from warpcore.cascade.training import train
from warpcore.imaging.decode import encode_png
from warpcore.gallery import imports
from warpcore.gallery.sources import Entry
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
    "job": imports.stage(waiting, [entry], detect=False),
    "export": b"".join(gallery.export_part()).hex(),
    "source": warpcore.__file__,
    "model": adapted.info().model,
    "faces": gallery.faces().model_dump(mode="json")["faces"],
    "images": [gallery.image(face.face_id).hex() for face in gallery.faces().faces],
}))
"""


@pytest.fixture(scope="module", params=RELEASES.values())
def release(request, tmp_path_factory):
    packed = subprocess.run(
        ["git", "archive", request.param, "warpcore"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if packed.returncode:
        pytest.skip("needs a git clone with its history")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("release"), filter="data")
    return folder


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_released_gallery_opens_whole(release, database, request, orl, monkeypatch, tmp_path):
    if database == "postgresql":
        monkeypatch.setenv("WARPCORE_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    np.savez(release / "given.npz", crops=orl, photo=portrait(orl[0, 1]))
    command, only_old = [sys.executable, "-c", STORE, json.dumps(NAMES)], os.environ | {"PYTHONPATH": ""}
    stored = json.loads(subprocess.check_output(command, cwd=release, env=only_old))
    assert Path(stored["source"]).is_relative_to(release)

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
    assert [event.subject for event in warpcore.AuditTrail.open().events().events] == [made.id]

    adapted = warpcore.Gallery.open("adapted", create=False)
    assert adapted.identify(orl[25, 0], detect=False).results[0].match == "Ada"
    assert adapted.info().model == stored["model"]
