"""The Compose file, as docker-compose reads it. test_image.py runs its commands."""

import re
import subprocess
import sys

import pytest

from tests import servers

pytestmark = pytest.mark.slow


def test_only_the_api_is_published_and_only_on_loopback(compose):
    ports = [(name, p["host_ip"]) for name, s in compose["services"].items() for p in s.get("ports", [])]
    assert ports == [("api", "127.0.0.1")]


def test_every_lasting_service_is_checked_and_restarted(compose):
    lasting = {name: service for name, service in compose["services"].items() if name != "secrets"}
    assert all(service["restart"] for service in lasting.values())
    unchecked = {name: s.get("profiles") for name, s in lasting.items() if "healthcheck" not in s}
    assert unchecked == {"watch": ["watch"]}  # it is optional, and reconnects by itself


def test_the_image_copies_only_what_the_context_holds_and_drops_root(root, context):
    dockerfile = (root / "Dockerfile").read_text()
    assert all((context / name).exists() for name in re.findall(r"^COPY ([^-]\S*)", dockerfile, re.M))
    assert re.findall(r"^USER (.*)", dockerfile.rpartition("\nFROM ")[2], re.M) == ["10001:10001"]


def test_the_health_check_ignores_a_proxy(compose, api):
    _, _, *arguments = compose["services"]["api"]["healthcheck"]["test"]
    check = [sys.executable, *(text.replace("http://127.0.0.1:8000", api.url) for text in arguments)]
    unused = f"http://127.0.0.1:{servers.free_port()}"
    assert subprocess.run(check, env={"HTTP_PROXY": unused, "http_proxy": unused}).returncode == 0
