"""Seconds that a search loses to each fault: `python -m benchmarks.faults`."""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import table
from examples.orl import orl_faces
from tests import rest
from tests.cluster.rig import FAULTS, LONG_SEARCH, Cluster

TARGET = 5.0  # seconds


def timed_search(cluster, probe, fault=None):
    """Return a search's ranking and duration."""
    cluster.heal()
    with ThreadPoolExecutor(1) as pool:
        started = time.perf_counter()
        running = pool.submit(rest.identify, cluster.client, "staff", probe, **LONG_SEARCH)
        if fault:
            cluster.await_scanning()
            fault(cluster)
        return rest.ranking(running.result()), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="searches for each fault")
    repeats, orl, passed = parser.parse_args().repeats, orl_faces(), True
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder, "data"), deadline_seconds=120) as cluster,
    ):
        cluster.fill("staff", orl, people=40, photos=5)
        probe = orl[3, 9]
        expected = timed_search(cluster, probe)[0]  # also fills the caches
        usual = statistics.median(timed_search(cluster, probe)[1] for _ in range(repeats))
        lines = []
        for fault in FAULTS:
            runs = [timed_search(cluster, probe, fault) for _ in range(repeats)]
            lost, same = [seconds - usual for _, seconds in runs], all(found == expected for found, _ in runs)
            name, verdict = fault.__name__.replace("_", " "), "same" if same else "DIFFERENT"
            lines.append((name, statistics.median(lost), max(lost), verdict))
            passed &= same and max(lost) <= TARGET
    title = f"Faults in an exact ctsdp search of 200 faces on two workers, {usual:.2f} s undisturbed"
    table(title, ("Fault", "Median s lost", "Worst s lost", "Ranking"), lines)
    print(f"\nThe same ranking with at most {TARGET:.0f} s lost: {'met' if passed else 'MISSED'}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
