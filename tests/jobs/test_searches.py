import io

import cv2
import pytest

import warpcore
from tests.jobs.helpers import run_jobs
from tests.photos import encode, group, portrait, zipped
from warpcore.errors import InputError
from warpcore.jobs import staging
from warpcore.store import derived
from warpcore_client.sources.entries import Entry


@pytest.fixture
def staff(orl):
    gallery = warpcore.Gallery.open("staff")
    for name, person in (("Ada", 4), ("Bob", 20)):
        gallery.enroll(portrait(orl[person, 0]), name)
    return gallery


@pytest.fixture
def party(orl, tmp_path):
    files = {
        "both.png": encode(group(orl[[4, 20], 0])),
        "bad.jpg": b"x",
        "Ada/1.png": encode(portrait(orl[4, 0])),
    }
    (tmp_path / "party.zip").write_bytes(zipped(files))
    return tmp_path / "party.zip", files


@pytest.mark.parametrize("options", [{}, {"algorithm": "ctsdp", "top_k": 1}])
def test_each_photo_gets_the_results_of_identify(staff, party, options):
    path, files = party
    both, bad, ada = staff.identify_from(path, **options)
    assert (len(both.results), bad.results, bad.error.code) == (2, [], "unreadable_image")
    for found in (both, ada):
        assert found.results == staff.identify(files[found.file], **options).results


def test_a_search_goes_on_through_a_rebuild(staff, party, monkeypatch):
    found = staff.identify_from(party[0])
    next(found)
    monkeypatch.setattr(derived, "FORMAT", derived.FORMAT + 1)
    assert [result.match for file in found for result in file.results] == ["Ada"]


def test_a_job_is_paged_and_forgets_an_erased_person(staff, party, data_dir):
    job = staff.start_search(io.BytesIO(party[0].read_bytes())).id
    run_jobs(staff)
    jobs = staff.jobs
    report = jobs.get(job).result
    assert (report.searched, report.skipped, report.files) == (2, 1, list(staff.identify_from(party[0])))
    assert jobs.get(job, 2, 1).result.files == report.files[2:]
    staff.delete(identity="Ada")
    assert "Ada" not in jobs.get(job).model_dump_json()
    assert b"Ada/1.png" not in b"".join(path.read_bytes() for path in data_dir.glob("warpcore.db*"))
    assert {c.identity for r in jobs.get(job).result.files[0].results for c in r.candidates} == {"Bob"}


def test_a_video_gives_who_appears_from_when_to_when(staff, orl, tmp_path):
    ada, bob = portrait(orl[4, 0]), portrait(orl[20, 0])
    path, empty = tmp_path / "door.avi", ada * 0 + 90
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 2, ada.shape[1::-1])
    for second in (ada, empty, ada, bob, empty, empty, ada):
        for _ in range(2):
            writer.write(second[..., ::-1].copy())
    writer.release()
    seen = [(a.identity, a.start, a.end) for a in staff.identify_video(path, every=1)]
    assert seen == [("Ada", 0, 2), ("Bob", 3, 3), ("Ada", 6, 6)]
    path.write_text("no video")
    with pytest.raises(InputError, match="as a video"):
        staff.identify_video(path)


def searched(gallery, orl, *paths):
    job = gallery.start_search(io.BytesIO(zipped(dict.fromkeys(paths, encode(orl[4, 0])))), detect=False).id
    run_jobs(gallery)
    return lambda: [found.file for found in gallery.jobs.get(job).result.files]


@pytest.mark.parametrize("change", ["erase", "rename"])
def test_no_path_spells_a_name_that_is_gone_and_no_line_is_lost(orl, data_dir, change):
    gallery = warpcore.Gallery.open("staff")
    gallery.enroll(orl[4, 0], "Zoë Quill", detect=False)
    spelling = ["monday/Zoë Quill.jpg", "a/zoe_quill/1.png", "b/with ZoeQuill2.png", "Zoë Quill/2.png"]
    files = searched(gallery, orl, *spelling, "monday/Zoe Quiller.jpg")
    gallery.delete(identity="Zoë Quill") if change == "erase" else gallery.edit_identity(
        "Zoë Quill", name="Eve"
    )
    assert files() == ["0", "1", "2", "3", "monday/Zoe Quiller.jpg"]
    stored = b"".join(path.read_bytes() for path in data_dir.glob("warpcore.db*"))
    assert [path for path in spelling if path.encode() in stored] == []


def test_erasing_a_number_spares_the_files_that_a_client_has_numbered(orl):
    gallery = warpcore.Gallery.open("staff")
    gallery.enroll(orl[4, 0], "55", detect=False)
    files = searched(gallery, orl, "54", "55", "img_055.jpg", "55.jpg")
    gallery.delete(identity="55")
    assert files() == ["54", "55", "img_055.jpg", "3"]


def test_a_name_that_is_erased_while_a_search_is_received_leaves_its_paths(orl):
    gallery = warpcore.Gallery.open("staff")
    gallery.enroll(orl[4, 0], "Ada", detect=False)

    def read():
        gallery.delete(identity="Ada")
        return encode(orl[4, 1])

    entries = [Entry(path, "", read) for path in ("monday/Ada.png", "Ada/1.png", "monday/Bob.png")]
    job = staging.stage(gallery.jobs, "search", gallery.serial, entries, None, detect=False, options={})
    run_jobs(gallery)
    assert [found.file for found in gallery.jobs.get(job).result.files] == ["0", "1", "monday/Bob.png"]
