"""The coordinator's side of a search on Celery."""

import contextlib
import json
import time
import uuid
from collections.abc import Iterator, Sequence

import redis
from kombu.exceptions import OperationalError

from warpcore.errors import UnavailableError
from warpcore.recognition.work import Control, Harvest, Shard, Work
from warpcore.results import Failure
from warpcore_worker.board import Board, connect, live_workers
from warpcore_worker.messages import QUEUE, TASK, Delivery, celery_app

_WAVE = 0.5  # seconds between fresh invitations, which replace any that were lost
_PATIENCE = 10.0  # seconds that a running search waits for Redis or for a worker to come back
_FIRST_PATIENCE = 1.5  # and that a new one waits
_OUTAGE = (redis.RedisError, OperationalError)


class CeleryRunner:
    """The cluster's `Runner`."""

    def __init__(self, url: str) -> None:
        self._client, self._app = connect(url), celery_app(url)

    def workers(self) -> int:
        with contextlib.suppress(*_OUTAGE):
            return live_workers(self._client)
        return 0

    def queue_depth(self) -> int:
        with contextlib.suppress(*_OUTAGE):
            return int(str(self._client.llen(QUEUE)))
        return 0

    def run(self, work: Work, shards: Sequence[Shard], control: Control) -> Iterator[Harvest]:
        waiting = {index: json.dumps(shard) for index, shard in enumerate(shards)}
        patience = _PATIENCE if control.workers else _FIRST_PATIENCE
        give_up = time.monotonic() + patience
        while waiting:
            try:
                for delivery in self._attempt(work, waiting, control):
                    give_up = time.monotonic() + _PATIENCE
                    if delivery and isinstance(delivery.outcome, Failure):
                        raise UnavailableError(delivery.outcome.code, delivery.outcome.detail)
                    if (
                        delivery
                        and isinstance(delivery.outcome, Harvest)
                        and waiting.pop(delivery.shard, None)
                    ):
                        yield delivery.outcome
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

    def _attempt(self, work: Work, waiting: dict[int, str], control: Control) -> Iterator[Delivery | None]:
        """Post the waiting shards; yield deliveries, or None as a sign of life, while there are workers."""
        if not (workers := live_workers(self._client)):
            return
        run, wave, next_wave = uuid.uuid4().hex, 0, 0.0
        board = Board(self._client, run)
        try:
            board.post(work.model_dump_json(), waiting)
            unclaimed: int | None = len(waiting)
            while waiting:
                control.check()
                if time.monotonic() > next_wave:
                    if wave:
                        unclaimed, workers = board.claimable(), live_workers(self._client)
                    if unclaimed is None or not workers:
                        return
                    wave, next_wave = wave + 1, time.monotonic() + _WAVE
                    for _ in range(invitations := min(unclaimed, workers + 1)):
                        self._invite(run, wave)
                    spare = unclaimed - invitations
                collected = board.collect(0.1)
                delivery = Delivery.model_validate_json(collected) if collected else None
                # Only the newest wave is kept up, so a search never fills the queue ahead of others.
                if delivery and delivery.wave == wave and spare:
                    spare -= 1
                    self._invite(run, wave)
                yield delivery
        finally:
            board.remove()

    def _invite(self, run: str, wave: int) -> None:
        self._app.send_task(TASK, (run, wave), ignore_result=True)
