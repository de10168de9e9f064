"""Run every timing, each in a process of its own, and print Markdown tables."""

import subprocess
import sys

from warpcore.kernels.llvm import target_has

BESIDE_PEERS = ("opencv", "million", "kernels", "search")

runs = [[name] for name in (*BESIDE_PEERS, "people", "access", "interfaces", "integration", "faults")]
if target_has("avx512f"):
    runs += [["avx2", name] for name in BESIDE_PEERS]
for name, *arguments in runs:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
