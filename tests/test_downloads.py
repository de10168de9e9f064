"""Fetching models, from a hub on loopback."""

import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading

import pytest

from tests.photos import encode, portrait
from tests.servers import WARPCORE
from warpcore import Gallery, Settings, downloads

# The hub's client reads its settings once, so each use needs a process of its own.
PROVIDE = """
import hashlib, sys, pathlib
from warpcore import downloads
model = downloads.Published("owner/repository", "a.onnx", hashlib.sha256(b"weights").hexdigest())
downloads.MODELS = (model,)
print([downloads.provide(model, pathlib.Path(sys.argv[1])) for _ in range(3)])
"""


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path.rpartition("/")[2], b"")
        self.send_response(200 if content else 403)
        for header in (("x-repo-commit", "0" * 40), ("etag", f'"{hashlib.sha256(content).hexdigest()}"')):
            self.send_header(*header)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests = {}, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub-home"))
        monkeypatch.delenv("HF_HUB_OFFLINE")
        yield server
        server.shutdown()


def provide(folder, **environment):
    command = [sys.executable, "-c", PROVIDE, folder]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


def test_a_missing_model_is_fetched_once(hub, tmp_path):
    hub.files["a.onnx"] = b"weights"
    assert "[True, True, True]" in provide(tmp_path / "models").stdout
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "models").iterdir()] == [
        ("a.onnx", b"weights")
    ]
    assert "/owner/repository/resolve/main/a.onnx" in hub.requests


@pytest.mark.parametrize(("files", "cause"), [({}, "Cannot download"), ({"a.onnx": b"tampered"}, "SHA-256")])
def test_a_failed_download_is_explained_saves_nothing_and_is_not_repeated(hub, tmp_path, files, cause):
    hub.files = files
    first = provide(tmp_path / "models")
    assert (first.stdout.strip(), cause in first.stderr) == ("[False, False, False]", True)
    assert not list((tmp_path / "models").rglob("*.onnx"))
    hub.requests.clear()
    assert (provide(tmp_path / "models").stdout, hub.requests) == (first.stdout, [])


def test_offline_mode_asks_nothing(hub, tmp_path):
    hub.files["a.onnx"] = b"weights"
    assert (provide(tmp_path, HF_HUB_OFFLINE="1").stdout.strip(), hub.requests) == (
        "[False, False, False]",
        [],
    )


def test_models_that_came_with_the_installation_serve_whatever_the_model_folder_holds(
    models_dir, orl, tmp_path, monkeypatch
):
    monkeypatch.setattr(downloads, "BUNDLED", models_dir)
    (tmp_path / downloads.SFACE.name).write_bytes(b"left by an older image")
    gallery = Gallery.open("staff", settings=Settings(model_dir=tmp_path))
    assert (gallery.info().detector, gallery.info().recogniser) == ("yunet", "sface")
    assert gallery.enroll(portrait(orl[4, 0]), "Ada").created


@pytest.mark.slow
def test_commands_fall_back_and_say_so_until_the_models_can_be_had(hub, models_dir, orl, tmp_path, data_dir):
    def run(*arguments, **environment):
        command = [*WARPCORE, *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | environment
        )

    for photo in range(2):
        (tmp_path / f"{photo}.png").write_bytes(encode(portrait(orl[4, photo])))
    verify = ("verify", "0.png", "1.png", "--json")
    weak = run(*verify)
    assert (json.loads(weak.stdout)["same"], "codebook" in weak.stderr) == (True, True)
    assert run("models", "fetch").returncode == 3
    hub.files = {model.name: (models_dir / model.name).read_bytes() for model in downloads.MODELS}
    assert run("models", "fetch").returncode == 0
    as_on_a_terminal = {"TQDM_POSITION": "-1"}  # elsewhere the hub's client shows no progress
    strong, fresh = run(*verify), run(*verify, WARPCORE_MODEL_DIR=str(tmp_path / "fresh"), **as_on_a_terminal)
    assert weak.stdout != strong.stdout == fresh.stdout
    assert ("codebook" in strong.stderr, "100%" in fresh.stderr) == (False, True)
