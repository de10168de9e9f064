"""How soon costly work stops, and how long it delays a default request: `python -m benchmarks.stopping`."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import table
from examples.orl import orl_faces
from tests import rest, servers
from tests.cluster.rig import Cluster
from tests.cluster.watching import BEAM, CTRWS, IDENTIFY, ITSDP, Service

TARGET = 1.0  # seconds
LOADS = {
    "verify, ctrws": ("/v1/verify", CTRWS),
    "explain, beam-2dw": ("/v1/explain", BEAM),
    "identify, ctrws": (IDENTIFY, CTRWS),
    "identify, beam-2dw": (IDENTIFY, BEAM),
    "identify, itsdp": (IDENTIFY, ITSDP),
    "identify, itsdp by default": (IDENTIFY, {"algorithm": "itsdp", "top_k": 100}),
}


def default_seconds(service, orl):
    started = time.monotonic()
    rest.ranking(rest.identify(service.client, "staff", orl[0, 0]))
    return time.monotonic() - started


def measure(service, orl, path, options):
    """Return the slowest default identify beside four costly requests, and how long those take to stop."""
    request = service.request(path, options | ({"wait": 3600} if path == IDENTIFY else {}))
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(contextlib.closing(service.api.begin(request)))
        service.await_work()
        slowest = max(default_seconds(service, orl) for _ in range(10))
    left = time.monotonic()
    service.await_rest(window=0.2)
    return slowest, time.monotonic() - left


def main():
    orl, lines = orl_faces(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder, "data")) as cluster,
        servers.Api(**cluster.options | {"redis_url": None}) as embedded,
    ):
        cluster.fill("staff", orl, people=40, photos=3)
        for mode, api, workers in (("embedded", embedded, []), ("cluster", cluster.api, cluster.workers)):
            (service := Service(api, workers, orl)).compile()
            default_seconds(service, orl)
            lines += [(mode, name, *measure(service, orl, *load)) for name, load in LOADS.items()]
    table(
        "Four costly requests at once",
        ("Mode", "Requests", "Slowest default identify, s", "Seen idle after, s"),
        lines,
    )
    passed = all(max(line[2:]) <= TARGET for line in lines)
    print(f"\nEach within {TARGET:.0f} s: {'met' if passed else 'MISSED'}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
