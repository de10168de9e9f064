"""One of a worker's processes: taking shards from boards, in three lanes.

Celery's tasks bring the brief and the long shards, one at a time. While it is busy with a long one,
a second thread takes the brief shards that would otherwise wait. A costly shard could hold up Celery's
queue for hours, so no task is sent for it and a third thread looks for those.
"""

import contextlib
import functools
import logging
import os
import threading
import time
from collections.abc import Iterator

import redis

import warpcore.jobs.kinds  # noqa: F401  (loads every task)
from warpcore.catalog import Catalog
from warpcore.errors import UnavailableError, WarpcoreError
from warpcore.execution.threads import worker_name
from warpcore.execution.work import TASKS, Context, Control, Lane, codec
from warpcore.results import Failure
from warpcore.settings import Settings
from warpcore.stopping import watched
from warpcore_worker.board import MAX_TRIES, RENEWAL, Board, Claim, RedisBound, boards_in
from warpcore_worker.connection import connect
from warpcore_worker.logs import log_failure
from warpcore_worker.messages import Delivery, Posting
from warpcore_worker.presence import live_workers, new_name, retire
from warpcore_worker.upkeep import repeat

_log = logging.getLogger("warpcore.worker")
_TASK_SECONDS = 2.0  # after which a task takes no further shard, so that a worker can stop
_BRIEF_POLL, _COSTLY_POLL = 0.02, 0.1  # seconds between polls for a lane's boards


class Child:
    """The threads of a process, and the leases that they hold."""

    def __init__(self, settings: Settings, url: str) -> None:
        self._settings, self._client = settings, connect(url)
        self._name, self._parent = new_name(), os.getppid()
        self._leases: dict[tuple[Board, int], Control] = {}
        self._in_long_task, self._stop = False, threading.Event()
        repeat(self._beat, RENEWAL, self._stop)
        repeat(lambda: self._poll("brief") if self._in_long_task else None, _BRIEF_POLL, self._stop)
        repeat(lambda: self._poll("costly"), _COSTLY_POLL, self._stop)
        repeat(lambda: Catalog.open(settings).caches.purge(), 1.0, self._stop)

    def take_shard(self, run: str, shard: int) -> None:
        """Scan a shard, unless another worker has taken it."""
        board = Board(self._client, run)
        self._in_long_task = board.lane == "long"
        try:
            # Without Redis the lease runs out, or the coordinator posts the shard again.
            with contextlib.suppress(redis.RedisError):
                self._scan(board, board.claim(shard))
        finally:
            self._in_long_task = False

    def leave(self) -> None:
        """Stop being counted."""
        self._stop.set()
        with contextlib.suppress(redis.RedisError):
            retire(self._client, self._name)

    def _poll(self, lane: Lane) -> None:
        """Take a free shard of each of a lane's boards in turn, until none has any."""
        found = True
        with contextlib.suppress(redis.RedisError):
            while found and not self._stop.is_set():
                found = False
                for board in boards_in(self._client, lane):
                    found |= self._scan(board, board.claim_any())

    def _scan(self, board: Board, claim: Claim | None) -> bool:
        """Scan a shard, and further ones while no other search waits. Return whether there was any."""
        if not claim or not (posted := board.work()):
            return False
        end = time.monotonic() + _TASK_SECONDS
        while claim:
            with self._holding(board, claim.number):
                outcome = self._perform(board, posted, claim)
            done, claim = claim.number, board.claim_next() if time.monotonic() < end else None
            delivery = Delivery(
                shard=done, worker=worker_name(), outcome=outcome, following=claim.number if claim else None
            )
            board.deliver(done, delivery.model_dump_json())
        return True

    @contextlib.contextmanager
    def _holding(self, board: Board, shard: int) -> Iterator[None]:
        """Keep a lease alive, and stop the block once nobody needs its shard."""
        self._leases[board, shard] = control = Control()
        try:
            with watched(control.check):
                yield
        finally:
            del self._leases[board, shard]

    def _perform(self, board: Board, posted: bytes, claim: Claim) -> str | Failure:
        if claim.tries > MAX_TRIES:
            return Failure(
                code="shard_failed", detail=f"Workers died {MAX_TRIES} times on one shard of this search."
            )
        try:
            posting = Posting.model_validate_json(posted)
            context = Context(Catalog.open(self._settings), functools.partial(RedisBound, board))
            if posting.database != context.catalog.database.id:
                message = (
                    "A worker sees another database than the API. Give both the same WARPCORE_DATABASE_URL."
                )
                raise UnavailableError("different_database", message)
            work = TASKS[posting.task].model_validate_json(posting.work)
            shard = codec(work.task, "shard").validate_json(claim.shard)
            result = work.for_sending(context.catalog, shard, work.perform(context, shard))
            return codec(work.task, "return").dump_json(result).decode()
        except WarpcoreError as error:
            if error.code != "cancelled":
                log_failure(_log, error)
            return Failure(code=error.code, detail=error.message)
        except redis.RedisError:
            raise
        except Exception as error:
            log_failure(_log, error)
            return Failure(code="shard_failed", detail="A worker failed on this search; its log says where.")

    def _beat(self) -> None:
        if os.getppid() != self._parent:
            os._exit(1)  # no task can reach a child whose parent was killed
        with contextlib.suppress(redis.RedisError):
            live_workers(self._client, self._name)
            for (board, shard), control in self._leases.copy().items():
                control.cancelled = not board.renew(shard)
