"""One suite for `Gallery`, `Client` and `AsyncClient`."""

import inspect
import io
import zipfile
from datetime import date, timedelta

import pytest
from PIL import Image

import warpcore
import warpcore_client
from tests import clips
from tests.photos import encode, group, people_zip, portrait
from warpcore import errors
from warpcore.results import Identification, ImportReport, Size
from warpcore.transfer.xmp import Area, Packet


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else encode(content))
    return folder


def test_the_clients_have_the_librarys_methods_with_the_same_arguments():
    def arguments(function):
        return [
            (p.name, p.kind if p.name != "self" else None, callable(p.default) or p.default)
            for p in inspect.signature(function).parameters.values()
            if p.name != "index"
        ]

    # What takes or gives an object of the library's own, or reads a video that no server decodes.
    local = {
        "open",
        "newest",
        "comparer",
        "face",
        "identify_video",
        "identify_files",
        "start_watch",
    }
    for name, method in inspect.getmembers(warpcore.Gallery, callable):
        if not name.startswith("_") and name not in local:
            expected = [a for a in arguments(method) if a[0] != "control"]
            assert arguments(getattr(warpcore_client.AsyncGallery, name)) == expected, name
    for twin, blocking in (("AsyncGallery", "Gallery"), ("AsyncClient", "Client")):
        public = {name for name in dir(getattr(warpcore_client, twin)) if not name.startswith("_")}
        assert public <= set(dir(getattr(warpcore_client, blocking)))


def test_a_photo_in_any_form_is_enrolled_identified_and_verified(gallery, orl, tmp_path):
    face = gallery.enroll(portrait(orl[4, 0]), " Ada ", metadata={"desk": [4, "é"]})
    assert (face.identity, face.created, face.metadata) == ("Ada", True, {"desk": [4, "é"]})
    assert not gallery.enroll(encode(portrait(orl[4, 0])), "Ada").created
    pixels = portrait(orl[4, 1])
    path = write(tmp_path, {"probe.png": pixels}) / "probe.png"
    found = gallery.identify(
        pixels, path, str(path), encode(pixels), Image.fromarray(pixels), b"junk", top_k=1
    )
    assert isinstance(found, Identification)
    assert [(r.image, r.match) for r in found.results] == [(n, "Ada") for n in range(5)]
    assert {(r.candidates[0].score, r.image_size) for r in found.results} == {
        (found.results[0].candidates[0].score, Size(width=238, height=248))
    }
    assert [(one.image, one.code) for one in found.skipped] == [(5, "unreadable_image")]
    assert (gallery.verify(path, "Ada").same, gallery.verify(portrait(orl[9, 1]), "Ada").same) == (
        True,
        False,
    )
    assert gallery.identify(path, algorithm="zow", reverse=True).results[0].candidates[0].energy > 0


def test_people_are_listed_edited_and_erased(gallery, orl):
    ids = [
        gallery.enroll(orl[n, 0], name, detect=False).face_id for n, name in enumerate(("Zoë", "A/b?", "Zoe"))
    ]
    assert gallery.add_identity("Eve", metadata={"a": 1}).created
    first = gallery.identities(order="name", limit=3)
    rest = gallery.identities(order="name", after=first.next).identities
    assert (first.total, first.identities[0].identity, len(rest)) == (4, "A/b?", 1)
    assert [face.face_id for face in gallery.faces(after=gallery.faces(limit=1).next).faces] == ids[1:]
    assert gallery.identity_info("Zoe").face_id == ids[2]
    assert gallery.edit_identity("Zoe", name="Zoë", merge=True).faces == 2
    assert gallery.edit_face(ids[0], identity="Eve", metadata={"b": 2}) == gallery.face_info(ids[0])
    assert gallery.image(ids[0]).startswith(b"\x89PNG")
    assert (gallery.delete(ids[0]), gallery.delete(identity="A/b?"), gallery.delete(identity="Nobody")) == (
        1,
        1,
        0,
    )
    assert gallery.info().faces == 1
    gallery.drop()
    with pytest.raises(errors.NotFoundError):
        gallery.enroll(orl[0, 0], "Ada", detect=False)


def test_errors_have_the_same_class_and_code(gallery, orl):
    gallery.add_identity("Ada"), gallery.add_identity("Bob")
    for call, kind, code in (
        (lambda: gallery.enroll(b"junk", "Ada"), errors.InputError, "unreadable_image"),
        (lambda: gallery.enroll("absent.jpg", "Ada"), errors.InputError, "unreadable_image"),
        (lambda: gallery.enroll(orl[0, 0], "\n"), errors.InputError, "invalid_identity"),
        (lambda: gallery.enroll(orl[0, 0], "Ada", box=(1, 2, 3)), errors.InputError, "invalid_box"),
        (lambda: gallery.enroll(bytes(30_000_001), "Ada"), errors.TooLargeError, "too_large"),
        (lambda: gallery.add_identity("Ada", metadata={"a": object()}), ValueError, "invalid_metadata"),
        (lambda: gallery.identify(orl[0, 0], topk=1), errors.InputError, "invalid_option"),
        (lambda: gallery.identify(), errors.InputError, "invalid_input"),
        (lambda: gallery.identity_info("Ad"), errors.NotFoundError, "unknown_identity"),
        (lambda: gallery.delete(".."), errors.NotFoundError, "unknown_face"),
        (lambda: gallery.delete(""), errors.NotFoundError, "unknown_face"),
        (lambda: gallery.wait("../galleries"), errors.NotFoundError, "unknown_job"),
        (lambda: gallery.edit_identity("Ada", name="Bob"), errors.ConflictError, "identity_exists"),
        (
            lambda: gallery.edit_identity("Ada", name="A", expected_metadata={"a": 1}),
            errors.ConflictError,
            "metadata_changed",
        ),
    ):
        with pytest.raises(kind) as caught:
            call()
        assert (isinstance(caught.value, warpcore.WarpcoreError), caught.value.code) == (True, code)
    with pytest.raises(errors.SeveralFacesError) as several:
        gallery.enroll(group(orl[:2, 0]), "Ada")
    box = several.value.boxes[1]
    assert gallery.enroll(group(orl[:2, 0]), "Ada", box=(box.x, box.y, box.width, box.height)).box.x == round(
        box.x
    )


def test_a_folder_is_enrolled_searched_reviewed_rebuilt_and_exported(gallery, orl, tmp_path):
    files = {f"Ada/{year}/1.png": orl[4, n] for n, year in enumerate(("a", "b"))}
    folder = write(tmp_path / "one", files | {"Ada/notes.txt": b"text", "#recycle/1.png": orl[0, 0]})
    reports = gallery.enroll_from(folder, detect=False)
    assert [(r.file, r.identity, r.status) for r in reports] == [
        ("Ada/notes.txt", "Ada", "failed"),
        *((file, "Ada", "enrolled") for file in files),
    ]
    team = write(tmp_path / "two", {"Team/Bob.png": orl[20, 0], "Team/Robert.png": orl[20, 1]})
    assert [r.identity for r in gallery.enroll_from(team, detect=False, layout="files")] == ["Bob", "Robert"]
    found = list(gallery.identify_from(folder, detect=False, top_k=1))
    assert [(f.file, f.error and f.error.code, [r.match for r in f.results]) for f in found] == [
        ("Ada/notes.txt", "unreadable_image", []),
        *((file, None, ["Ada"]) for file in files),
    ]
    (pair,) = gallery.review().duplicates
    gallery.dismiss_finding(*pair.face_ids)
    assert (set(pair.identities), gallery.review().duplicates) == ({"Bob", "Robert"}, [])
    done = []
    assert (gallery.rebuild(progress=done.append).faces, min(done, default=0) >= 0) == (4, True)
    (part,) = gallery.export()
    (tmp_path / "export.zip").write_bytes(content := b"".join(part))
    assert (len(zipfile.ZipFile(io.BytesIO(content)).namelist()), part.next) == (8, None)
    assert [r.status for r in gallery.enroll_from(tmp_path / "export.zip")] == ["duplicate"] * 4


def test_a_csv_file_and_xmp_regions_name_faces(gallery, orl, tmp_path):
    packet = Packet()
    for place, name in enumerate(("Ann", "Bob")):
        packet.add(Area((114 + 200 * place) / 900, 298 / 600, 64 / 900, 70 / 600), (900, 600)).label(name, "")
    library = write(tmp_path / "library", {"2019/1.png": group(orl[:2, 0]), "2019/1.xmp": bytes(packet)})
    reports = gallery.enroll_from(library)
    assert [(r.file, r.identity, r.status) for r in reports] == [
        ("2019/1.png", n, "enrolled") for n in ("Ann", "Bob")
    ]
    rows = b"path,identity,desk\nc.png,Cy,4\nabsent.png,Di,5\n"
    reports = gallery.enroll_from(
        write(tmp_path, {"list.csv": rows, "c.png": portrait(orl[7, 0])}) / "list.csv"
    )
    assert [(r.file, r.identity, r.status) for r in reports] == [
        ("c.png", "Cy", "enrolled"),
        ("absent.png", "Di", "failed"),
    ]
    assert gallery.face_info(reports[0].face_id).metadata == {"desk": "4"}


def test_a_job_is_started_once_held_and_awaited(gallery, orl):
    archive = people_zip(orl, range(2), [0])
    first, again = (
        gallery.start_import(io.BytesIO(archive), detect=False, hold=True, key=gallery.id) for _ in "12"
    )
    assert (first.id, first.state, first.result.total) == (again.id, "held", 2)
    assert [job.id for job in gallery.jobs.list(gallery.id)] == [first.id]
    gallery.jobs.start(first.id)
    result = gallery.wait(first.id).result
    assert (type(result), result.enrolled, len(result.files)) == (ImportReport, 2, 2)
    gallery.jobs.cancel(job := gallery.start_import(io.BytesIO(archive), hold=True).id)
    with pytest.raises(errors.ConflictError, match="cancelled"):
        gallery.wait(job)


def test_a_video_is_watched_and_its_visit_is_logged(gallery, orl, tmp_path):
    gallery.enroll(portrait(orl[4, 0]), "Ada")
    clip = clips.write(tmp_path / "door.mp4", clips.standing(orl[4, 0], 1))
    decided, ended = gallery.watch(clip, liveness="off")
    assert (decided.id, decided.end, ended.camera, ended.identity) == (ended.id, None, "door.mp4", "Ada")
    (logged,) = gallery.visits(since=ended.start - timedelta(1), identity="Ada").visits
    assert (logged.id, logged.score, gallery.cameras()) == (ended.id, ended.score, ["door.mp4"])
    assert [day.identity for day in gallery.attendance(timezone="Asia/Tokyo").days] == ["Ada"]
    assert (gallery.delete_visits(until=date.today() + timedelta(2)), gallery.unknown_visitors().total) == (
        1,
        0,
    )
    for call, code in (
        (lambda: list(gallery.watch(clip, liveness="strict")), "invalid_option"),
        (lambda: list(gallery.watch(tmp_path / "absent.mp4")), "unreadable_video"),
        (lambda: gallery.dismiss_visitor(".."), "unknown_visitor"),
        (lambda: gallery.enroll_visitor("00000000002a", "Bob"), "unknown_visitor"),
    ):
        with pytest.raises(warpcore.WarpcoreError) as caught:
            call()
        assert caught.value.code == code
