"""A Debian with Python 3.11, for tests that cannot pull an image."""

import os
import shutil
import subprocess

import pytest


def bootstrap(folder, *options):
    if os.geteuid() or not shutil.which("debootstrap"):
        pytest.skip("needs root and `apt-get install debootstrap`")
    command = ["debootstrap", "--variant=minbase", *options, "bookworm", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
