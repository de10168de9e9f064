"""Run a benchmark as on a processor with AVX2 alone: `python -m benchmarks.avx2 opencv`.

ONNX Runtime has no setting for that, so `avx2.c` hides the wider instructions from every library at once.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECK = """
import cv2, llvmlite.binding, numpy
assert not llvmlite.binding.get_host_cpu_features()["avx512f"] and not cv2.checkHardwareSupport(13)
assert not numpy._core._multiarray_umath.__cpu_features__["AVX512F"]
"""


def main(name, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), f"{folder}/avx2.so"
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        held = os.environ | {
            "LD_PRELOAD": library,
            "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL",  # it asks before the library is loaded
            "NUMBA_CPU_NAME": "znver3",
            "YARDSTICK_ARCH": "znver3",
            "OPENBLAS_CORETYPE": "Haswell",
        }
        subprocess.run([sys.executable, "-c", CHECK], env=held, check=True)
        print("\n## Held to AVX2", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], env=held, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
