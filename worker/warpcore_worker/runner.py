"""The coordinator's side of a search on Celery, whose tasks ask a worker to claim a shard of a `Board`."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import redis
from kombu.exceptions import OperationalError

from warpcore.errors import InputError, UnavailableError
from warpcore.execution.work import Control, Finished, Lane, Work, codec
from warpcore.results import Failure
from warpcore_worker.board import Board
from warpcore_worker.connection import check_server, connect
from warpcore_worker.messages import QUEUE, TASK, Delivery, Posting, celery_app
from warpcore_worker.presence import live_workers

_POLL = 0.3  # seconds between polls for shards that nobody is scanning
_LOST_AFTER = 2.0  # seconds after which a task counts as lost, even if it may still be queued
_PATIENCE = 10.0  # seconds that a running search waits for Redis or for a worker to come back
_FIRST_PATIENCE = 1.5  # and that a new one waits
_OUTAGE = (redis.RedisError, OperationalError)


class CeleryRunner:
    """The cluster's `Runner`."""

    def __init__(self, url: str, database: str) -> None:
        check_server(url)
        self._database = database
        self._client, self._app = connect(url), celery_app(url, max_retries=0)

    def workers(self) -> int:
        with contextlib.suppress(*_OUTAGE):
            return live_workers(self._client)
        return 0

    def queue_depth(self) -> int:
        with contextlib.suppress(*_OUTAGE):
            return int(str(self._client.llen(QUEUE)))
        return 0

    def run(self, work: Work, shards: Sequence[Any], control: Control) -> Iterator[Finished[Any]]:
        posting = Posting(database=self._database, task=work.task, work=work.model_dump_json())
        waiting = {
            index: codec(work.task, "shard").dump_json(shard).decode() for index, shard in enumerate(shards)
        }
        give_up = time.monotonic() + (_PATIENCE if control.workers else _FIRST_PATIENCE)
        while waiting:
            try:
                for delivery in self._post(posting, work.lane(), waiting, control):
                    give_up = time.monotonic() + _PATIENCE
                    if delivery is None:
                        continue
                    if isinstance(outcome := delivery.outcome, Failure):
                        kind = InputError if outcome.code == "invalid_option" else UnavailableError
                        raise kind(outcome.code, outcome.detail)
                    result = codec(work.task, "return").validate_json(outcome)
                    yield Finished(delivery.shard, result, delivery.worker)
                problem = UnavailableError(
                    "no_workers", "No worker is running. Start one with `warpcore worker`."
                )
            except _OUTAGE:
                problem = UnavailableError("redis_unavailable", "Redis cannot be reached.")
            if waiting:
                control.check()
                if time.monotonic() > give_up:
                    raise problem
                time.sleep(0.1)

    def _post(
        self, posting: Posting, lane: Lane, waiting: dict[int, str], control: Control
    ) -> Iterator[Delivery | None]:
        """Post the waiting shards; yield deliveries, or None as a sign of life, while there are workers."""
        if not (workers := live_workers(self._client)):
            return
        board, poll = Board.new(self._client, lane), time.monotonic() + _POLL
        sent: dict[int, float] = {}  # when, for each shard that is out
        spare = 1  # a task that waits for the first worker to end its task
        try:
            board.post(posting.model_dump_json(), waiting)
            while waiting:
                control.check()
                if time.monotonic() > poll:
                    leased, workers = board.leased(), live_workers(self._client)
                    if leased is None or not workers:
                        return
                    # In a long queue, a task is more likely waiting than lost.
                    age = _LOST_AFTER if self.queue_depth() > workers else _POLL
                    sent = {n: t for n, t in sent.items() if n in leased or time.monotonic() < t + age}
                    poll = time.monotonic() + _POLL
                # Few shards are out at once, so that searches take turns. Workers find costly ones unasked.
                for shard in itertools.islice(waiting, 0 if lane == "costly" else workers + spare):
                    if shard not in sent:
                        self._app.send_task(TASK, (board.run, shard), ignore_result=True)
                        sent[shard] = time.monotonic()
                if collected := board.collect(0.1):
                    delivery = Delivery.model_validate_json(collected)
                    del waiting[delivery.shard]
                    spare = int(delivery.following is None)
                    if delivery.following is not None:
                        sent[delivery.following] = time.monotonic()
                    yield delivery
                else:
                    yield None
        finally:
            board.remove()
