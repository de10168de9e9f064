"""The Dockerfile is built with buildah, and Compose's commands run from that image.

No container engine is needed. bubblewrap gives a command the image as its read-only root, with Compose's
volumes. The host's network stands in for Compose's, with the host's Redis and PostgreSQL on it.
"""

import http.server
import json
import re
import shutil
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import redis

from tests import clips, rest, servers
from tests.deploy.debian import bootstrap
from tests.photos import people_zip
from warpcore import downloads

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


class Hub(http.server.SimpleHTTPRequestHandler):
    """Serves a file of `server.folder` under any repository and revision."""

    def translate_path(self, path):
        return str(self.server.folder / Path(urlsplit(path).path).name)

    def log_message(self, *_):
        pass


class Buildah:
    """buildah, with all its images in one folder."""

    def __init__(self, folder):
        # vfs copies all files for each layer, so it is only for file systems that take no overlay.
        for driver in ("overlay", "vfs"):
            home = folder / driver
            self._command = [
                "buildah",
                f"--storage-driver={driver}",
                f"--root={home}",
                f"--runroot={home}-run",
            ]
            self._command += ["--storage-opt=overlay.skip_mount_home=true"] * (driver == "overlay")
            if self.attempt("mount", self.attempt("from", "scratch").stdout.strip()).returncode == 0:
                break

    def attempt(self, *arguments):
        return subprocess.run([*self._command, *arguments], capture_output=True, text=True)

    def __call__(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()


@pytest.fixture
def buildah(root, tmp_path):
    """With a stand-in for the base image: Debian's Python, and this host's way to PyPI."""
    if not (shutil.which("buildah") and shutil.which("bwrap")):
        pytest.skip("needs `apt-get install buildah bubblewrap`")
    run = Buildah(tmp_path / "buildah")
    system = Path(run("mount", base := run("from", "scratch")))
    bootstrap(system, "--include=python3,python3-venv,python3-pip,python-is-python3,ca-certificates")
    (system / "usr/lib/python3.11/EXTERNALLY-MANAGED").unlink()
    for package in system.glob("var/cache/apt/archives/*.deb"):
        package.unlink()
    if certificates := ssl.get_default_verify_paths().cafile:
        shutil.copy(certificates, system / "etc/ssl/certs/ca-certificates.crt")
    settings = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    index = dict(re.findall(r"^\S+?\.(index-url|proxy)='(.*)'", settings, re.M))
    lines = [
        "[global]",
        "cert=/etc/ssl/certs/ca-certificates.crt",
        "timeout=180",
        *map("=".join, index.items()),
    ]
    (system / "etc/pip.conf").write_text("\n".join(lines))
    run("config", "--env=PATH=/usr/sbin:/usr/bin", base)
    run("commit", "--rm", base, re.match(r"FROM (\S+)", (root / "Dockerfile").read_text())[1])
    yield run
    run("rm", "--all")
    shutil.rmtree(tmp_path / "buildah")


@pytest.fixture
def image(buildah, root, models_dir, tmp_path):
    """The image's files and settings. A first build misses one model, and the second uses its layers."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.folder = shutil.copytree(models_dir, tmp_path / "hub")
        (hub.folder / downloads.MINIFASNET.name).unlink()
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        mirror = f"--build-arg=HF_ENDPOINT=http://127.0.0.1:{hub.server_port}"
        build = ["build", "--isolation=chroot", "--pull-never", "--layers", "--tag=warpcore", mirror, root]
        failed = buildah.attempt(*build)
        assert failed.returncode and "Cannot download" in failed.stderr, failed.stdout + failed.stderr
        hub.folder = models_dir
        assert "Using cache" in buildah(*build)
        hub.shutdown()
    settings = json.loads(buildah("inspect", "--type=image", "warpcore"))["OCIv1"]["config"]
    return Path(buildah("mount", buildah("from", "--pull-never", "warpcore"))), settings


class Container(servers.Process):
    """A Compose service. It is ready when its own health check passes."""

    def __init__(self, service, image, volumes, addresses):
        def local(words):
            # In one pass, so that no replacement is replaced again.
            pattern = "|".join(map(re.escape, addresses))
            return [re.sub(pattern, lambda match: str(addresses[match[0]]), word) for word in words]

        files, settings = image
        assert (service["read_only"], service["user"]) == (True, settings["User"])
        self.enter = [
            "bwrap",
            "--die-with-parent",
            "--ro-bind",
            files,
            "/",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]
        self.enter += ["--perms", "1777", "--tmpfs", "/dev/shm", "--chdir", "/"]
        for volume in service["volumes"]:
            inside, folder = files / volume["target"][1:], volumes / volume.get("source", f"own-{id(self)}")
            # Engines copy an image's files into a new volume: side by side, and never again.
            assert not any(inside.iterdir())
            if not folder.exists():
                subprocess.run(["cp", "--archive", inside, folder], check=True)
            self.enter += ["--ro-bind" if volume.get("read_only") else "--bind", folder, volume["target"]]
        user, group = settings["User"].split(":")
        self.enter += ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
        variables = dict(item.split("=", 1) for item in settings["Env"]) | service.get("environment", {})
        # Whatever the image lacks must not be fetched behind the test's back.
        self.variables = {name: value for name, value in variables.items() if value} | {"HF_HUB_OFFLINE": "1"}
        self._check = local(service.get("healthcheck", {}).get("test", [])[1:])
        super().__init__([*self.enter, *local(service["command"])], env=self.variables)

    def run(self, *command):
        return subprocess.run([*self.enter, *command], env=self.variables, capture_output=True, text=True)

    def ready(self):
        time.sleep(2)  # each check starts a process, which takes time from the compiler
        return self.run(*self._check).returncode == 0


def test_the_services_run_from_the_image_as_its_user_with_a_read_only_root(
    image, compose, postgres, tmp_path, orl
):
    services, port, redis_port = compose["services"], servers.free_port(), servers.free_port()
    database = postgres.new_database(services["postgres"]["environment"]["POSTGRES_DB"])
    addresses = {
        "postgres:5432": f"127.0.0.1:{urlsplit(database).port}",
        "redis:6379": f"127.0.0.1:{redis_port}",
        "0.0.0.0": "127.0.0.1",
        "8000": port,
    }
    (volumes := tmp_path / "volumes").mkdir()
    services["watch"]["environment"]["WARPCORE_CAMERA_URL"] = "/data/door.mp4"
    names = ("secrets", "watch", "api", *["worker"] * services["worker"]["deploy"]["replicas"])
    step, watch, api, *workers = (Container(services[name], image, volumes, addresses) for name in names)
    assert api.run("id", "-u").stdout == "10001\n"
    assert "Read-only file system" in api.run("touch", "/home/warpcore/file").stderr

    subprocess.run(step.command, check=True, env=step.variables)
    secrets = volumes / "secrets"
    broker = [word.replace("/secrets", str(secrets)) for word in services["redis"]["command"]]
    _, check = services["redis"]["healthcheck"]["test"]
    check = check.replace("$$", "$").replace("/secrets", str(secrets)).replace("6379", str(redis_port))
    with servers.Process([*broker, "--bind", "127.0.0.1", "--port", redis_port], cwd=tmp_path):
        servers.until(
            lambda: subprocess.run(check, shell=True, capture_output=True).returncode == 0, pause=0.2
        )
        assert not workers[0].ready()
        with (
            servers.together(api, workers[0]),
            workers[1],  # finds the kernels compiled
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as client,
        ):
            assert rest.problem(client.get("/v1/galleries")) == (401, "unauthorized")
            client.headers["authorization"] = f"Bearer {(secrets / 'warpcore_api_key').read_text()}"
            servers.until(lambda: client.get("/readyz").json().get("workers") == 2, 300, 0.2)
            rest.fill(client, "staff", people_zip(orl, range(30), [0]))
            gallery = client.get("/v1/galleries/staff").json()
            assert (gallery["detector"], gallery["recogniser"]) == ("yunet", "sface")
            assert rest.ranking(rest.identify(client, "staff", orl[4, 1]))[0][0] == "person 4"
            reply = rest.identify(client, "staff", orl[4, 1], algorithm="ctsdp", top_k=1, wait=300)
            assert client.get("/").is_success
            clips.write(volumes / "data/door.mp4", clips.standing(orl[4, 1], 2)).chmod(0o644)
            watched = subprocess.run(watch.command, env=watch.variables, capture_output=True, text=True)
            assert (watched.returncode, watched.stdout) == (0, ""), watched.stderr
            assert "models fetch" not in watched.stderr
            assert client.get("/v1/galleries/staff/cameras").json() == {"cameras": ["door"]}

        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", redis_port).ping()
        commands = redis.Redis.from_url((secrets / "warpcore_redis_url").read_text()).info("commandstats")
    stats = reply.json()["stats"]
    assert (rest.ranking(reply)[0][0], stats["workers"]) == ("person 4", 2)
    assert stats["pruned"] > stats["warped"]
    assert commands["cmdstat_zrange"]["calls"] > 0  # reads of the shared bound
    assert list(volumes.glob("kernels/**/*.nbi"))
    assert not (volumes / "data/warpcore.db").exists()
