"""A whole service for tests and benchmarks, and the faults that can befall it."""

import contextlib
import os
import signal

import redis

from tests import rest, servers
from tests.photos import people_zip
from warpcore.settings import Settings

# All of a hundred identities are ranked, so nothing is pruned and every shard shows in the answer.
LONG_SEARCH = {"algorithm": "ctsdp", "top_k": 100, "wait": 3600}


def huge_search(client, orl, **more):
    """Search the gallery `staff` for as many probes as a request may hold."""
    probes = [("image", face) for face in orl[:32, 9]]
    return rest.upload(client, "/v1/galleries/staff/identify", probes, **LONG_SEARCH | more)


class Cluster:
    """Redis, an API and workers of one process each, on one data folder."""

    def __init__(self, data_dir, workers=2, **settings):
        self.redis = servers.Redis()
        self.options = {"data_dir": data_dir, "redis_url": self.redis.url} | settings
        self.api = servers.Api(**self.options)
        self.workers = [servers.Worker(**self.options) for _ in range(workers)]
        self.client = self.api.client

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.redis)
            stack.enter_context(servers.together(self.api, *self.workers))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def settings(self):
        """For opening the same galleries in this process."""
        return Settings(**self.options)

    def fill(self, gallery, orl, people, photos):
        rest.fill(self.client, gallery, people_zip(orl, range(people), range(photos)))

    def heal(self):
        """Bring back whatever was killed or frozen."""
        everything = (self.redis, self.api, *self.workers)
        for server in everything:
            server.signal(signal.SIGCONT) if server.process.poll() is None else server.launch()
        for server in everything:
            server.wait()

    def boards(self):
        """The keys of searches in Redis."""
        return self.redis.client.keys("warpcore:{*")

    def await_scanning(self):
        """Return once a search has set some energies and every worker holds a lease on its shards."""

        def scanning():
            client = self.redis.client
            with contextlib.suppress(redis.RedisError):
                return any(
                    client.zcard(key) > 4
                    and client.zcount(key.replace(b":bound", b":leases"), 1e9, "inf") >= len(self.workers)
                    for key in client.keys("warpcore:*:bound")
                )

        servers.until(scanning, 300, 0.005)


def kill_a_child(cluster):
    os.kill(servers.until(cluster.workers[0].children)[0], signal.SIGKILL)


def kill_a_worker(cluster):
    cluster.workers[0].kill()


def freeze_a_worker(cluster):
    cluster.workers[0].signal(signal.SIGSTOP)


def kill_and_empty_redis(cluster):
    cluster.redis.kill()
    cluster.redis.start()


FAULTS = (kill_a_child, kill_a_worker, freeze_a_worker, kill_and_empty_redis)
