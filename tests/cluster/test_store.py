"""The store behaves alike on SQLite and PostgreSQL."""

import io
import shutil
import sqlite3

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import warpcore
from tests.jobs.helpers import run_jobs, stage
from tests.servers import free_port
from warpcore.errors import NotFoundError, UnavailableError
from warpcore.store import schema
from warpcore.store.database import Database
from warpcore_client.sources.entries import Entry, zip_entries

pytestmark = pytest.mark.slow


@pytest.fixture
def settings(database_url):
    return warpcore.Settings(database_url=database_url)


@pytest.fixture
def gallery(settings):
    gallery = warpcore.Gallery.open("staff", settings=settings)
    yield gallery
    gallery.catalog.database.engine.dispose()


def test_hosts_that_start_together_migrate_once_to_the_declared_schema(database_url, tmp_path, background):
    folders = [tmp_path / str(n if database_url else 0) for n in range(4)]
    settings = [warpcore.Settings(data_dir=folder, database_url=database_url) for folder in folders]
    databases = list(background.map(Database, settings))
    assert len({database.id for database in databases}) == 1
    with databases[0].read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_database_from_a_newer_version_is_refused(settings):
    with Database(settings).write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnavailableError, match="newer"):
        Database(settings)


def test_an_unreachable_database_is_named_without_its_password():
    with pytest.raises(UnavailableError, match="database is unavailable") as refusal:
        Database(warpcore.Settings(database_url=f"postgresql://ada:secret@127.0.0.1:{free_port()}/faces"))
    assert "secret" not in refusal.value.message


def test_a_failed_transaction_changes_nothing(gallery):
    with pytest.raises(ZeroDivisionError), gallery.catalog.database.write() as connection:
        connection.execute(sa.delete(schema.galleries))
        raise ZeroDivisionError
    assert gallery.info().id == "staff"


def test_dropped_connections_are_replaced(postgres, orl):
    url = postgres.new_database()
    gallery = warpcore.Gallery.open("staff", settings=warpcore.Settings(database_url=url))
    with Database(warpcore.Settings(database_url=url)).read() as connection:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        assert connection.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 60000) {others}").scalar()
    assert gallery.enroll(orl[0, 0], "Ada", detect=False).created


def test_the_same_face_sent_at_once_is_stored_once(gallery, orl, background):
    replies = list(background.map(lambda _: gallery.enroll(orl[0, 0], "Ada", detect=False), range(8)))
    assert sum(reply.created for reply in replies) == len({reply.face_id for reply in replies}) == 1
    assert (gallery.info().faces, gallery.info().identities) == (1, 1)


def test_faces_survive_an_export_an_import_and_a_rebuild(gallery, settings, orl):
    metadata = {"nul": "\0", "nested": [1.5, None, {"ü": "😀"}]}
    for person, name in enumerate(["Zoë 😀", "O'Brien; --", "100%_"]):
        for photo in range(2):
            gallery.enroll(orl[person, photo], name, metadata=metadata, detect=False)
    copy = warpcore.Gallery.open("copy", settings=settings)
    job = stage(copy, zip_entries(io.BytesIO(b"".join(gallery.export_part()))), detect=True)
    run_jobs(copy)
    assert copy.jobs.get(job).result.enrolled == 6
    copy.rebuild()

    def content(one):
        ranking = one.identify(orl[1, 5], detect=False).results[0].candidates
        faces = sorted((face.identity, str(face.box), str(face.metadata)) for face in one.faces().faces)
        return faces, [(candidate.identity, candidate.score) for candidate in ranking]

    assert content(copy) == content(gallery)
    assert copy.faces(limit=1).faces[0].metadata == metadata


def test_erasing_leaves_no_row_behind(gallery, orl):
    ids = [gallery.enroll(orl[p, k], f"person {p}", detect=False).face_id for p in range(3) for k in range(2)]
    stage(gallery, [Entry("a.png", "person 2", bytes, None)], detect=False)
    assert (gallery.delete(ids[0]), gallery.delete(identity="person 1")) == (1, 2)
    assert [(row.identity, row.faces) for row in gallery.identities().identities] == [
        ("person 0", 1),
        ("person 2", 2),
    ]
    gallery.drop()
    with gallery.catalog.database.read() as connection:
        tables = schema.metadata.sorted_tables
        assert [table.name for table in tables if connection.execute(sa.select(table)).first()] == [
            "events",
            "installation",
        ]


def test_a_cancelled_import_enrolls_nothing_more_and_then_expires(gallery, database_url):
    job, jobs = (
        stage(gallery, [Entry("a.png", "Ada", bytes, None)], detect=False),
        gallery.jobs,
    )
    hasty = warpcore.Galleries.open(warpcore.Settings(database_url=database_url, job_seconds=1e-6)).jobs
    hasty.expire()
    assert jobs.get(job).state == "queued"
    assert jobs.cancel(job).state == "cancelled"
    run_jobs(gallery)
    assert jobs.get(job).state == "cancelled"
    hasty.expire()
    with pytest.raises(NotFoundError):
        jobs.get(job)


def test_a_cache_that_is_ahead_of_a_restored_backup_is_dropped(data_dir, tmp_path, orl):
    gallery = warpcore.Gallery.open("staff")
    ada = gallery.enroll(orl[0, 0], "Ada", detect=False)
    sqlite3.connect(data_dir / "warpcore.db").execute("VACUUM INTO ?", [str(tmp_path / "backup.db")]).close()
    gallery.enroll(orl[1, 0], "Bob", detect=False)
    gallery.identify(orl[0, 1], detect=False)
    gallery.delete(ada.face_id)

    shutil.copytree(data_dir / "cache", tmp_path / "restored" / "cache")
    shutil.copy(tmp_path / "backup.db", tmp_path / "restored" / "warpcore.db")
    restored = warpcore.Gallery.open("staff", settings=warpcore.Settings(data_dir=tmp_path / "restored"))
    assert [c.identity for c in restored.identify(orl[0, 1], detect=False).results[0].candidates] == ["Ada"]
