"""The kernels and a verify on an emulated Raspberry Pi 4."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import warpcore
from tests import servers
from tests.deploy.debian import bootstrap
from tests.photos import encode, portrait

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

CPU_INFO = """processor\t: 0
BogoMIPS\t: 108.00
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3
"""


@pytest.fixture
def arm_python(root, tmp_path):
    """The command that starts Debian's Python for arm64, with the pinned libraries."""
    if not shutil.which("qemu-aarch64"):
        pytest.skip("needs `sudo apt-get install qemu-user`")
    system = tmp_path / "arm64"
    bootstrap(tmp_path / "packages", "--arch=arm64", "--download-only", "--include=python3,libstdc++6")
    for package in (tmp_path / "packages").rglob("*.deb"):
        subprocess.run(["dpkg", "--extract", package, system], check=True)
    (system / "proc/cpuinfo").write_text(CPU_INFO)  # ONNX Runtime crashes on the host's

    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]  # up to Debian's glibc
    wheels = ["--only-binary=:all:", "--python-version=3.11", "--platform=manylinux2014_aarch64", *platforms]
    wanted = [
        "-r",
        root / "requirements/run.txt",
        "-c",
        root / "requirements/dev.txt",
        "pytest",
        "hypothesis",
    ]
    site = system / "usr/lib/python3/dist-packages"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "-t", site, *wheels, *wanted], check=True)
    yield ["qemu-aarch64", "-cpu", "cortex-a72", "-L", system, system / "usr/bin/python3.11"]
    shutil.rmtree(system)


def test_the_kernels_pass_their_tests_and_a_verify_scores_as_here(
    arm_python, root, models_dir, orl, tmp_path
):
    photos = [tmp_path / f"{number}.png" for number in range(2)]
    for number, path in enumerate(photos):
        path.write_bytes(encode(portrait(orl[4, number])))
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(str(package.parent) for package in root.glob("*/warpcore_*")),
        "NUMBA_CACHE_DIR": str(tmp_path / "kernels"),
        "WARPCORE_DATA_DIR": str(tmp_path / "data"),
        "WARPCORE_MODEL_DIR": str(models_dir),
        "HF_HUB_OFFLINE": "1",
    }
    options = {"env": environment, "cwd": root}
    machine = [*arm_python, "-c", "import platform; print(platform.machine())"]
    assert subprocess.check_output(machine, text=True, **options) == "aarch64\n"

    # The other files are about caching, or read the Arm assembly on any processor.
    tests = ["tests/kernels/test_vector.py", "tests/kernels/test_costs.py"]
    tests += ["--noconftest", "-pno:cacheprovider"]
    with servers.Process([*arm_python, "-m", "pytest", "-q", *tests], **options) as kernels:
        verify = [*arm_python, "-m", "warpcore_cli", "verify", *photos, "--json"]
        verdict = json.loads(subprocess.check_output(verify, **options))
        assert kernels.process.wait() == 0, kernels.log
    native = warpcore.verify(*photos, settings=warpcore.Settings(model_dir=models_dir))
    assert (verdict["same"], verdict["score"]) == (True, pytest.approx(native.score, abs=0.005))
