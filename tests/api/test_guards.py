import http.client
import io
import itertools
import json
import resource
import subprocess
import sys
import zipfile

import httpx
import numpy as np
import psutil
import pytest

import warpcore
from tests import rest, servers
from tests.photos import encode, zipped
from warpcore import limits


def test_with_a_key_every_data_route_needs_it(data_dir):
    with servers.Api(data_dir=data_dir, api_key="sesame") as api:
        paths = api.client.get("/openapi.json").json()["paths"]
        guarded = [
            (m, p)
            for p, methods in paths.items()
            for m in methods
            if p.startswith("/v1/") and p != "/v1/algorithms"
        ]
        for (method, path), key in itertools.product(guarded, ("", "Bearer wrong", "Basic sesame", "sesame")):
            reply = api.client.request(method, path, headers={"authorization": key})
            assert rest.problem(reply) == (401, "unauthorized"), (method, path)
        assert len(guarded) > 15
        assert api.client.get("/v1/galleries", headers={"host": "faces.example"}).status_code == 200
        assert httpx.get(f"{api.url}/readyz", trust_env=False).json()["key_required"]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example"},
        {"host": "localhost.rebound.example", "origin": "http://localhost.rebound.example"},
    ],
)
def test_without_a_key_foreign_pages_are_refused(api, client, gallery, headers):
    for method in ("GET", "DELETE"):
        assert rest.problem(client.request(method, f"/v1/galleries/{gallery}", headers=headers)) == (
            403,
            "forbidden",
        )
    own = {"origin": api.url, "sec-fetch-site": "same-origin"}
    assert client.get(f"/v1/galleries/{gallery}", headers=own).status_code == 200


def test_listening_beyond_loopback_needs_a_key():
    run = subprocess.run(
        [*servers.WARPCORE, "serve", "--host", "0.0.0.0"], capture_output=True, text=True, timeout=120
    )
    assert (run.returncode, "WARPCORE_API_KEY" in run.stderr) == (2, True)


@pytest.mark.parametrize(("route", "size"), [("identify", limits.REQUEST_BYTES + 1), ("imports", 5 * 10**9)])
def test_a_declared_oversize_is_refused_before_any_body_is_sent(api, gallery, route, size):
    connection = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=60)
    headers = {"content-length": str(size), "content-type": "multipart/form-data; boundary=x"}
    connection.request("POST", f"/v1/galleries/{gallery}/{route}", headers=headers)
    reply = connection.getresponse()
    assert (reply.status, json.load(reply)["code"]) == (413, "too_large")


def test_too_many_images_are_refused(client, gallery, orl):
    reply = rest.upload(client, f"/v1/galleries/{gallery}/identify", [("image", orl[0, 0])] * 33)
    assert (*rest.problem(reply), "32" in reply.text) == (413, "too_large", True)


@pytest.mark.slow
def test_bombs_are_refused_under_a_memory_cap(data_dir, orl):
    with (
        zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a/1.bmp", "w") as file,
    ):
        for _ in range(1000):
            file.write(bytes(limits.MB))
    endless = itertools.repeat(b" " * limits.MB, 1000)
    with servers.Api(data_dir=data_dir) as api:
        client = api.client
        rest.fill(client, "g", zipped({"Ada/1.png": encode(orl[0, 0])}))
        server = psutil.Process(api.process.pid)
        server.rlimit(resource.RLIMIT_DATA, (server.memory_info().data + 500 * limits.MB,) * 2)
        refusals = [
            rest.enroll(client, "g", bytes(limits.IMAGE_BYTES + 1), "A"),
            rest.enroll(client, "g", np.zeros((13_000, 13_000), bool), "A"),
            client.post("/v1/verify", content=endless, headers={"content-type": "application/json"}),
            client.post("/v1/verify", json={"image_a": [0] * 10**7}),
            rest.start_import(client, "g", bomb.getvalue()),
            rest.start_import(client, "g", zipped({f"a/{n}": b"" for n in range(limits.ARCHIVE_FILES + 1)})),
        ]
        assert [rest.problem(reply) for reply in refusals] == [(413, "too_large")] * len(refusals)
        assert rest.problem(rest.start_import(client, "g", zipped({"../a/1.png": b""}))) == (
            422,
            "unsafe_archive",
        )
        assert rest.ranking(rest.identify(client, "g", orl[0, 1]))[0][0] == "Ada"


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_or_schema_mismatch(data_dir, orl, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with servers.Api(data_dir=data_dir) as api:
        rest.fill(api.client, "known", zipped({"Ada/1.png": encode(orl[0, 0])}))
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{api.url}/openapi.json",
            "--checks",
            checks,
        ]
        command += ["--seed", "1", "--max-examples", "30", "--suppress-health-check", "all"]
        # Schemathesis can crash on its own wrapper for bytes, so its junk files are made of text.
        hook = "import schemathesis\nfrom hypothesis import strategies\n"
        (tmp_path / "hook.py").write_text(hook + "schemathesis.openapi.format('binary', strategies.text())\n")
        # Once with made-up ids, and once inside a gallery that exists, which it may not delete.
        for config, more in (
            ("", []),
            ('[parameters]\nid = "known"\n', ["--exclude-operation-id", "delete_gallery"]),
        ):
            (tmp_path / "schemathesis.toml").write_text('hooks = "hook"\n' + config)
            run = subprocess.run([*command, *more], cwd=tmp_path, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    "header", ["Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Prefix", "X-Real-IP", "CF-Connecting-IP"]
)
def test_without_the_main_key_a_proxied_request_needs_a_named_one(api, client, header):
    passed_on = {header: "/x"}
    assert rest.problem(client.get("/v1/galleries", headers=passed_on)) == (403, "forbidden")
    assert client.get("/healthz", headers=passed_on).is_success
    key = warpcore.Keys.open(warpcore.Settings(data_dir=api.data_dir)).create("reader", ["read"]).key
    assert client.get("/v1/galleries", headers=passed_on | {"x-api-key": key}).is_success
