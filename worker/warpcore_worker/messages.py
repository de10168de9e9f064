"""The Celery application, and the JSON that coordinators and workers exchange."""

from typing import Any

from celery import Celery
from pydantic import BaseModel, ConfigDict

from warpcore.results import Failure
from warpcore_worker.connection import verified

TASK = "warpcore.take_shard"
QUEUE = "warpcore"

RECONNECTION = {"interval_start": 0.2, "interval_step": 0, "interval_max": 0.2}  # seconds
_TRANSPORT = {
    "ack_emulation": False,  # with it, a busy worker can crash when Redis goes away
    "socket_connect_timeout": 2,
    "socket_timeout": 5,
}


class Posting(BaseModel):
    """What is to be done with each shard of a board."""

    model_config = ConfigDict(frozen=True)

    database: str  # its id
    task: str
    work: str  # as JSON


class Delivery(BaseModel):
    """A worker's answer for one shard."""

    model_config = ConfigDict(frozen=True)

    shard: int
    worker: str
    outcome: str | Failure  # the task's result, as JSON
    following: int | None = None  # the shard that the worker has gone on to


def celery_app(url: str, **transport: object) -> Any:
    """Return a Celery application on a Redis server, with further options for its transport."""
    app = Celery("warpcore", broker=verified(url), set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options=_TRANSPORT | RECONNECTION | transport,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=1,
        worker_proc_alive_timeout=60,
    )
    return app
