"""Speed and memory measurements, for Linux. `python -m benchmarks` runs the timings."""

from warpcore_cli.common import use_own_threads

use_own_threads()
