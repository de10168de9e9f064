"""Workers on other platforms, and other kinds of Redis server."""

import subprocess
import sys

import psutil
import pytest
from kombu.exceptions import OperationalError

from tests import rest, servers
from tests.photos import people_zip
from warpcore_worker.messages import celery_app

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("redis_server")]

SPAWNING = "import billiard; billiard.set_start_method('spawn'); from warpcore_cli.main import run; run()"


@pytest.fixture
def tls(tmp_path):
    """The port of a Redis server whose certificate names `localhost`, and that certificate."""
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", servers.free_port()
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    with servers.Redis(options=["--tls-port", port, *files, "--tls-auth-clients", "no"]):
        yield port, certificate


def test_celery_refuses_an_unknown_certificate_or_a_wrong_name(tls):
    port, certificate = tls
    for url in (f"rediss://localhost:{port}/0", f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}"):
        with pytest.raises(OperationalError, match="certificate verify failed"):
            celery_app(url, max_retries=0).send_task("any")
    assert celery_app(f"rediss://localhost:{port}/1?ssl_cert_reqs=none", max_retries=0).send_task("any").id


def test_a_spawned_worker_serves_a_search_over_tls(tls, data_dir, orl):
    port, certificate = tls
    options = {"data_dir": data_dir, "redis_url": f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}"}
    spawning = servers.Worker(**options, program=[sys.executable, "-c", SPAWNING])
    with servers.together(servers.Api(**options), spawning) as (api, worker):
        rest.fill(api.client, "staff", people_zip(orl, range(3), [0]))
        reply = rest.identify(api.client, "staff", orl[1, 0], algorithm="rigid")
        assert rest.ranking(reply)[0][0] == "person 1"
        (child,) = worker.children()
        assert "billiard.spawn" in " ".join(psutil.Process(child).cmdline())
        assert worker.stop() == 0


@pytest.mark.parametrize(("command", "database"), [("serve", "0"), ("worker", "1")])
def test_redis_cluster_is_refused_at_start(command, database):
    with servers.Redis(options=["--cluster-enabled", "yes", "--cluster-port", servers.free_port()]) as server:
        environment = servers.environment(redis_url=server.url[:-1] + database)
        run = subprocess.run(
            [*servers.WARPCORE, command], env=environment, capture_output=True, text=True, timeout=120
        )
    assert (run.returncode, "Redis Cluster" in run.stderr) == (2, True)
