"""Finding, renaming, merging and describing identities."""

import io
import json
import threading
from concurrent.futures import Future

import pytest

import warpcore
from tests.jobs.helpers import run_jobs, stage
from tests.photos import encode, zipped
from tests.variety import NAMES
from warpcore.errors import ConflictError, InputError, NotFoundError
from warpcore.jobs import bulk, searches, staging
from warpcore.store import name_index
from warpcore_client.sources.entries import Entry, zip_entries


def listed(gallery, **query):
    return [person.identity for person in gallery.identities(**query).identities]


def people(gallery):
    return {person.identity: (person.faces, person.metadata) for person in gallery.identities().identities}


def candidates(gallery, photo):
    return gallery.identify(photo, detect=False).results[0].candidates


def test_part_of_a_name_is_found_whatever_its_case_accents_and_underscores(gallery):
    for name in [*NAMES, "Søren_Łukasz", "STRASSE", "İpek"]:
        gallery.add_identity(name)
    for q, found in {
        "zoe_ANGST": ["Zoë Ångström"],
        "soren luk": ["Søren_Łukasz"],
        "straße": ["STRASSE"],
        "ipek": ["İpek"],
        "ДАР": ["Дарья"],
        "小": ["李小龍"],
        "%": ["100% a&b=c?d#e+f"],
        "\\": ["a/b\\c"],
        "0000": [],
        "\0": [],
    }.items():
        assert (listed(gallery, q=q), gallery.identities(q=q).total) == (found, len(found)), q


def test_pages_by_name_cover_everyone_once_even_if_the_last_one_goes(gallery, monkeypatch):
    monkeypatch.setattr(name_index, "_BLOCK", 2)
    for name in ["eve", "Bob", "Émile", "ada", "Ada", "Ada B", "Zed"]:
        gallery.add_identity(name)
    first = gallery.identities(order="name", limit=4)
    assert [person.identity for person in first.identities] == ["ada", "Ada", "Ada B", "Bob"]
    gallery.delete(identity="Bob")
    assert listed(gallery, order="name", after=first.next) == ["Émile", "eve", "Zed"]
    assert listed(gallery, q="e", after=gallery.identities(q="e", limit=1).next) == ["Émile", "Zed"]
    for query in ({"after": first.next}, {"order": "name", "after": "00000000000a"}, {"order": "age"}):
        with pytest.raises(InputError):
            gallery.identities(**query)


def test_a_rename_a_merge_and_a_move_keep_face_ids_and_show_in_the_next_search(gallery, orl):
    faces = [("Adda", orl[0, 0]), ("Ada L", orl[0, 0]), ("Ada L", orl[1, 1]), ("Bob", orl[1, 0])]
    ids = [gallery.enroll(photo, name, detect=False).face_id for name, photo in faces]
    assert gallery.edit_identity("Adda", name="Ada", metadata={"desk": 1, "team": "x"}).identity == "Ada"
    gallery.edit_identity("Ada L", metadata={"desk": 2, "badge": 7})
    with pytest.raises(ConflictError):
        gallery.edit_identity("Ada L", name="Ada")
    assert [found.identity for found in candidates(gallery, orl[0, 0])] == ["Ada", "Ada L", "Bob"]

    gallery.edit_identity("Ada L", name="Ada", merge=True)
    assert [(found.identity, found.metadata) for found in candidates(gallery, orl[0, 0])] == [
        ("Ada", {"desk": 1, "team": "x", "badge": 7}),
        ("Bob", {}),
    ]
    assert gallery.edit_face(ids[2], identity="Bob", metadata={"a": 1}).metadata == {"a": 1}
    assert [found.identity for found in candidates(gallery, orl[1, 1])] == ["Bob", "Ada"]
    owners = [(face.face_id, face.identity) for face in gallery.faces().faces]
    assert owners == list(zip(ids, ["Ada", "Ada", "Bob", "Bob"], strict=True))
    assert (listed(gallery, q="ad"), gallery.info().faces, gallery.info().identities) == (["Ada"], 4, 2)
    assert not gallery.enroll(orl[0, 0], "Ada", detect=False).created


def test_an_identity_goes_with_its_last_face_unless_it_was_added_or_described(gallery, orl):
    assert [gallery.add_identity("Ada").created for _ in range(2)] == [True, False]
    assert (gallery.identity_info("Ada").face_id, candidates(gallery, orl[0, 0])) == (None, [])
    ada, bob, cy = (
        gallery.enroll(orl[n, 0], name, detect=False) for n, name in enumerate(["Ada", "Bob", "Cy"])
    )
    gallery.edit_identity("Bob", metadata={"desk": 4})
    gallery.delete(ada.face_id)
    gallery.delete(bob.face_id)
    gallery.edit_face(cy.face_id, identity="Di")
    assert people(gallery) == {"Ada": (0, {}), "Bob": (0, {"desk": 4}), "Di": (1, {})}
    gallery.delete(identity="Bob")
    assert (listed(gallery, order="name"), gallery.info().identities) == (["Ada", "Di"], 2)
    with pytest.raises(NotFoundError):
        gallery.edit_identity("Bob", name="Rob")


def test_an_enrollment_says_whom_else_it_resembles(gallery, orl):
    for person in range(4):
        assert gallery.enroll(orl[5 * person, 0], f"person {person}", detect=False).resembles == []
    assert gallery.enroll(orl[5, 0, 2:], "person 1", detect=False).resembles == []
    assert [other.identity for other in gallery.enroll(orl[5, 0, 1:], "new", detect=False).resembles] == [
        "person 1"
    ]


def test_an_export_keeps_identities_their_metadata_and_the_deepest_nesting(gallery, settings, orl, tmp_path):
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    gallery.enroll(orl[0, 0], "Ada", detect=False, metadata=deep)
    gallery.edit_identity("Ada", metadata=deep)
    gallery.add_identity("a/new: starter", metadata={"from": "May"})
    gallery.add_identity("..")
    (path := tmp_path / "export.zip").write_bytes(b"".join(gallery.export_part()))
    direct, staged = (warpcore.Gallery.open(name, settings=settings) for name in ("direct", "staged"))
    direct.enroll_from(path)
    stage(staged, zip_entries(io.BytesIO(path.read_bytes())), detect=True)
    run_jobs(staged)
    assert people(direct) == people(staged) == people(gallery)
    assert direct.faces().faces[0].metadata == staged.faces().faces[0].metadata == deep
    direct.edit_identity("Ada", metadata={"newer": True})
    assert {report.status for report in direct.enroll_from(path)} == {"duplicate"}
    assert direct.identity_info("Ada").metadata == {"newer": True}


CHANGES = {
    "erased": (lambda gallery: gallery.delete(identity="Ada"), {"Bob": 2}),
    "renamed": (lambda gallery: gallery.edit_identity("Ada", name="Eve"), {"Eve": 3, "Bob": 2}),
    "renamed, then merged": (
        lambda g: (g.edit_identity("Ada", name="Eve"), g.edit_identity("Eve", name="Bob", merge=True)),
        {"Bob": 5},
    ),
    "renamed, then erased": (
        lambda g: (g.edit_identity("Ada", name="Eve"), g.delete(identity="Eve")),
        {"Bob": 2},
    ),
}


@pytest.mark.parametrize("moment", ["staging", "enrolling"])
@pytest.mark.parametrize("change", CHANGES)
def test_an_import_does_not_bring_back_an_erased_name(gallery, orl, monkeypatch, moment, change):
    monkeypatch.setattr(staging, "_STAGED_BYTES", 0)
    (event, expected), prepare = CHANGES[change], bulk.prepare
    gallery.enroll(orl[0, 0], "Ada", detect=False)
    gallery.enroll(orl[1, 0], "Bob", detect=False)

    def bob():
        if moment == "staging":
            event(gallery)
        return encode(orl[1, 1])

    def prepared(*arguments):
        files = list(prepare(*arguments))
        if moment == "enrolling":
            event(gallery)
        yield from files

    monkeypatch.setattr(bulk, "prepare", prepared)
    entries = [
        Entry("Ada/1.png", "Ada", lambda: encode(orl[0, 1])),
        Entry("Bob/1.png", "Bob", bob),
        Entry("Ada/2.png", "Ada", lambda: encode(orl[0, 2]), lambda: b'{"identity": "Ada"}'),
        Entry("Ada/notes.txt", "Ada", lambda: b"junk"),
    ]
    job = stage(gallery, entries, detect=False)
    run_jobs(gallery)
    assert {name: faces for name, (faces, _) in people(gallery).items()} == expected
    assert "Ada" not in gallery.jobs.get(job).model_dump_json()


def test_a_finished_search_job_follows_a_merge_and_stores_no_metadata(gallery, orl):
    for person, name in enumerate(["Ada", "Bob"]):
        gallery.enroll(orl[person, 0], name, detect=False)
    gallery.edit_identity("Ada", metadata={"badge": "secret"})
    jobs = gallery.jobs
    (search := Future()).set_result(gallery.identify(orl[0, 0], detect=False))
    job, _ = jobs.create("identify", gallery.serial, "running")
    searches.follow(jobs, job, search, warpcore.Control(), threading.Event())
    gallery.edit_identity("Ada", name="Bob", merge=True, metadata={"desk": 4})
    (result,) = jobs.get(job).result.results
    assert (result.match, [(c.identity, c.metadata) for c in result.candidates]) == (
        "Bob",
        [("Bob", {"desk": 4})],
    )
    with gallery.catalog.database.read() as connection:
        assert "secret" not in str(connection.exec_driver_sql("SELECT result FROM jobs").all())


@pytest.mark.parametrize("as_job", [False, True])
def test_enrolling_again_undoes_no_rename_and_no_move(gallery, orl, tmp_path, as_job):
    def enroll(path):
        if not as_job:
            return gallery.enroll_from(path, detect=False, layout="folders")
        with path.open("rb") as archive:
            job = gallery.start_import(archive, detect=False, layout="folders").id
        run_jobs(gallery)
        return gallery.jobs.get(job).result.files

    files = {"Adda/1.png": orl[0, 0], "Bob/1.png": orl[1, 0], "Bob/2.png": orl[2, 0], "Di/1.png": orl[1, 0]}
    (photos := tmp_path / "photos.zip").write_bytes(zipped({n: encode(face) for n, face in files.items()}))
    first = enroll(photos)
    gallery.edit_identity("Adda", metadata={"desk": 1})
    (export := tmp_path / "export.zip").write_bytes(b"".join(gallery.export_part()))
    gallery.edit_identity("Adda", name="Ada")
    gallery.edit_face(first[2].face_id, identity="Cy")
    for again in (enroll(photos), enroll(export)):
        assert [(report.status, report.face_id) for report in again] == [
            ("duplicate", r.face_id) for r in first
        ]
        assert [bool(report.notice) for report in again] == [True, False, True, False]
    assert people(gallery) == {"Ada": (1, {"desk": 1}), "Bob": (1, {}), "Cy": (1, {}), "Di": (1, {})}
