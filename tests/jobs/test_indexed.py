"""The index file, and grouping without the people of a gallery."""

import os
import sqlite3

import numpy as np
import pytest

import warpcore
from tests import servers
from tests.photos import encode
from warpcore.jobs import indexed
from warpcore.jobs.photo_tasks import ProbeWork
from warpcore.search.stored import Search
from warpcore.transfer import index as index_file
from warpcore_client import AccessError, Client


@pytest.fixture
def folder(orl, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for person in (20, 23, 26):
        for n in range(1, 4):
            (folder / f"{person}-{n}.png").write_bytes(encode(orl[person, n]))
    (folder / "junk.png").write_bytes(b"junk")
    return folder


@pytest.fixture
def gallery(orl, models_dir, monkeypatch):
    monkeypatch.setenv("WARPCORE_MODEL_DIR", str(models_dir))
    gallery = warpcore.Gallery.open("people")
    for person, name in ((20, "Adelheid"), (5, "Bob")):
        gallery.enroll(orl[person, 0], name, detect=False)
    return gallery


@pytest.fixture
def counted(monkeypatch):
    """Give a function that counts the photos described, read and ranked since it was last called."""

    def count(owner, name, place, amount):
        def counting(*arguments):
            calls[place].append(amount(*arguments))
            return original(*arguments)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, counting)

    def take():
        taken, calls[:] = tuple(map(sum, calls)), ([], [], [])
        return taken

    calls = [[], [], []]
    monkeypatch.setattr(index_file, "_SETTLED_SECONDS", -1)
    count(ProbeWork, "run", 0, lambda _, __, shard: len(shard))
    count(Search, "rank", 2, lambda *_: 1)
    look_up = index_file.Index.look_up

    def reading(self, entry, recipe):
        known, data = look_up(self, entry, recipe)
        calls[1].append(data is not None)
        return known, data

    monkeypatch.setattr(index_file.Index, "look_up", reading)
    return take


def test_only_what_has_changed_is_done_again_and_the_results_are_the_same(gallery, folder, orl, counted):
    def work(**options):
        expected = list(gallery.identify_from(folder, detect=False, **options))
        counted()
        assert list(gallery.identify_from(folder, detect=False, index=path, **options)) == expected
        return counted()

    path = folder.parent / "index"
    assert (work(), work(), path.stat().st_mode & 0o777) == ((10, 10, 9), (0, 0, 0), 0o600)
    assert (work(top_k=5, algorithm="cascade"), work(top_k=1)) == ((0, 0, 0), (0, 0, 9))
    gallery.edit_identity("Adelheid", metadata={"born": 1950})
    gallery.enroll(orl[23, 0], "Cy", detect=False)
    assert work() == (0, 0, 9)
    (folder / "20-1.png").rename(folder / "moved.png")
    times = (changed := folder / "23-1.png").stat()
    changed.write_bytes(encode(orl[30, 0]))
    os.utime(changed, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert work() == (1, 2, 1)
    gallery.delete(identity="Adelheid")
    assert (work(), work(algorithm="zow"), work()) == ((0, 0, 9), (10, 0, 9), (0, 0, 0))
    assert not [word for word in (b"Adelheid", b"1950", b"20-1.png") if word in path.read_bytes()]


def test_a_removed_photos_signature_is_erased_and_other_folders_stay(gallery, folder, counted):
    def signatures():
        with sqlite3.connect(path) as connection:
            return {faces for (faces,) in connection.execute("SELECT faces FROM photos")}

    (other := folder.with_name("photos2")).mkdir()
    (folder / "26-1.png").rename(other / "1.png")
    path = folder / "index.db"  # among the photos, where it is not taken for one
    for source in (other, folder):
        list(gallery.identify_from(source, detect=False, index=path))
    before = signatures()
    (folder / "20-1.png").unlink()
    assert len(list(gallery.identify_from(folder, detect=False, index=path))) == 8
    (gone,) = before - signatures()
    assert gone.encode() not in path.read_bytes()


def test_an_interrupted_search_keeps_its_work_and_a_rebuild_meanwhile_is_followed(
    gallery, folder, counted, monkeypatch
):
    monkeypatch.setattr(indexed, "_NAMED_AT_ONCE", 3)
    path = folder.parent / "index"
    next(searching := gallery.identify_from(folder, detect=False, index=path))
    searching.close()
    searching = gallery.identify_from(folder, detect=False, index=path)
    counted()
    assert len([next(searching) for _ in range(3)]) == 3
    assert counted()[1] == 0
    gallery.rebuild(recogniser="codebook")
    assert list(searching) == list(gallery.identify_from(folder, detect=False))[3:]


@pytest.mark.parametrize("content", [b"my diary", None])
def test_a_file_that_is_no_index_is_left_alone(gallery, folder, tmp_path, content):
    if not content:
        sqlite3.connect(tmp_path / "other").execute("CREATE TABLE notes (text)").connection.close()
    (path := tmp_path / "index").write_bytes(content := content or (tmp_path / "other").read_bytes())
    with pytest.raises(warpcore.WarpcoreError, match="The index"):
        list(gallery.identify_from(folder, index=path))
    assert path.read_bytes() == content


def test_a_grouping_covers_old_and_new_photos_and_shares_the_searchs_index(gallery, folder, orl, counted):
    list(gallery.identify_from(folder, detect=False, index=(path := folder.parent / "index")))
    (folder / "new.png").write_bytes(encode(orl[20, 4]))
    counted()
    found = warpcore.group(folder, detect=False, index=path)
    assert (counted()[0], found) == (1, warpcore.group(folder, detect=False))
    assert {"new.png", "20-1.png"} <= {face.file for face in found.groups[0].faces}


@pytest.mark.parametrize("remote", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_grouping_leaves_out_the_people_of_a_gallery(gallery, folder, remote):
    everyone = warpcore.group(folder, detect=False)
    found = warpcore.group(folder, detect=False, without="people")
    assert found.groups == [group for group in everyone.groups if group.faces[0].file[:2] != "20"]
    assert (found.known, found.faces, found.total, everyone.total) == (3, 9, 2, 3)
    if remote:
        with servers.Api(api_key="admin") as api:
            client = Client(api.url, "admin")
            assert client.group(folder, detect=False, without="people") == found
            stranger = Client(api.url, client.keys.create("other", ["identify"], galleries=["other"]).key)
            with pytest.raises(AccessError):
                stranger.group(folder, without="people")


@pytest.mark.slow
def test_a_photo_of_300_faces_is_searched_alone_as_in_a_folder(models_dir, orl, tmp_path):
    crowd = np.block(
        [[np.pad(orl[n % 40, n // 40], 8) for n in range(at, at + 20)] for at in range(0, 300, 20)]
    )
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/crowd.png").write_bytes(encode(crowd))
    gallery = warpcore.Gallery.open("people", settings=warpcore.Settings(model_dir=models_dir))
    gallery.enroll(orl[3, 9], "Ada")
    alone = gallery.identify(tmp_path / "photos/crowd.png").results
    (inside,) = gallery.identify_from(tmp_path / "photos")
    assert len(alone) > 290
    assert [(r.box, r.match) for r in alone] == [(r.box, r.match) for r in inside.results]


def test_past_the_limit_of_faces_a_photo_is_refused_alone_as_in_a_folder(gallery, folder, monkeypatch):
    monkeypatch.setattr("warpcore.limits.REQUEST_FACES", 0)
    with pytest.raises(warpcore.WarpcoreError, match="number of faces"):
        gallery.identify(folder / "20-1.png", detect=False)
    assert next(gallery.identify_from(folder, detect=False)).error.code == "too_large"
