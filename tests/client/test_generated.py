"""Clients that are generated from /openapi.json work as they come."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from tests import servers
from tests.photos import encode, portrait
from warpcore_client.codes import Code

ROOT = Path(__file__).parents[2]
NPM_PACKAGES = "openapi-typescript@7.13.0", "openapi-fetch@0.17.0", "typescript@5.9.3"
PYTHON = """
import importlib, io, json, pkgutil, sys, time
import warpcore_api_client as package
from warpcore_api_client import Client, models as m
from warpcore_api_client.api.faces import enroll
from warpcore_api_client.api.galleries import create_gallery
from warpcore_api_client.api.jobs import review_gallery, show_job
from warpcore_api_client.api.recognition import identify
from warpcore_api_client.api.system import readiness
from warpcore_api_client.types import File

for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
    importlib.import_module(module.name)
assert [name for name in m.__all__ if "Problem" in name] == ["Problem"]

client, image = Client(sys.argv[1]), open("ada.png", "rb").read()
create_gallery.sync("python", client=client)
body = m.EnrollFilesBody(File(io.BytesIO(image), "ada.png"), "Ada", pick=m.EnrollFilesBodyPick.LARGEST)
face = enroll.sync("python", client=client, body=body)
found = identify.sync("python", client=client, body=m.IdentifyFilesBody([File(io.BytesIO(image), "ada.png")]))
refused = identify.sync("python", client=client, body=m.IdentifyJsonBody("anVuaw=="))
assert refused.code is m.ErrorCode.UNREADABLE_IMAGE
job = review_gallery.sync("python", client=client)
while job.state in ("queued", "running"):
    time.sleep(0.05)
    job = show_job.sync(job.id, client=client)
assert isinstance(job, m.ReviewJob)
reply = readiness.sync_detailed(client=Client(sys.argv[2]))
typed = isinstance(reply.parsed, m.Problem) and reply.parsed.code is m.ErrorCode.NO_WORKERS
match, duplicates = found.results[0].match, len(job.result.duplicates)
print(json.dumps([face.identity, match, duplicates, reply.status_code, typed]))
"""


@pytest.fixture
def urls(api, redis_server, orl, tmp_path, monkeypatch):
    """A service, and one that has no workers. The test runs in a folder with the document and a photo."""
    monkeypatch.chdir(tmp_path)
    Path("openapi.json").write_bytes(api.client.get("/openapi.json").content)
    Path("ada.png").write_bytes(encode(portrait(orl[4, 0])))
    with servers.Api(redis_url=redis_server.url) as lonely:
        yield api.url, lonely.url


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_document_knows_every_code_that_the_source_or_the_manual_names():
    sources = [file for file in ROOT.glob("[acw]*/**/*.py") if file.parts[len(ROOT.parts)] != "tests"]
    named = {code for file in sources for code in re.findall(r'\bcode="(\w+)"', file.read_text())}
    table = (ROOT / "docs/rest.md").read_text().partition("| Status | `code` |")[2].partition("\n\n")[0]
    assert {"copy", "no_face"} <= named | set(re.findall(r"`([a-z_]+)`", table)) <= set(get_args(Code))


def test_our_refusals_have_one_type_and_comprefaces_keep_theirs(api):
    document = api.client.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    codes = [schemas[name]["properties"]["code"] for name in ("Problem", "Failure", "Refusal")]
    assert codes[:2] == [{"$ref": "#/components/schemas/ErrorCode"}] * 2
    assert codes[2]["type"] == "integer"
    for path, operations in document["paths"].items():
        expected = "application/json" if path.startswith("/api/") else "application/problem+json"
        assert {kind for one in operations.values() for kind in one["responses"]["4XX"]["content"]} == {
            expected
        }


@pytest.mark.slow
def test_a_generated_python_client_enrolls_identifies_and_reads_a_503(urls, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "tools")
    python, clean = "tools/bin/python", {"PATH": f"{tmp_path}/tools/bin{os.pathsep}{os.environ['PATH']}"}
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        "openapi-python-client==0.29.1",
    )
    run("tools/bin/openapi-python-client", "generate", "--path", "openapi.json", "--meta", "none", env=clean)
    assert json.loads(run(python, "-c", PYTHON, *urls, env=clean)) == ["Ada", "Ada", 0, 503, True]


@pytest.mark.slow
def test_a_generated_typescript_client_enrolls_identifies_and_reads_a_503(urls):
    if not shutil.which("npm"):
        pytest.skip("needs Node.js and npm")
    Path("package.json").write_text('{"type": "module"}')
    shutil.copy(Path(__file__).with_name("generated.ts"), ".")
    Path("ada.txt").write_bytes(base64.b64encode(Path("ada.png").read_bytes()))
    run("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", *NPM_PACKAGES)
    run("node_modules/.bin/openapi-typescript", "openapi.json", "-o", "schema.ts")
    run(
        "node_modules/.bin/tsc",
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "--target",
        "es2022",
        "generated.ts",
    )
    script = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ run }} from "./generated.js";
        console.log(JSON.stringify(await run(...{json.dumps(urls)}, readFileSync("ada.txt", "utf8"))));"""
    assert json.loads(run("node", "--input-type=module", "-e", script)) == ["Ada", "Ada", 0, 503, True]
