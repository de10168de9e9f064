"""The manifests agree with each other and with the Compose file, whose commands are run."""

import re
import subprocess
import sys

import pytest
import yaml

from warpcore.settings import Settings


@pytest.fixture(scope="module")
def objects(root):
    folder = root / "deploy/kubernetes"
    listed = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    listed.append("watch.yaml")  # it is optional
    assert {*listed, "kustomization.yaml"} == {path.name for path in folder.iterdir()}
    return [item for name in listed for item in yaml.safe_load_all((folder / name).read_text())]


@pytest.fixture(scope="module")
def pods(objects):
    return {
        item["metadata"]["name"]: item["spec"]["template"] for item in objects if "template" in item["spec"]
    }


def test_each_service_reaches_a_port_of_its_pods(objects, pods):
    services = {item["metadata"]["name"]: item["spec"] for item in objects if item["kind"] == "Service"}
    assert services.keys() == {"api", "postgres", "redis"}
    for name, service in services.items():
        assert service["selector"] == pods[name]["metadata"]["labels"]
        assert service["ports"][0]["port"] == pods[name]["spec"]["containers"][0]["ports"][0]["containerPort"]


def test_pods_run_what_compose_runs_and_not_as_root(pods, root):
    services = yaml.safe_load((root / "docker-compose.yml").read_text())["services"]
    assert all(pod["spec"]["securityContext"]["runAsNonRoot"] for pod in pods.values())
    for name in ("api", "worker", "redis", "watch-door"):
        (container,) = pods[name]["spec"]["containers"]
        service = services[container["name"]]
        command = [re.sub(r"\$\{\w+:-(.*)\}", r"\1", word) for word in service["command"]]
        assert container["command"][:-1] == command[:-1]
        settings = {item["name"]: item.get("value") for item in container.get("env", [])}
        assert all(settings[key] == value for key, value in service.get("environment", {}).items() if value)


def test_every_pod_of_ours_may_reach_the_database(objects, pods):
    (policy,) = (item["spec"] for item in objects if item["kind"] == "NetworkPolicy")
    (allowed,) = policy["ingress"][0]["from"][0]["podSelector"]["matchExpressions"]
    ours = (pod for pod in pods.values() if pod["spec"]["containers"][0]["image"] == "warpcore")
    assert {pod["metadata"]["labels"]["app"] for pod in ours} == set(allowed["values"])


def test_an_update_stops_the_old_version_before_it_starts_the_new(objects):
    deployments = {item["metadata"]["name"]: item["spec"] for item in objects if item["kind"] == "Deployment"}
    assert {deployments[name]["strategy"]["type"] for name in ("api", "worker", "watch-door")} == {"Recreate"}


def test_secrets_are_private_made_once_and_read_as_settings(root, tmp_path, monkeypatch):
    def make(folder):
        subprocess.run([sys.executable, root / "deploy/make_secrets.py", folder], check=True)
        assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}
        return {path.name: path.read_text() for path in folder.iterdir()}

    made = make(tmp_path / "a")
    assert make(tmp_path / "a") == made
    assert not set(make(tmp_path / "b").values()) & set(made.values())
    monkeypatch.setenv("WARPCORE_SECRETS_DIR", str(tmp_path / "a"))
    assert len(Settings(webhook_url="https://hooks.example").webhook_key) == 36
    assert Settings().api_key.get_secret_value() == made["warpcore_api_key"]
    assert f":{made['postgres_password']}@postgres:5432/" in Settings().database_url.get_secret_value()
