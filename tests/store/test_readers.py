"""A reader gets a whole answer, whatever is committed between its steps."""

import io
import os
import resource
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest

import warpcore
from warpcore.caches import cache
from warpcore.search.shards import Scanner
from warpcore.search.stored import Search
from warpcore.store import reading, rows, schema, sqlite, writing
from warpcore.store.transaction import Change


@pytest.fixture
def staff(gallery, orl, monkeypatch):
    monkeypatch.setattr(sqlite, "_WIPE_SECONDS", 0)  # a paused reader would make each wipe wait
    for person, name in enumerate(["Ada", "Bob", "Cy"]):
        gallery.enroll(orl[person, 0], name, detect=False)
    return gallery


def switch_recipe(gallery):
    """The last transaction of a rebuild, which leaves nothing under the old recipe."""
    with gallery.catalog.database.write() as connection:
        rows.change(connection, gallery.serial, recipe="other", layout="other")
        connection.execute(schema.derived.update().values(recipe="other"))


def ranked(gallery, photo):
    return [found.identity for found in gallery.identify(photo, detect=False).results[0].candidates]


def test_an_export_during_a_rebuild_is_whole(staff, meanwhile):
    meanwhile(reading, "by_serial", lambda: switch_recipe(staff))
    assert len(zipfile.ZipFile(io.BytesIO(b"".join(staff.export_part()))).namelist()) == 6


def test_an_export_during_a_rename_has_each_person_under_one_name(staff, orl, monkeypatch):
    staff.enroll(orl[0, 1], "Ada", detect=False)
    monkeypatch.setattr("warpcore.transfer.archive._BATCH", 1)
    first = next(chunks := iter(staff.export_part()))
    staff.edit_identity("Ada", name="Eve")
    files = zipfile.ZipFile(io.BytesIO(first + b"".join(chunks))).namelist()
    assert [name.partition("/")[0] for name in files[::2]] == ["Ada", "Bob", "Cy", "Ada"]


def test_a_verify_during_a_rebuild_knows_the_person(staff, orl, meanwhile):
    meanwhile(reading, "identity_serial", lambda: switch_recipe(staff))
    assert staff.verify(orl[0, 0], "Ada", detect=False).same


@pytest.mark.parametrize("step", [(cache.Cache, "columns"), (Scanner, "run"), (Search, "_unchanged")])
def test_a_search_during_a_rebuild_starts_again_and_leaves_no_old_cache(
    staff, orl, meanwhile, step, data_dir
):
    before = ranked(staff, orl[0, 1])
    meanwhile(*step, lambda: (switch_recipe(staff), staff.rebuild()))
    assert ranked(staff, orl[0, 1]) == before
    assert [path.name for path in data_dir.glob("cache/*")] == [staff.newest().layout]


def test_a_search_during_a_merge_ranks_the_person_once(staff, orl, meanwhile):
    meanwhile(Search, "_unchanged", lambda: staff.edit_identity("Bob", name="Ada", merge=True))
    assert ranked(staff, orl[0, 1]) == ["Ada", "Cy"]


def test_a_cache_is_not_removed_while_it_is_written(staff, meanwhile, data_dir):
    row = staff.newest()
    with ThreadPoolExecutor(1) as pool:
        meanwhile(reading, "after", lambda: wait([pool.submit(staff.drop)], 0.3))
        assert len(staff.catalog.caches.of(row).columns(row).serial) == 3
    assert not list(data_dir.glob("cache/*"))


def test_cache_files_are_opened_as_binary(orl, monkeypatch):
    flags, real_open, binary = {}, os.open, 1 << 30

    def spy(path, given, *args, **kwargs):
        flags[str(path).rpartition(os.sep)[2]] = given
        return real_open(path, given & ~binary, *args, **kwargs)

    gallery = warpcore.Gallery.open("staff")
    gallery.enroll(orl[0, 0], "Ada", detect=False)
    monkeypatch.setattr(os, "O_BINARY", binary, raising=False)
    monkeypatch.setattr(os, "open", spy)
    gallery.identify(orl[0, 1], detect=False)
    assert all(flags[name] & binary for name in cache.Columns._fields)


@pytest.mark.slow
def test_two_thousand_galleries_are_searched_under_the_usual_limit_of_open_files(orl, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    face, catalog = warpcore.load_face(orl[0, 0], detect=False), warpcore.Gallery.open("first").catalog
    new = writing.prepare(face, "Ada", None, recipe := catalog.newest_recipe())
    with catalog.database.write() as connection:
        for number in range(2000):
            rows.insert(connection, str(number), recipe)
            row = rows.change(connection, rows.find(connection, str(number)).serial)
            writing.add(Change(connection, row), recipe, new)
    limits, before = resource.getrlimit(resource.RLIMIT_NOFILE), psutil.Process().num_fds()
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        stranger = new._replace(identity="Bob")
        for number in range(2000):  # this search needs no new signature
            gallery = warpcore.Gallery(catalog, row := catalog.find(str(number)))
            assert gallery._resemblances(row, stranger)[0].identity == "Ada"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert psutil.Process().num_fds() < before + 200
