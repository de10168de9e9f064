"""A search's state in Redis: its shards, their leases, the shared bound and the harvests.

Celery only carries the invitation to take a shard. Its own redelivery takes minutes, so recovery
rests on leases: a shard whose lease is not renewed goes to the next worker that asks.
"""

import contextlib
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from warpcore.recognition.ranking import Hit

LEASE = 1.5  # seconds
RENEWAL = 0.3
MAX_TRIES = 5  # a shard that keeps killing its worker must not kill them all
_IDLE_LIFE = 30  # seconds that a probe outlives a coordinator that died
_BOUND_AGE = 0.002
_WORKERS = "warpcore:workers"

_NOW = "local time = redis.call('TIME'); local now = time[1] + time[2] / 1e6\n"
_IF_OPEN = "if redis.call('EXISTS', KEYS[1]) == 0 then return nil end\n"
_LIKE_RUN = "local function expire(key) redis.call('PEXPIRE', key, redis.call('PTTL', KEYS[1])) end\n"

# KEYS are those of `Board._keys`. A waiting shard is one whose lease ended long ago, in turn.
_CLAIM = f"""{_IF_OPEN}{_NOW}
local shard = redis.call('ZRANGEBYSCORE', KEYS[2], '(1e9', now, 'LIMIT', 0, 1)[1]
    or redis.call('ZRANGEBYSCORE', KEYS[2], 0, 1e9, 'LIMIT', 0, 1)[1]
if not shard then return nil end
redis.call('ZADD', KEYS[2], now + {LEASE}, shard)
local tries = redis.call('HINCRBY', KEYS[1], 'tries ' .. shard, 1)
return {{shard, tries, redis.call('HGET', KEYS[1], 'work'), redis.call('HGET', KEYS[1], shard)}}
"""
_RENEW = f"{_NOW} redis.call('ZADD', KEYS[2], 'XX', now + {LEASE}, ARGV[1])"
_DELIVER = f"""{_IF_OPEN}{_LIKE_RUN}
if redis.call('ZREM', KEYS[2], ARGV[1]) == 1 then redis.call('RPUSH', KEYS[4], ARGV[2]); expire(KEYS[4]) end
"""
_OFFER = f"{_IF_OPEN}{_LIKE_RUN} redis.call('ZADD', KEYS[3], 'LT', ARGV[1], ARGV[2]); expire(KEYS[3])"
_CLAIMABLE = f"{_IF_OPEN}{_NOW} return redis.call('ZCOUNT', KEYS[2], 0, now)"
_ANNOUNCE = f"""{_NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
if ARGV[1] then redis.call('ZADD', KEYS[1], now + {LEASE}, ARGV[1]) end
return redis.call('ZCARD', KEYS[1])
"""


def connect(url: str) -> redis.Redis:
    """Return a client that fails at once, since its callers have their own ways to recover."""
    return redis.Redis.from_url(
        url, socket_timeout=3, socket_connect_timeout=2, max_connections=10_000, retry=Retry(NoBackoff(), 1)
    )


def live_workers(client: redis.Redis, announcing: str | None = None) -> int:
    """Return how many worker processes are alive, first adding the caller if it is one."""
    count: Any = client.eval(_ANNOUNCE, 1, _WORKERS, *filter(None, [announcing]))
    return int(count)


def retire(client: redis.Redis, worker: str) -> None:
    """Stop counting a worker process."""
    client.zrem(_WORKERS, worker)


class Claim(NamedTuple):
    """A leased shard."""

    number: int
    tries: int
    work: bytes
    shard: bytes


class Board:
    """One stage of one search."""

    def __init__(self, client: redis.Redis, run: str) -> None:
        self._client = client
        self._keys = [f"warpcore:{{{run}}}:{part}" for part in ("run", "leases", "bound", "harvests")]

    def post(self, work: str, shards: Mapping[int, str]) -> None:
        """Offer shards, to be taken in the order of their indices."""
        with self._client.pipeline() as pipeline:
            pipeline.hset(
                self._keys[0], mapping={"work": work, **{str(n): shard for n, shard in shards.items()}}
            )
            pipeline.zadd(self._keys[1], {str(index): index for index in shards})
            self._prolong(pipeline)

    def claimable(self) -> int | None:
        """Keep the board alive. Return how many shards want a worker, or None if Redis has lost it."""
        with self._client.pipeline() as pipeline:
            pipeline.eval(_CLAIMABLE, len(self._keys), *self._keys)
            count: int | None = self._prolong(pipeline)[0]
        return count

    def collect(self, seconds: float) -> bytes | None:
        """Wait for the next delivery."""
        popped: Any = self._client.blpop([self._keys[3]], seconds)
        return popped[1] if popped else None

    def remove(self) -> None:
        """Delete everything, the probe included. If Redis is away, it expires."""
        with contextlib.suppress(redis.RedisError):
            self._client.delete(*self._keys)

    def claim(self) -> Claim | None:
        """Lease the next shard, an abandoned one first."""
        claimed = self._script(_CLAIM)
        return Claim(int(claimed[0]), *claimed[1:]) if claimed else None

    def renew(self, index: int) -> None:
        """Extend a lease."""
        self._script(_RENEW, index)

    def deliver(self, index: int, delivery: str) -> None:
        """Hand in a shard's outcome, unless another worker already has."""
        self._script(_DELIVER, index, delivery)

    def offer(self, hit: Hit) -> None:
        """Publish a finished energy. Entries are keyed by identity, so none counts twice."""
        self._script(_OFFER, repr(hit.distance), hit.identity)

    def bound(self, k: int) -> float:
        """Return the k-th best identity's energy."""
        entries: Any = self._client.zrange(self._keys[2], k - 1, k - 1, withscores=True)
        return float(entries[0][1]) if entries else math.inf

    def _script(self, script: str, *arguments: str | int) -> Any:
        return self._client.eval(script, len(self._keys), *self._keys, *map(str, arguments))

    def _prolong(self, pipeline: Any) -> Any:
        for key in self._keys:
            pipeline.expire(key, _IDLE_LIFE)
        return pipeline.execute()


class RedisBound:
    """A `Bound` that workers share through a board."""

    def __init__(self, board: Board, k: int) -> None:
        self._board, self._k = board, k
        self._value, self._read_at = math.inf, -math.inf

    def value(self) -> float:
        if time.monotonic() > self._read_at + _BOUND_AGE:
            self._value, self._read_at = min(self._value, self._board.bound(self._k)), time.monotonic()
        return self._value

    def offer(self, hit: Hit) -> None:
        self._board.offer(hit)
        self._read_at = -math.inf
