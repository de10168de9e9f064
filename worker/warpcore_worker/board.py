"""A search's state in Redis: its shards, their leases, the shared bound and the results.

A Celery task only asks a worker to take a shard. Celery's own redelivery takes minutes, so recovery
rests on leases: a shard without one is offered again. A task that finds no free shard returns at once.
While only one board is up, a worker goes on to the next shard without waiting for another task.
"""

import contextlib
import math
import time
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import redis

from warpcore.execution.work import Bound, Lane

LEASE = 1.5  # seconds
RENEWAL = 0.2
MAX_TRIES = 5  # a shard that keeps killing its worker must not kill them all
_IDLE_LIFE = 30  # seconds that a probe outlives a coordinator that died
_BOUND_AGES = 0.02, 0.25  # seconds between readings, at first and once the bound has settled
_BOARDS = "warpcore:boards"  # the runs that are up, scored by when they count as gone

NOW = "local time = redis.call('TIME'); local now = time[1] + time[2] / 1e6\n"
_IF_OPEN = "if redis.call('EXISTS', KEYS[1]) == 0 then return nil end\n"
_LIKE_RUN = "local function expire(key) redis.call('PEXPIRE', key, redis.call('PTTL', KEYS[1])) end\n"

# KEYS are those of `Board._keys`. An undelivered shard's score is the end of its lease, at first its index.
_LEASE = f"""
redis.call('ZADD', KEYS[2], now + {LEASE}, shard)
local tries = redis.call('HINCRBY', KEYS[1], 'tries ' .. shard, 1)
return {{tonumber(shard), tries, redis.call('HGET', KEYS[1], shard)}}
"""
_CLAIM = f"""{_IF_OPEN}{NOW}
local shard = ARGV[1]
local lease = redis.call('ZSCORE', KEYS[2], shard)
if not lease or tonumber(lease) > now then return nil end
{_LEASE}"""
_CLAIM_FREE = f"""{_IF_OPEN}{NOW}
local shard = redis.call('ZRANGEBYSCORE', KEYS[2], 0, now, 'LIMIT', 0, 1)[1]
if not shard or (ARGV[1] == 'alone' and redis.call('ZCOUNT', KEYS[5], now, '+inf') > 1) then return nil end
{_LEASE}"""
_RENEW = f"""{NOW}
redis.call('ZADD', KEYS[2], 'XX', now + {LEASE}, ARGV[1])
return redis.call('ZSCORE', KEYS[2], ARGV[1])
"""
_LIVE_BOARDS = f"{NOW} return redis.call('ZRANGEBYSCORE', KEYS[1], now, '+inf')"
_DELIVER = f"""{_IF_OPEN}{_LIKE_RUN}
if redis.call('ZREM', KEYS[2], ARGV[1]) == 1 then redis.call('RPUSH', KEYS[4], ARGV[2]); expire(KEYS[4]) end
"""
_OFFER = f"{_IF_OPEN}{_LIKE_RUN} redis.call('ZADD', KEYS[3], 'LT', ARGV[1], ARGV[2]); expire(KEYS[3])"
_REMOVE = "redis.call('DEL', unpack(KEYS, 1, 4)); redis.call('ZREM', KEYS[5], ARGV[1])"
_PROLONG = f"""{_IF_OPEN}{NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[5], 0, now)
redis.call('ZADD', KEYS[5], now + {LEASE}, ARGV[1])
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, {_IDLE_LIFE}) end
return redis.call('ZRANGEBYSCORE', KEYS[2], now, '+inf')
"""


class Claim(NamedTuple):
    """A leased shard."""

    number: int
    tries: int
    shard: bytes


class Board:
    """One stage of one search."""

    def __init__(self, client: redis.Redis, run: str) -> None:
        self._client, self.run = client, run
        self._keys = [f"warpcore:{{{run}}}:{part}" for part in ("run", "leases", "bound", "results")]
        self._keys.append(_BOARDS)

    @classmethod
    def new(cls, client: redis.Redis, lane: Lane) -> "Board":
        """Return a board that is not up yet. Its name begins with its lane."""
        return cls(client, f"{lane}-{uuid.uuid4().hex}")

    @property
    def lane(self) -> str:
        """The lane of its shards."""
        return self.run.partition("-")[0]

    def post(self, work: str, shards: Mapping[int, str]) -> None:
        """Put up shards, by their indices."""
        with self._client.pipeline() as pipeline:
            pipeline.hset(
                self._keys[0], mapping={"work": work, **{str(n): shard for n, shard in shards.items()}}
            )
            pipeline.zadd(self._keys[1], {str(index): index for index in shards})
            pipeline.eval(_PROLONG, len(self._keys), *self._keys, self.run).execute()

    def leased(self) -> set[int] | None:
        """Keep the board alive. Return the shards that are being scanned, or None if Redis has lost it."""
        shards = self._script(_PROLONG, self.run)
        return None if shards is None else set(map(int, shards))

    def collect(self, seconds: float) -> bytes | None:
        """Wait for the next delivery."""
        popped: Any = self._client.blpop([self._keys[3]], seconds)
        return popped[1] if popped else None

    def remove(self) -> None:
        """Delete everything, the probe included. If Redis is away, it expires."""
        with contextlib.suppress(redis.RedisError):
            self._script(_REMOVE, self.run)

    def work(self) -> bytes | None:
        """Return what is to be done with each shard, if the board is still up."""
        return cast(bytes | None, self._client.hget(self._keys[0], "work"))

    def claim(self, index: int) -> Claim | None:
        """Lease a shard, unless it is leased or delivered."""
        claimed = self._script(_CLAIM, index)
        return Claim(*claimed) if claimed else None

    def claim_next(self) -> Claim | None:
        """Lease the first free shard, unless another search is waiting its turn."""
        claimed = self._script(_CLAIM_FREE, "alone")
        return Claim(*claimed) if claimed else None

    def claim_any(self) -> Claim | None:
        """Lease the first free shard."""
        claimed = self._script(_CLAIM_FREE)
        return Claim(*claimed) if claimed else None

    def renew(self, index: int) -> bool:
        """Extend a lease. Return False if the shard has been delivered or the board is gone."""
        return self._script(_RENEW, index) is not None

    def deliver(self, index: int, delivery: str) -> None:
        """Hand in a shard's outcome, unless another worker already has."""
        self._script(_DELIVER, index, delivery)

    def offer(self, key: int, value: float) -> None:
        """Publish a value for the bound."""
        self._script(_OFFER, repr(value), key)

    def bound(self, k: int) -> float:
        """Return the k-th lowest value."""
        entries: Any = self._client.zrange(self._keys[2], k - 1, k - 1, withscores=True)
        return float(entries[0][1]) if entries else math.inf

    def _script(self, script: str, *arguments: str | int) -> Any:
        return self._client.eval(script, len(self._keys), *self._keys, *map(str, arguments))


def boards_in(client: redis.Redis, lane: Lane) -> list[Board]:
    """Return a lane's boards whose coordinators are alive."""
    runs: Any = client.eval(_LIVE_BOARDS, 1, _BOARDS)
    return [board for run in runs if (board := Board(client, run.decode())).lane == lane]


class RedisBound(Bound):
    """A `Bound` that workers share through a board."""

    def __init__(self, board: Board, k: int) -> None:
        self._board, self._k = board, k
        self._value, self._started, self._due = math.inf, time.monotonic(), -math.inf

    def value(self) -> float:
        if (now := time.monotonic()) > self._due:
            self._value = min(self._value, self._board.bound(self._k))
            self._due = now + min(_BOUND_AGES[0] + (now - self._started) / 4, _BOUND_AGES[1])
        return self._value

    def offer(self, key: int, value: float) -> None:
        self._board.offer(key, value)
        self._due = -math.inf
