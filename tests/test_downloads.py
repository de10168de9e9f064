"""Fetching models, from a hub on loopback."""

import http.server
import json
import os
import platform
import socket
import subprocess
import sys
import termios
import threading

import pytest

from tests.photos import encode, portrait
from tests.servers import WARPCORE
from warpcore import Gallery, Settings, downloads

# The hub's client reads its settings once, so each use needs a process of its own.
PROVIDE = """
import hashlib, os, sys, pathlib
from warpcore import downloads
model = downloads.Published("owner/repository", "a.onnx", hashlib.sha256(b"weights").hexdigest(), "c0ffee")
downloads._PATIENCE = float(os.environ.get("PATIENCE", 300))
downloads.MODELS = (model,)
print([downloads.provide(model, pathlib.Path(sys.argv[1])) for _ in range(3)])
"""


class Hub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.headers += self.headers.values()
        *_, revision, name = self.path.split("/")
        content = self.server.files.get(name, b"") if revision not in self.server.lacks else b""
        self.send_response(200 if content else 403)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.lacks, server.requests, server.headers = {}, (), [], []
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
    assert hub.requests == ["/owner/repository/resolve/c0ffee/a.onnx"]
    assert not [value for value in hub.headers if platform.python_version() in value or "hf_hub" in value]


def test_a_mirror_may_hold_only_the_main_branch(hub, tmp_path):
    hub.files["a.onnx"], hub.lacks = b"weights", ["c0ffee"]
    assert "[True, True, True]" in provide(tmp_path / "models").stdout


def test_a_silent_hub_is_given_up_and_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = f"127.0.0.1:{silent.getsockname()[1]}"
        run = provide(tmp_path, HF_ENDPOINT=f"http://me:secret@{hub}", HF_HUB_OFFLINE="0", PATIENCE="0.5")
    assert f"from {hub}/owner/repository: the hub did not answer for 0.5 s" in run.stderr
    assert ("secret" in run.stderr, downloads._PATIENCE < 20) == (False, True)


@pytest.mark.parametrize(("files", "cause"), [({}, "answered 403"), ({"a.onnx": b"tampered"}, "SHA-256")])
def test_a_failed_download_is_explained_saves_nothing_and_is_not_repeated(hub, tmp_path, files, cause):
    hub.files = files
    first = provide(tmp_path / "models")
    assert (first.stdout.strip(), cause in first.stderr) == ("[False, False, False]", True)
    assert not list((tmp_path / "models").rglob("*.onnx"))
    hub.requests.clear()
    assert (provide(tmp_path / "models").stdout, hub.requests) == (first.stdout, [])


def test_the_liveness_model_is_fetched_apart_and_its_failure_costs_no_other(hub, tmp_path):
    hub.files["a.onnx"] = b"weights"
    first = "print(downloads.provide(downloads.MINIFASNET, pathlib.Path(sys.argv[1])))\nprint(["
    command = [sys.executable, "-c", PROVIDE.replace("print([", first), tmp_path]
    assert subprocess.check_output(command, text=True).splitlines() == ["False", "[True, True, True]"]
    assert hub.requests[0] == "/yakhyo/uniface-weights/resolve/main/minifasnet_v2.onnx"


def test_fetching_succeeds_without_the_liveness_model_and_says_so(hub, models_dir, data_dir):
    def fetch():
        return subprocess.run([*WARPCORE, "models", "fetch"], capture_output=True, text=True, check=True)

    hub.files = {model.name: (models_dir / model.name).read_bytes() for model in downloads.MODELS}
    assert "notices no copies" in fetch().stderr
    hub.files[name := downloads.MINIFASNET.name] = (models_dir / downloads.MINIFASNET.name).read_bytes()
    assert (fetch().stderr, (data_dir / "models" / name).is_file()) == ("", True)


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
    strong, fresh = run(*verify), run(*verify, WARPCORE_MODEL_DIR=str(tmp_path / "fresh"))
    assert weak.stdout != strong.stdout == fresh.stdout
    assert "codebook" not in strong.stderr + fresh.stderr


def test_a_terminal_shows_the_progress(hub, tmp_path):
    hub.files["a.onnx"] = b"weights"
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([sys.executable, "-c", PROVIDE, tmp_path], stderr=terminal, check=True)
    assert b"100%" in os.read(screen, 4096)
    os.close(screen), os.close(terminal)
