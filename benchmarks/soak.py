"""Clients that enroll, identify and delete at once: `python -m benchmarks.soak [--cluster]`.

Each client enrolls an image that no other uses, under a new name. The same image must then find that
name first; once the name is deleted, no search by any client may return it. Beside them, one client
each rebuilds the gallery, exports it, cancels costly searches and abandons costly requests.
"""

import argparse
import collections
import contextlib
import io
import itertools
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.measuring import data, table
from examples.orl import orl_faces
from tests import rest, servers
from tests.cluster.rig import Cluster
from tests.cluster.watching import BEAM, CTRWS, IDENTIFY, Service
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

    def __init__(self, service, orl):
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=2)
        self.client = httpx.Client(base_url=service.api.url, timeout=OVERTIME, limits=limits, trust_env=False)
        self.service, self.orl, self.end = service, orl, 0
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
        kind = "identify, ctsdp" if query else "identify, default"
        reply = self.send(kind, rest.identify, self.client, "staff", image, wait=3600, **query)
        names = [identity for identity, _ in rest.ranking(reply)]
        if len(set(names)) != 5 or name not in (None, names[0]):
            self.wrong.append(f"{query} for {name} ranked {names}")
        self.wrong += [f"{found} was deleted" for found in names if self.deleted.get(found, asked) < asked]

    def visit(self, name, image, random):
        queries, resident = random.choice(QUERIES, 3), random.integers(RESIDENTS)
        self.send("enroll", rest.enroll, self.client, "staff", image, name)
        self.expect_first(name, image, queries[0])
        self.expect_first(f"person {resident}", self.orl[resident, 0], queries[1])
        reply = self.send(
            "delete", self.client.delete, "/v1/galleries/staff/faces", params={"identity": name}
        )
        self.deleted[name] = time.monotonic()
        if reply.json() != {"deleted": 1}:
            self.wrong.append(f"deleting {name} gave {reply.text}")
        self.expect_first(None, image, queries[2])

    def rebuild(self, turn):
        fields = {"recogniser": ("codebook", "sface")[turn % 2]}
        reply = self.send("rebuild", self.client.post, "/v1/galleries/staff/rebuild", json=fields)
        if reply.json()["recogniser"] != fields["recogniser"]:
            self.wrong.append(f"a rebuild gave {reply.text}")

    def export(self, _):
        asked = time.monotonic()
        content = self.send("export", self.client.get, "/v1/galleries/staff/export").content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = {file.partition("/")[0] for file in archive.namelist() if file.endswith(".png")}
            if archive.testzip() or not names >= {f"person {number}" for number in range(RESIDENTS)}:
                self.wrong.append("an export was partial")
        self.wrong += [f"{name} was exported" for name in names if self.deleted.get(name, asked) < asked]

    def cancel(self, turn):
        options = (CTRWS, BEAM)[turn % 2] | {"wait": 1}
        job = self.send("costly search", rest.identify, self.client, "staff", self.orl[0, 9], **options)
        if (
            state := self.send("cancel", self.client.delete, job.headers["location"]).json()["state"]
        ) != "cancelled":
            self.wrong.append(f"a cancelled job is {state}")

    def abandon(self, turn):
        path = ("/v1/verify", "/v1/explain", IDENTIFY)[turn % 3]
        with contextlib.closing(self.service.api.begin(self.service.request(path, (CTRWS, BEAM)[turn % 2]))):
            time.sleep(1)

    def turns(self):
        return itertools.takewhile(lambda _: time.monotonic() < self.end, itertools.count())

    def fail(self, error):
        self.failures.append(getattr(getattr(error, "response", None), "text", repr(error)))

    def disturb(self, step):
        for turn in self.turns():
            try:
                step(turn)
            except (httpx.HTTPError, zipfile.BadZipFile) as error:
                self.fail(error)
            time.sleep(2)

    def run_client(self, number):
        random, image = np.random.default_rng(number), encode(self.orl[number % 40, 1 + number // 40])
        for turn in self.turns():
            try:
                self.visit(f"visitor {number}.{turn}", image, random)
            except httpx.HTTPError as error:
                self.fail(error)
                return  # its face may still be enrolled, and would tie with its next one


def megabytes(services):
    """Memory that the services' processes hold, with shared pages counted once."""
    parents = [psutil.Process(service.process.pid) for service in services]
    processes = [process for parent in parents for process in (parent, *parent.children())]
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def report(title, soak, memory, left):
    lines = [(kind, len(s), *np.percentile(s, [50, 99]) * 1000) for kind, s in sorted(soak.seconds.items())]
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
            cluster = stack.enter_context(Cluster(data_dir, database_url=url, model_dir=data() / "models"))
            api, workers = cluster.api, cluster.workers
        else:
            api, workers = (
                stack.enter_context(servers.Api(data_dir=data_dir, model_dir=data() / "models")),
                [],
            )
        rest.fill(api.client, "staff", people_zip(orl, range(RESIDENTS), [0]))
        for query in QUERIES:  # compiles what the queries need
            rest.ranking(rest.identify(api.client, "staff", orl[0, 0], wait=3600, **query))

        (service := Service(api, workers, orl)).compile()
        soak, memory = Soak(service, orl), []
        for number in range(100):
            soak.send(
                "identify, default, idle", rest.identify, soak.client, "staff", orl[number % RESIDENTS, 0]
            )
        soak.end = time.monotonic() + given.seconds
        steps = (soak.rebuild, soak.export, soak.cancel, soak.abandon)
        with ThreadPoolExecutor(given.clients + len(steps)) as pool:
            disturbers = pool.map(soak.disturb, steps)
            clients = pool.map(soak.run_client, range(given.clients))
            while time.monotonic() < soak.end or len(memory) < 4:
                time.sleep(given.seconds / 60)
                memory.append(megabytes([api, *workers]))
            list(itertools.chain(clients, disturbers))
        service.await_rest()  # fails if abandoned work runs on
        title = f"{given.clients} clients for {given.seconds:.0f} s, {'cluster' if workers else 'embedded'}"
        return 0 if report(title, soak, memory, api.client.get("/v1/galleries/staff").json()["faces"]) else 1


if __name__ == "__main__":
    sys.exit(main())
