"""The examples in the README and the docs run as written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import clips, rest, servers
from tests.photos import encode, portrait
from warpcore.access.keys import PREFIX

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def _photos(orl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos/Bob").mkdir(parents=True)
    for name, face in (("ada.jpg", orl[4, 0]), ("visitor.jpg", orl[4, 1]), ("photos/Bob/1.jpg", orl[20, 0])):
        (tmp_path / name).write_bytes(encode(portrait(face), "JPEG"))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_recognise_ada(page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    printed = capsys.readouterr().out
    assert "Ada" in printed
    assert "True" in printed


def test_the_clients_examples_recognise_ada_and_bob(api, capsys):
    exec("\n".join(blocks("docs/client.md", "python")).replace("http://127.0.0.1:8000", api.url), {})
    assert re.search(r"^Ada .*\nTrue\nBob/1.jpg \['Bob'\]", capsys.readouterr().out)


def test_the_librarys_example_writes_a_sidecar():
    exec("\n".join(blocks("docs/libraries.md", "python")), {})
    assert "Bob" in Path("photos/Bob/1.jpg.xmp").read_text()


def test_the_example_of_keys_runs(capsys):
    exec("\n".join(blocks("docs/access.md", "python")), {})
    assert "['create_key', 'revoke_key']" in capsys.readouterr().out


def test_the_curl_examples_recognise_ada(api):
    (script,) = [block for block in blocks("README.md", "sh") if "curl" in block]
    script = script.replace("http://127.0.0.1:8000", api.url).replace("curl ", "curl -sS --fail -w '\\n' ")
    run = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True)
    *_, identified, verdict = (json.loads(line) for line in run.stdout.splitlines() if line)
    assert (identified["results"][0]["match"], verdict["same"]) == ("Ada", True)
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_office_guide_leads_to_a_log_and_to_a_kiosk_that_can_only_identify(orl, models_dir, monkeypatch):
    def run(script, **more):
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(
            ["sh", "-ec", script], capture_output=True, text=True, env=os.environ | path | more
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    Path("photos/Ada").mkdir()
    shutil.copy("ada.jpg", "photos/Ada/1.jpg")
    monkeypatch.setenv("WARPCORE_MODEL_DIR", str(models_dir))
    enroll, watch, read, _, make_key, _, visitors = blocks("docs/office.md", "sh")
    run(enroll)
    clips.write("door.mp4", [frame for person in (4, 12) for frame in clips.standing(orl[person, 1], 2)])
    watch = re.sub(r"rtsp://\S+", "door.mp4 --liveness off", watch)  # these faces are photos
    assert "Ada" in run(watch, WARPCORE_UNKNOWN_VISITOR_DAYS="14")
    assert "no_match" in run(read.replace("today", "yesterday"))  # midnight may have passed
    assert '"Ada"' in Path("attendance.csv").read_text()
    assert "door" in run(visitors)
    key = re.search(rf"{PREFIX}[\w-]+", run(make_key))[0]
    with servers.Api(api_key="the administrator's") as api:
        api.client.headers["authorization"] = f"Bearer {key}"
        reply = rest.identify(api.client, "staff", Path("visitor.jpg").read_bytes(), detect=True)
        assert reply.json()["results"][0]["match"] == "Ada"
        assert api.client.get("/v1/galleries/staff/visits").status_code == 403


def test_every_link_in_the_docs_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )


@pytest.mark.slow
def test_the_demo_runs():
    run = subprocess.run(
        [sys.executable, "-m", "examples.demo"], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert re.search(r"^person 11 +cascade +match +person 11 ", run.stdout, re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("version", ["3.11", "3.15"])
def test_a_clean_install_runs_the_main_job(source, version, tmp_path):
    def run(*command):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            command, capture_output=True, text=True, env=clean | {"NUMBA_CACHE_DIR": "kernels"}
        )
        assert done.returncode == 0, done.stderr
        return done

    running = f"{sys.version_info.major}.{sys.version_info.minor}"
    if not (python := sys.executable if version == running else shutil.which(f"python{version}")):
        pytest.skip(f"needs python{version} on the PATH")
    run(python, "-m", "venv", "clean")
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", ROOT)
    run(
        "clean/bin/pip",
        "install",
        "--no-compile",
        f"git+{ROOT.as_uri()}" if source == "git" else next(tmp_path.glob("dist/*")),
    )
    assert "Compiling" in run("clean/bin/warpcore", "enroll", "people", "photos").stderr
    found = json.loads(run("clean/bin/warpcore", "identify", "people", "photos/Bob/1.jpg", "--json").stdout)
    assert found["results"][0]["match"] == "Bob"
