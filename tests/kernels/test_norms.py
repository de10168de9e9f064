import collections
import os
import re
import subprocess
import sys
from pathlib import Path


def test_distances_use_vector_instructions_on_aarch64():
    assembly = subprocess.run(
        [sys.executable, "-m", "tests.kernels.aarch64"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    blocks = [
        collections.Counter(
            re.findall(r"^\t([a-z]\w*(?:\tv\d+\.\w+)?)", re.sub(r"v\d+\.", "v0.", block), re.M)
        )
        for block in re.split(r"^(?:\.LBB|// %bb)", assembly, flags=re.M)
    ]
    (l1,) = (block for block in blocks if block["umax\tv0.16b"])
    (l2,) = (block for block in blocks if block["fsqrt\tv0.4s"])
    vectors = 32 * 32 // 16  # in a block of 32 pixels, of 32 bytes each
    assert l1["umax\tv0.16b"] == l2["uabd\tv0.16b"] == vectors
    # Three for the arithmetic, one to load, and two for all else. Scalar code takes several a byte.
    assert l1.total() <= 6 * vectors
