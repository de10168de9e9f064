"""Jobs that are cancelled, or handed back, halfway."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import warpcore
from tests.photos import encode, zipped
from warpcore.errors import ConflictError, InputError, NotFoundError, UnavailableError
from warpcore.jobs import queue, spreading, staging
from warpcore.jobs.kinds import KINDS
from warpcore.jobs.records import Kind
from warpcore.store import derived, rows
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


def test_a_new_kind_of_job_takes_one_row(galleries, monkeypatch):
    def run(jobs, executor, job):
        executor.control.report(3, 3)
        return {"detector": "counted"}

    def read(connection, job, page):
        return job.result and rows.info(rows.find(connection, job.gallery)).model_copy(update=job.result)

    monkeypatch.setitem(KINDS, "toy", Kind("read", run, read))
    galleries.create("staff")
    job, _ = galleries.jobs.create("toy", galleries.gallery("staff").serial)
    assert [(one.kind, one.state) for one in galleries.jobs.list()] == [("toy", "queued")]
    galleries.run_jobs()
    done = galleries.jobs.get(job)
    assert (done.state, done.progress.done, done.result.detector) == ("done", 3, "counted")
    assert galleries._replace(by=galleries.by._replace(scopes=["enroll"])).jobs.list() == []


def test_an_upgrade_is_a_job_with_progress_that_a_search_waits_for(galleries, orl, monkeypatch):
    galleries.create("staff")
    for person in range(3):
        galleries.gallery("staff").enroll(orl[person, 0], str(person), detect=False)
    monkeypatch.setattr(derived, "FORMAT", derived.FORMAT + 1)
    galleries.upgrade("staff")
    assert galleries.gallery("staff").identify(orl[1, 0], detect=False).results[0].match == "1"
    (job,) = galleries.jobs.list()
    assert (job.kind, job.state, job.progress.done, job.progress.total) == ("rebuild", "done", 3, 3)


def hold(galleries, name, orl, key=None, file="Ada/1.png"):
    galleries.create(name)
    archive = io.BytesIO(zipped({file: encode(orl[0, 0])}))
    return galleries.gallery(name).start_import(archive, detect=False, hold=True, key=key).id


def test_the_same_idempotency_key_gives_the_same_job_also_when_sent_at_once(galleries, orl):
    galleries.create("staff")
    with ThreadPoolExecutor(4) as pool:
        (job,) = set(pool.map(lambda _: hold(galleries, "staff", orl, "once"), range(4)))
    assert (hold(galleries, "staff", orl, "once"), file_rows(galleries)) == (job, 1)
    with pytest.raises(InputError, match="another request"):
        hold(galleries, "staff", orl, "once", "Bob/1.png")
    assert hold(galleries._replace(by=galleries.by._replace(key_id="other")), "staff", orl, "once") != job


def test_held_imports_fill_only_their_own_gallery_and_end_with_their_key(orl):
    galleries = warpcore.Galleries.open(warpcore.Settings(max_imports=1))
    made = galleries.keys.create("desk", ["enroll"])
    held = hold(galleries._replace(by=galleries.keys.look_up(made.key).grant), "full", orl)
    with pytest.raises(UnavailableError, match="Too many"):
        hold(galleries, "full", orl)
    hold(galleries, "other", orl)
    galleries.keys.revoke(made.id)
    hold(galleries, "full", orl)
    galleries.tidy()
    with pytest.raises(NotFoundError):
        galleries.jobs.start(held)
    assert file_rows(galleries) == 2
