"""Run every timing, each in a process of its own, and print Markdown tables."""

import subprocess
import sys

for name in ("kernels", "search", "scale", "million", "interfaces", "faults"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
