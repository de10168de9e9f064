"""The Compose file, checked without a container engine: its commands run as local processes."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import redis

from tests import rest, servers
from tests.photos import people_zip

pytestmark = pytest.mark.slow


def test_only_the_api_is_published_and_only_on_loopback(compose):
    ports = [(name, p["host_ip"]) for name, s in compose["services"].items() for p in s.get("ports", [])]
    assert ports == [("api", "127.0.0.1")]


def test_every_lasting_service_is_checked_and_restarted(compose):
    lasting = {name for name, s in compose["services"].items() if "healthcheck" in s and s["restart"]}
    assert lasting == compose["services"].keys() - {"secrets"} == {"api", "worker", "redis", "postgres"}


def test_the_image_copies_only_what_the_context_holds_and_drops_root(root, context):
    dockerfile = (root / "Dockerfile").read_text()
    assert all((context / name).exists() for name in re.findall(r"^COPY ([^-]\S*)", dockerfile, re.M))
    assert re.findall(r"^USER (.*)", dockerfile.rpartition("\nFROM ")[2], re.M) == ["10001:10001"]


def test_the_health_check_ignores_a_proxy(compose, api):
    _, _, *arguments = compose["services"]["api"]["healthcheck"]["test"]
    check = [sys.executable, *(text.replace("http://127.0.0.1:8000", api.url) for text in arguments)]
    unused = f"http://127.0.0.1:{servers.free_port()}"
    assert subprocess.run(check, env={"HTTP_PROXY": unused, "http_proxy": unused}).returncode == 0


class Service(servers.Process):
    """A Compose service outside its container, ready when its own health check passes."""

    def __init__(self, service, image, local, cwd):
        def translate(text):
            # In one pass, so that no replacement is replaced again.
            return re.sub("|".join(map(re.escape, local)), lambda match: str(local[match[0]]), text)

        declared = image | service.get("environment", {})
        self.options = {"env": {name: translate(value) for name, value in declared.items()}, "cwd": cwd}
        kind, *check = map(translate, service.get("healthcheck", {}).get("test", ["NONE"]))
        self._check = ["sh", "-c", check[0].replace("$$", "$")] if kind == "CMD-SHELL" else check
        super().__init__(map(translate, service["command"]), **self.options)

    def ready(self):
        time.sleep(2)  # each check starts a process, which takes time from the compiler
        return subprocess.run(self._check, capture_output=True, **self.options).returncode == 0


@pytest.mark.timeout(1200)
def test_the_services_own_commands_serve_a_search_that_prunes_through_redis(
    compose, root, context, wheel, postgres, tmp_path, orl
):
    site, secrets, port = tmp_path / "site", tmp_path / "secrets", servers.free_port()
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", site, wheel], check=True)
    services, redis_port = compose["services"], servers.free_port()
    database = postgres.new_database(services["postgres"]["environment"]["POSTGRES_DB"])
    local = {
        "/opt/warpcore/bin:$PATH": f"{site}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "/opt/warpcore/make_secrets.py": context / "deploy/make_secrets.py",
        "/secrets": secrets,
        "/data": tmp_path / "data",
        "/kernels": tmp_path / "kernels",
        "SITE": site,
        "postgres:5432": f"127.0.0.1:{urlsplit(database).port}",
        "redis:6379": f"127.0.0.1:{redis_port}",
        "6379": redis_port,
        "0.0.0.0": "127.0.0.1",
        "8000": port,
    }
    image = dict(re.findall(r"^ENV (\w+)=(.*)", (root / "Dockerfile").read_text(), re.M)) | {
        "PYTHONPATH": "SITE"
    }
    step, broker, api, *workers = (
        Service(services[name], image, local, tmp_path)
        for name in ("secrets", "redis", "api", *["worker"] * services["worker"]["deploy"]["replicas"])
    )
    broker.command += ["--bind", "127.0.0.1", "--port", str(redis_port)]

    subprocess.run(step.command, check=True, **step.options)
    where = ["python", "-c", "import warpcore_cli; print(warpcore_cli.__file__)"]
    assert subprocess.check_output(where, text=True, **api.options).startswith(str(site))
    with broker:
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
            reply = rest.identify(client, "staff", orl[4, 1], algorithm="ctsdp", top_k=1, wait=300)
            assert client.get("/").is_success

        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", redis_port).ping()
        commands = redis.Redis.from_url((secrets / "warpcore_redis_url").read_text()).info("commandstats")
    stats = reply.json()["stats"]
    assert (rest.ranking(reply)[0][0], stats["workers"]) == ("person 4", 2)
    assert stats["pruned"] > stats["warped"]
    assert commands["cmdstat_zrange"]["calls"] > 0  # reads of the shared bound
    assert list(tmp_path.glob("kernels/**/*.nbi"))
    assert not (tmp_path / "data/warpcore.db").exists()
