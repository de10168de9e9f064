"""The worker's side of a search on Celery."""

import contextlib
import functools
import itertools
import logging
import os
import threading
import time
from typing import Any

import redis
from celery import signals
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from warpcore.errors import InputError, WarpcoreError
from warpcore.results import Failure
from warpcore.search.scans import Context
from warpcore.search.tasks import TASKS, perform, worker_name
from warpcore.search.warm import warm_scans
from warpcore.settings import Settings
from warpcore.store.catalog import Catalog
from warpcore_worker.board import MAX_TRIES, RENEWAL, Board, Claim, RedisBound, connect
from warpcore_worker.logs import log_failure
from warpcore_worker.messages import RECONNECTION, TASK, Delivery, Posting, celery_app
from warpcore_worker.presence import live_workers, new_name, retire
from warpcore_worker.upkeep import repeat

_log = logging.getLogger("warpcore.worker")
_TASK_SECONDS = 2.0  # after which a task takes no further shard, so that a worker can stop


class _Child:
    """One of a worker's processes."""

    def __init__(self, settings: Settings, url: str) -> None:
        self._settings, self._client = settings, connect(url)
        self._name, self._parent = new_name(), os.getppid()
        self._leased: tuple[Board, int] | None = None
        self._stop = threading.Event()
        repeat(self._beat, RENEWAL, self._stop)
        repeat(lambda: Catalog.open(settings).caches.purge(), 1.0, self._stop)

    def take_shard(self, run: str, shard: int) -> None:
        """Scan a shard, unless another worker has taken it, and go on while no other search waits."""
        board, end = Board(self._client, run), time.monotonic() + _TASK_SECONDS
        # Without Redis the lease runs out, or the coordinator posts the shard again.
        with contextlib.suppress(redis.RedisError):
            if not (claim := board.claim(shard)) or not (posted := board.work()):
                return
            try:
                while claim:
                    self._leased = board, claim.number
                    outcome = self._perform(board, posted, claim)
                    done, claim = claim.number, board.claim_next() if time.monotonic() < end else None
                    delivery = Delivery(
                        shard=done,
                        worker=worker_name(),
                        outcome=outcome,
                        following=claim.number if claim else None,
                    )
                    board.deliver(done, delivery.model_dump_json())
            finally:
                self._leased = None

    def leave(self) -> None:
        """Stop being counted."""
        self._stop.set()
        with contextlib.suppress(redis.RedisError):
            retire(self._client, self._name)

    def _perform(self, board: Board, posted: bytes, claim: Claim) -> str | Failure:
        if claim.tries > MAX_TRIES:
            return Failure(
                code="shard_failed", detail=f"Workers died {MAX_TRIES} times on one shard of this search."
            )
        try:
            posting = Posting.model_validate_json(posted)
            task = TASKS[posting.task]
            context = Context(Catalog.open(self._settings), functools.partial(RedisBound, board))
            work, shard = task.work.model_validate_json(posting.work), task.shard.validate_json(claim.shard)
            return task.result.dump_json(perform(context, work, shard)).decode()
        except WarpcoreError as error:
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
            if leased := self._leased:
                leased[0].renew(leased[1])


class _Consumer(Consumer):  # type: ignore[misc]
    """Celery's own waits up to 30 s between attempts, while searches count on this worker."""

    def ensure_connected(self, connection: Any) -> Any:
        def report(_: Exception, __: float) -> None:
            if next(attempts) % 50 == 0:
                _log.warning("Redis cannot be reached.", extra={"fields": {"code": "redis_unavailable"}})

        attempts = itertools.count()
        return connection.ensure_connection(report, callback=maybe_shutdown, **RECONNECTION)


def run_worker(settings: Settings, concurrency: int) -> int:
    """Serve searches until the process is told to stop, and return the exit code."""
    if settings.redis_url is None:
        raise InputError(
            "missing_setting", "A worker needs WARPCORE_REDIS_URL, such as redis://127.0.0.1:6379/0."
        )
    url, children = settings.redis_url.get_secret_value(), list[_Child]()
    Catalog(settings).database.engine.dispose()  # fails early, and leaves no connection to the children
    warm_scans()

    def start(**_: Any) -> None:
        children.append(_Child(settings, url))

    def take_shard(run: str, shard: int) -> None:
        children[0].take_shard(run, shard)

    app = celery_app(url)
    app.task(name=TASK)(take_shard)
    signals.worker_process_init.connect(start, weak=False)
    signals.worker_process_shutdown.connect(lambda **_: children[0].leave(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Celery then leaves logging alone
    _log.info("worker starting", extra={"fields": {"concurrency": concurrency}})
    quiet = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
    worker = app.Worker(
        concurrency=concurrency, pool_cls="prefork", consumer_cls=_Consumer, redirect_stdouts=False, **quiet
    )
    worker.start()
    return int(worker.exitcode or 0)
