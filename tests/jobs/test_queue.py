"""Jobs that are cancelled, or handed back, halfway."""

import io
import threading

import pytest
import sqlalchemy as sa

import warpcore
from tests.photos import encode, zipped
from warpcore.errors import ConflictError
from warpcore.jobs import queue, spreading, staging
from warpcore.store.schema import job_files


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def galleries(request):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    return warpcore.Galleries.open(warpcore.Settings(database_url=url))


@pytest.fixture
def halfway(galleries, orl, monkeypatch):
    """Run a grouping job that stops after its first batch, and return its id."""
    archive = zipped({f"{p}-{k}.png": encode(orl[p, 0, k:]) for p in range(3) for k in range(2)})
    job, claim = galleries.start_grouping(io.BytesIO(archive), False, None).id, staging.claim

    def claim_first(connection, job, positions):
        if positions[0]:
            raise ConflictError("cancelled", "The process is stopping.")
        return claim(connection, job, positions)

    with monkeypatch.context() as patch:
        patch.setattr(spreading, "BATCH", 3)
        patch.setattr(staging, "claim", claim_first)
        queue.run_next(galleries.jobs, threading.Event())
    return job


def file_rows(galleries):
    with galleries.catalog.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(job_files))


def test_a_job_that_was_handed_back_goes_on_where_it_stopped(galleries, halfway):
    job = galleries.jobs.get(halfway)
    assert (job.state, job.progress.done, job.result, file_rows(galleries)) == ("queued", 3, None, 6)
    assert queue.run_next(galleries.jobs, threading.Event())
    files = [[face.file[:3] for face in group.faces] for group in galleries.jobs.get(halfway).result.groups]
    assert (files, file_rows(galleries)) == ([["0-0", "0-1"], ["1-0", "1-1"], ["2-0", "2-1"]], 0)


def test_cancelling_erases_the_uploads_and_the_signatures(galleries, halfway):
    assert galleries.jobs.cancel(halfway).state == "cancelled"
    assert (file_rows(galleries), queue.run_next(galleries.jobs, threading.Event())) == (0, False)


def test_an_empty_gallery_has_no_findings(galleries):
    galleries.create("empty")
    job = galleries.gallery("empty").start_review().id
    queue.run_next(galleries.jobs, threading.Event())
    assert galleries.jobs.get(job).result.model_dump() == {"duplicates": [], "mislabelled": []}
