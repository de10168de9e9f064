"""Clients that enroll, identify and delete at once: `python -m benchmarks.soak [--cluster]`.

Each client enrolls an image that no other uses, under a new name. The same image must then find that
name first; once the name is deleted, no search by any client may return it.
"""

import argparse
import collections
import contextlib
import itertools
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.measuring import table
from examples.orl import orl_faces
from tests import rest, servers
from tests.cluster.rig import Cluster
from tests.photos import encode, people_zip

QUERIES = (
    {},
    {},
    {"algorithm": "ctsdp", "search": "fast", "grid": 16},
    {"algorithm": "ctsdp", "search": "exact", "grid": 16},
)
RESIDENTS = 40  # people who stay enrolled, with their first photo
GROWTH = 1.10  # of memory from the third quarter of the run to the last, beyond which it is not level
OVERTIME = 120  # seconds that a request may take


class Soak:
    """The clients, and what they saw."""

    def __init__(self, url, orl, seconds):
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=2)
        self.client = httpx.Client(base_url=url, timeout=OVERTIME, limits=limits, trust_env=False)
        self.orl, self.end = orl, time.monotonic() + seconds
        self.seconds = collections.defaultdict(list)
        self.refusals, self.failures, self.wrong = [], [], []
        self.deleted = {}  # name: when the deletion was acknowledged

    def send(self, kind, request, *arguments, **fields):
        """Return a successful reply, trying again for as long as the service says that it is overloaded."""
        started = time.monotonic()
        while (reply := request(*arguments, **fields)).status_code == 503:
            if reply.json()["code"] != "overloaded" or time.monotonic() > started + OVERTIME:
                break
            self.refusals.append(kind)
            time.sleep(int(reply.headers["retry-after"]))
        self.seconds[kind].append(time.monotonic() - started)
        return reply.raise_for_status()

    def expect_first(self, name, image, query):
        asked = time.monotonic()
        reply = self.send("identify", rest.identify, self.client, "soak", image, wait=3600, **query)
        names = [identity for identity, _ in rest.ranking(reply)]
        if len(set(names)) != 5 or name not in (None, names[0]):
            self.wrong.append(f"{query} for {name} ranked {names}")
        self.wrong += [f"{found} was deleted" for found in names if self.deleted.get(found, asked) < asked]

    def visit(self, name, image, random):
        queries, resident = random.choice(QUERIES, 3), random.integers(RESIDENTS)
        self.send("enroll", rest.enroll, self.client, "soak", image, name)
        self.expect_first(name, image, queries[0])
        self.expect_first(f"person {resident}", self.orl[resident, 0], queries[1])
        reply = self.send("delete", self.client.delete, "/v1/galleries/soak/faces", params={"identity": name})
        self.deleted[name] = time.monotonic()
        if reply.json() != {"deleted": 1}:
            self.wrong.append(f"deleting {name} gave {reply.text}")
        self.expect_first(None, image, queries[2])

    def run_client(self, number):
        random, image = np.random.default_rng(number), encode(self.orl[number % 40, 1 + number // 40])
        for turn in itertools.takewhile(lambda _: time.monotonic() < self.end, itertools.count()):
            try:
                self.visit(f"visitor {number}.{turn}", image, random)
            except httpx.HTTPError as error:
                self.failures.append(getattr(getattr(error, "response", None), "text", repr(error)))
                return  # its face may still be enrolled, and would tie with its next one


def megabytes(services):
    """Memory that the services' processes hold, with shared pages counted once."""
    parents = [psutil.Process(service.process.pid) for service in services]
    processes = [process for parent in parents for process in (parent, *parent.children())]
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def report(title, soak, memory, left):
    lines = [(kind, len(s), *np.percentile(s, [50, 99]) * 1000) for kind, s in soak.seconds.items()]
    table(title, ("Request", "Count", "Median ms", "99% ms"), lines)
    quarters = [np.median(part) for part in np.array_split(memory, 4)]
    level = quarters[3] <= GROWTH * quarters[2]
    print("\nMemory by quarter, MB:", *(f"{q:.0f}" for q in quarters), "(level)" if level else "(GROWING)")
    print(f"Wrong answers: {len(soak.wrong)}. Errors: {len(soak.failures)}.")
    print(f"Deliberate 503s: {len(soak.refusals)}.")
    print(f"Faces left: {left}, of {RESIDENTS} expected.")
    for text, count in collections.Counter(soak.wrong + soak.failures).most_common(5):
        print(f"  {count} x {text}")
    return level and left == RESIDENTS and not soak.wrong and not soak.failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=64, choices=range(1, 361), metavar="1..360")
    parser.add_argument("--cluster", action="store_true", help="use Redis, PostgreSQL and two workers")
    given, orl = parser.parse_args(), orl_faces()
    with contextlib.ExitStack() as stack:
        data_dir = Path(stack.enter_context(tempfile.TemporaryDirectory()), "data")
        if given.cluster:
            url = stack.enter_context(servers.Postgres()).new_database()
            cluster = stack.enter_context(Cluster(data_dir, database_url=url))
            api, workers = cluster.api, cluster.workers
        else:
            api, workers = stack.enter_context(servers.Api(data_dir=data_dir)), []
        rest.fill(api.client, "soak", people_zip(orl, range(RESIDENTS), [0]))
        for query in QUERIES:  # compiles what the queries need
            rest.ranking(rest.identify(api.client, "soak", orl[0, 0], wait=3600, **query))

        soak, memory = Soak(api.url, orl, given.seconds), []
        with ThreadPoolExecutor(given.clients) as pool:
            clients = pool.map(soak.run_client, range(given.clients))
            while time.monotonic() < soak.end or len(memory) < 4:
                time.sleep(given.seconds / 60)
                memory.append(megabytes([api, *workers]))
            list(clients)
        title = f"{given.clients} clients for {given.seconds:.0f} s, {'cluster' if workers else 'embedded'}"
        return 0 if report(title, soak, memory, api.client.get("/v1/galleries/soak").json()["faces"]) else 1


if __name__ == "__main__":
    sys.exit(main())
