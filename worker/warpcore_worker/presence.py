"""Which worker processes are alive. As a script, a health check: do any run on this host?"""

import os
import socket
import sys
import time
from typing import Any

import redis

from warpcore.settings import Settings
from warpcore_worker.board import LEASE, NOW
from warpcore_worker.connection import connect

_WORKERS = "warpcore:workers"
_ANNOUNCE = f"""{NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
if ARGV[1] then redis.call('ZADD', KEYS[1], now + {LEASE}, ARGV[1]) end
return redis.call('ZCARD', KEYS[1])
"""


def new_name() -> str:
    """Return a name for this process that no other has had."""
    return f"{socket.gethostname()}/{os.getpid()}/{time.time_ns()}"


def live_workers(client: redis.Redis, announcing: str | None = None) -> int:
    """Return how many worker processes are alive, first adding the caller if it is one."""
    count: Any = client.eval(_ANNOUNCE, 1, _WORKERS, *filter(None, [announcing]))
    return int(count)


def retire(client: redis.Redis, worker: str) -> None:
    """Stop counting a worker process."""
    client.zrem(_WORKERS, worker)


def _alive_here() -> bool:
    url = Settings().redis_url
    if not url or not live_workers(client := connect(url.get_secret_value())):
        return False
    return any(client.zscan_iter(_WORKERS, f"{socket.gethostname()}/*"))


if __name__ == "__main__":
    sys.exit(0 if _alive_here() else "No worker process on this host has announced itself.")
