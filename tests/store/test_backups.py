"""The manual's commands for backup and restore, and living beside a backup or a connection pooler."""

import contextlib
import os
import shutil
import sqlite3
import stat
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

import warpcore
from tests import rest, servers
from tests.test_docs import blocks
from warpcore.errors import UnavailableError


def follow_the_manual(verb, database_url, folder):
    """Run a block of docs/data.md. Here PostgreSQL's programs run directly, not in its container."""
    program = {"backup": ("VACUUM INTO", "pg_dump"), "restore": ("warpcore.db-wal", "pg_restore")}[verb]
    (script,) = [block for block in blocks("docs/data.md", "sh") if program[bool(database_url)] in block]
    environment = dict(os.environ)
    if database_url:
        url = sa.make_url(database_url)
        script = script.replace("docker compose exec -T postgres ", f"{servers.Postgres.programs()}/")
        script = script.replace("-d warpcore", f"-d {url.database}")
        environment |= {"PGHOST": url.host, "PGPORT": str(url.port)}
    elif not shutil.which("sqlite3"):
        pytest.skip("needs the sqlite3 program")
    subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True, umask=0o022)


def ranked(api, photo):
    """Who is found by signature and by energy, which read different files of the cache."""
    searches = ({}, {"algorithm": "rigid", "threshold": 0.99})
    return [
        [name for name, _ in rest.ranking(rest.identify(api.client, "staff", photo, **s))] for s in searches
    ]


@pytest.mark.slow
def test_after_a_restore_no_host_trusts_its_cache(settings, data_dir, tmp_path, orl):
    url = settings.database_url and settings.database_url.get_secret_value()
    a = servers.Api(data_dir=data_dir, database_url=url)
    b = servers.Api(data_dir=tmp_path / "b", database_url=url or f"sqlite:///{data_dir}/warpcore.db")
    with a, b:
        a.client.put("/v1/galleries/staff")
        rest.enroll(a.client, "staff", orl[0, 0], "Ada").raise_for_status()
        follow_the_manual("backup", url, tmp_path)
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("backup.*")] == [0o600]
        lost = rest.enroll(a.client, "staff", orl[1, 0], "Lost").json()
        assert ranked(b, orl[1, 0]) == [["Lost", "Ada"]] * 2

        a.kill()
        b.kill()
        follow_the_manual("restore", url, tmp_path)
        a.start()
        alice = rest.enroll(a.client, "staff", orl[20, 0], "Alice").json()
        assert alice["face_id"] == lost["face_id"]
        b.start()
        assert ranked(b, orl[20, 0]) == [["Alice", "Ada"]] * 2
        for options in ({}, {"algorithm": "rigid", "threshold": 0.99}):
            assert (
                rest.identify(b.client, "staff", orl[1, 0], **options).json()["results"][0]["match"] is None
            )
    assert {stat.S_IMODE(path.stat().st_mode) for path in data_dir.glob("warpcore.db")} <= {0o600}


@pytest.mark.slow
@pytest.mark.timeout(55)  # SQLite would wait for the backup for a minute
def test_an_erasure_during_a_backup_holds_up_nobody_and_is_wiped_afterwards(api, orl):
    def on_disk():
        return any(b"Wilhelmina" in path.read_bytes() for path in api.data_dir.glob("warpcore.db*"))

    api.client.put("/v1/galleries/backed-up")
    rest.enroll(api.client, "backed-up", orl[0, 0], "Wilhelmina").raise_for_status()
    with contextlib.closing(sqlite3.connect(api.data_dir / "warpcore.db", isolation_level=None)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM faces").fetchall()  # all that VACUUM INTO holds is this snapshot
        assert api.client.delete("/v1/galleries/backed-up/faces?identity=Wilhelmina").json() == {"deleted": 1}
        assert rest.enroll(api.client, "backed-up", orl[1, 0], "Bob").status_code == 201
        assert (api.data_dir / "warpcore.db-wipe").exists()
    servers.until(lambda: not on_disk(), 20, 0.2)


class PgBouncer(servers.Process):
    """A pooler in transaction mode, with one connection to a database."""

    def __init__(self, database_url, folder):
        url, port = sa.make_url(database_url), servers.free_port()
        self.url = f"postgresql://warpcore@127.0.0.1:{port}/faces"
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\nfaces = host={url.host} port={url.port} dbname={url.database} user=warpcore\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        Path(folder).chmod(0o755)
        super().__init__([self.program(), settings], **({"user": "nobody"} if os.geteuid() == 0 else {}))

    @staticmethod
    def program():
        return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")

    def ready(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True


@pytest.mark.slow
def test_pgbouncer_in_transaction_mode_serves_many_threads(postgres, orl):
    if not PgBouncer.program():
        pytest.skip("needs PgBouncer: `sudo apt-get install pgbouncer`")
    with tempfile.TemporaryDirectory() as folder, PgBouncer(postgres.new_database(), folder) as pooler:
        gallery = warpcore.Gallery.open("staff", settings=warpcore.Settings(database_url=pooler.url))

        def visit(person):
            gallery.enroll(orl[person, 0], "guest " + str(person), detect=False)
            gallery.edit_identity(f"guest {person}", name=str(person))
            return gallery.identify(orl[person, 0], detect=False).results[0].match

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(visit, range(24))) == list(map(str, range(24)))


def test_an_old_sqlite_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(UnavailableError, match=r"needs 3\.35"):
        warpcore.Gallery.open("staff")
