import os
import shutil

import numpy as np
import pytest

import warpcore
from warpcore.caches import coarse_grids, columns, read_ahead

SOBEL = {"detect": False, "algorithm": "ctsdp", "search": "fast", "grid": 16, "features": "sobel"}


@pytest.fixture
def staff(orl):
    gallery = warpcore.Gallery.open("staff")
    for person in range(5):
        gallery.enroll(orl[person, 0], str(person), detect=False)
    return gallery


def cached(gallery):
    row = gallery.newest()
    return gallery.catalog.caches.of(row).columns(row)


@pytest.mark.parametrize("batch", [1, 2, 5])
def test_a_copy_is_the_same_in_any_batches(staff, monkeypatch, data_dir, batch):
    whole = [column.copy() for column in cached(staff)]
    shutil.rmtree(data_dir / "cache")
    monkeypatch.setattr(read_ahead, "_BATCH", batch)
    assert all(map(np.array_equal, cached(staff), whole))


def test_a_map_outlasts_an_enrollment(staff, orl, monkeypatch):
    monkeypatch.setattr(columns, "_SPARE_BITS", 1)
    before = cached(staff)
    staff.enroll(orl[5, 0], "5", detect=False)
    after = cached(staff)
    assert (len(before.serial), len(after.serial)) == (5, 6)
    assert np.shares_memory(before.sketch, after.sketch)
    for person in range(6, 10):
        staff.enroll(orl[person, 0], str(person), detect=False)
        assert staff.identify(orl[person, 0], detect=False).results[0].match == str(person)


def test_what_a_crash_left_in_the_spare_rows_is_wiped(staff, monkeypatch, data_dir):
    monkeypatch.setattr(columns, "_SPARE_BITS", 1)
    end = cached(staff).signature.nbytes
    with (path := next(data_dir.glob("cache/*/signature"))).open("r+b") as file:
        file.seek(end)
        file.write(b"\7" * end)
    staff.delete(identity="0")
    assert not any(b"\7" * 64 in file.read_bytes() for file in path.parent.glob("*"))


def test_each_face_is_described_once_for_all_searches_on_a_descriptor(staff, orl, monkeypatch):
    fetched, fetch = [], coarse_grids.fetch
    monkeypatch.setattr(coarse_grids, "fetch", lambda *given: fetched.append(len(given[2])) or fetch(*given))
    staff.identify(orl[0, 1], detect=False)
    assert fetched == []
    first = staff.identify(orl[0, 1], **SOBEL).results
    assert staff.identify(orl[0, 1], **SOBEL).results == first
    staff.enroll(orl[5, 0], "5", detect=False)
    staff.delete(identity="1")
    assert staff.identify(orl[5, 0], **SOBEL).results[0].candidates[0].identity == "5"
    assert fetched == [5, 1]


def test_a_face_that_is_erased_while_it_is_described_is_not_kept(staff, orl, monkeypatch, data_dir):
    fetched, fetch = [], coarse_grids.fetch

    def overtaken(*given):
        grids = fetch(*given)
        fetched.extend(grid.tobytes() for grid in grids)
        staff.delete(identity="2")
        return grids

    monkeypatch.setattr(coarse_grids, "fetch", overtaken)
    staff.identify(orl[0, 1], **SOBEL)
    kept = next(data_dir.glob("cache/*/*.coarse")).read_bytes()
    assert [grid in kept for grid in fetched] == [True, True, False, True, True]


@pytest.mark.parametrize("column", columns.Columns._fields)
@pytest.mark.parametrize("cause", ["another program", "a power failure"])
def test_a_zeroed_column_is_copied_again(staff, orl, data_dir, column, cause):
    whole, path = [part.copy() for part in cached(staff)], next(data_dir.glob(f"cache/*/{column}"))
    before = path.stat()
    with path.open("r+b") as file:
        file.write(bytes(before.st_size // 5))
    os.utime(path, ns=(0, before.st_mtime_ns + (cause == "another program") * 10**9))
    if cause == "a power failure":  # the next process opens it
        staff = warpcore.Gallery.open("staff", settings=warpcore.Settings(job_seconds=1))
    assert staff.identify(orl[0, 0], detect=False).results[0].match == "0"
    assert all(map(np.array_equal, cached(staff), whole))
