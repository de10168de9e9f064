import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def compose():
    """The Compose file, as docker-compose validates and resolves it."""
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose, which conda-forge has")
    command = ["docker-compose", "--file", ROOT / "docker-compose.yml", "--profile", "watch"]
    command += ["config", "--format", "json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@pytest.fixture(scope="session")
def context(tmp_path_factory):
    """The files that .dockerignore lets into the image's build."""
    folder = tmp_path_factory.mktemp("context")
    for name in [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]:
        (folder / name).parent.mkdir(exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="session")
def wheel(context, tmp_path_factory):
    """Built as the Dockerfile builds it."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, context], check=True
    )
    return next(folder.glob("*.whl"))
