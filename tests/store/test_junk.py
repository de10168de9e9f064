"""An archive of junk costs the database little, and nothing for good."""

import io

import pytest
import sqlalchemy as sa

import warpcore
from tests.jobs.helpers import stage
from tests.photos import zipped
from warpcore_client.sources.entries import zip_entries


def junk(gallery, count, data):
    archive = zipped({f"p{n}/{n}.jpg": data for n in range(count)}, 0)
    return stage(gallery, zip_entries(io.BytesIO(archive)), detect=True)


def megabytes(data_dir):
    return sum(path.stat().st_size for path in data_dir.glob("warpcore.db*")) / 1e6


@pytest.mark.parametrize("count", [5000, pytest.param(200_000, marks=pytest.mark.slow)])
def test_tiny_files_that_are_no_images_are_counted_and_not_stored(data_dir, count):
    gallery = warpcore.Gallery.open("staff")
    job = junk(gallery, count, b"x")
    assert megabytes(data_dir) < 12
    report = gallery.jobs.get(job, limit=10_000).result
    assert (report.failed, len(report.files), report.files[0].error.code) == (count, 1000, "unreadable_image")


def test_a_cancelled_import_is_deleted_in_short_turns_and_gives_its_room_back(data_dir):
    gallery, deleted = warpcore.Gallery.open("staff"), []
    job = junk(gallery, 1000, bytes(30_000))
    assert megabytes(data_dir) > 30

    @sa.event.listens_for(gallery.catalog.database.engine, "after_cursor_execute")
    def count(_connection, cursor, statement, *_):
        deleted.append(cursor.rowcount if statement.startswith("DELETE") else 0)

    gallery.jobs.cancel(job)
    assert (sum(deleted), max(deleted), megabytes(data_dir) < 10) == (1000, 200, True)
