"""What only a client does: retrying, paging, and being light."""

import asyncio
import contextlib
import http.server
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest

import warpcore_client
from tests import servers
from tests.photos import encode, portrait
from warpcore.warping.options import Options
from warpcore_cli.common import FLAGS
from warpcore_client import AsyncClient, Client, base, limits, uploads
from warpcore_client.connection import BlockingConnection

BUSY = {"title": "Service Unavailable", "status": 503, "code": "overloaded", "detail": "Too many requests."}


@contextlib.contextmanager
def faulty(api, faults):
    """Serve a proxy of the API that spoils a request for each fault. Give its URL and the requests it got."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle_request(self):
            body, fault = (
                self.rfile.read(int(self.headers.get("content-length", 0))),
                faults and faults.pop(0),
            )
            seen.append((self.command, self.headers.get("idempotency-key")))
            if isinstance(fault, httpx.Response):
                reply = fault
            else:
                headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
                reply = api.client.request(self.command, self.path, content=body, headers=headers)
            if fault != "lose the reply":
                self.send_response(reply.status_code)
                for header in reply.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.content)

        do_GET = do_POST = do_PUT = do_DELETE = handle_request  # noqa: N815

        def log_message(self, *_):
            pass

    seen = []
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    async def sleep(_, seconds):
        taken.append(seconds)

    taken = []
    monkeypatch.setattr(BlockingConnection, "sleep", sleep)
    return taken


def test_a_busy_server_is_asked_again_after_the_time_that_it_names(api, pauses):
    busy = httpx.Response(503, json=BUSY, headers={"retry-after": "7"})
    with faulty(api, [busy, httpx.Response(502, text="<html>")]) as (url, seen):
        Client(url).list()
    assert (len(seen), pauses) == (3, [7, 0.2])
    with faulty(api, [busy] * 2) as (url, _), pytest.raises(warpcore_client.UnavailableError) as caught:
        Client(url, retries=1).list()
    assert (caught.value.code, caught.value.status, caught.value.retry_after) == ("overloaded", 503, 7)


def test_a_lost_reply_starts_no_second_job_and_repeats_no_erasure(api, name, orl, tmp_path):
    (direct := Client(api.url).gallery(name)).enroll(orl[0, 0], "Ada", detect=False)
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/Bob.png").write_bytes(encode(orl[9, 0]))

    async def enroll(url):
        async with AsyncClient(url) as client:
            return await client.gallery(name).enroll_from(tmp_path / "photos", detect=False)

    with faulty(api, ["lose the reply"]) as (url, seen):
        assert [report.status for report in asyncio.run(enroll(url))] == ["enrolled"]
    assert (seen[0] == seen[1], bool(seen[0][1]), len(direct.jobs.list(name))) == (True, True, 1)
    with faulty(api, ["lose the reply"]) as (url, seen), pytest.raises(warpcore_client.UnavailableError):
        Client(url).gallery(name).delete(identity="Ada")
    assert len(seen) == 1


def test_a_server_that_is_absent_or_is_no_warpcore_is_named_without_a_password(api, pauses):
    with pytest.raises(warpcore_client.UnavailableError, match=r"answers at http://127\.0\.0\.1:\d+:"):
        Client(f"http://user:secret@127.0.0.1:{servers.free_port()}").list()
    with (
        faulty(api, [httpx.Response(200, text="hello")]) as (url, _),
        pytest.raises(Exception, match="No warpcore"),
    ):
        Client(url).list()


def test_only_adding_creates_a_gallery(api, name, orl):
    client = Client(api.url)
    for call in (client.gallery(name).info, lambda: client.gallery(name, create=False).add_identity("Ada")):
        with pytest.raises(warpcore_client.NotFoundError):
            call()
    assert client.gallery(name).enroll(orl[0, 0], "Ada", detect=False).created
    assert (len(client.gallery(name)), name in [info.id for info in client.list()]) == (1, True)


def test_pages_uploads_and_a_jobs_lists_are_joined(api, name, orl, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_PAGE", 2)
    monkeypatch.setattr(limits, "JOB_PAGE", 2)
    monkeypatch.setattr(uploads, "LARGE", uploads.Size(1e9, 3, 4))
    files = [f"p{person}/{n}.png" for person in range(3) for n in range(2)]
    for file in files:
        (tmp_path / "photos" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / file).write_bytes(encode(orl[20 + int(file[1]), int(file[3])]))
    gallery = Client(api.url).gallery(name)
    reports = gallery.enroll_from(tmp_path / "photos", detect=False, layout="folders")
    assert [(r.file, r.status) for r in reports] == [(file, "enrolled") for file in files]
    assert sorted(job.progress.total for job in gallery.jobs.list(name)) == [2, 4]  # a folder stays together
    assert [face.face_id for face in gallery.all_faces()] == [r.face_id for r in reports]
    assert [person.identity for person in gallery.all_identities()] == ["p0", "p1", "p2"]


def test_the_blocking_client_works_inside_an_event_loop(api, name):
    async def notebook_cell():
        Client(api.url).gallery(name).add_identity("Ada")
        return [person.identity for person in Client(api.url).gallery(name).all_identities()]

    assert asyncio.run(notebook_cell()) == ["Ada"]


def test_identify_on_a_server_imports_nothing_heavy(api, name, orl, tmp_path):
    Client(api.url).gallery(name).enroll(portrait(orl[4, 0]), "Ada")
    (tmp_path / "photos").mkdir()
    (photo := tmp_path / "photos/1.png").write_bytes(encode(portrait(orl[4, 1])))
    for arguments in ([photo, "--algorithm", "zow", "--reverse"], [photo.parent]):
        command = [sys.executable, "-X", "importtime", "-m", "warpcore_cli", "identify", name, *arguments]
        run = subprocess.run([*command, "--server", api.url], capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
        assert ("Ada" in run.stdout, "httpx" in imported) == (True, True)
        assert not imported & {"numba", "cv2", "numpy", "PIL", "sqlalchemy", "av"}
    assert {name for name, field in Options.model_fields.items() if field.annotation is bool} == FLAGS


@pytest.mark.slow
def test_the_client_installs_alone_in_under_40_mb_and_works(api, name, orl, tmp_path):
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "clean"], check=True)
    python, source = tmp_path / "clean/bin/python", Path(__file__).parents[2] / "client"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", source], check=True, env=clean
    )
    size = sum(file.stat().st_size for file in (tmp_path / "clean/lib").rglob("*") if file.is_file())
    print(f"{size / 1e6:.1f} MB")
    assert size < 40e6
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/Ada.png").write_bytes(encode(portrait(orl[4, 0])))
    script = f"""
import warpcore_client
gallery = warpcore_client.Client({api.url!r}).gallery({name!r})
gallery.enroll_from("photos")
print(gallery.identify("photos/Ada.png").model_dump_json())"""
    run = subprocess.run([python, "-c", script], cwd=tmp_path, env=clean, stdout=subprocess.PIPE, check=True)
    assert json.loads(run.stdout)["results"][0]["match"] == "Ada"
