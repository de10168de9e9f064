"""Speed and memory measurements, for Linux. `python -m benchmarks` runs the timings."""

import os

from warpcore_cli.common import use_own_threads

use_own_threads()
os.environ.setdefault("WARPCORE_PRECOMPILE", "0")  # it would run beside the timings
