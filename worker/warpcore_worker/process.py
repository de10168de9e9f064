"""Starting a Celery worker and its processes.

A process that is spawned instead of forked, as on macOS, inherits nothing. It imports this module and
reads the settings from the environment, so the task and the signals are connected at import.
"""

import functools
import itertools
import logging
import threading
from typing import Any

from celery import shared_task, signals
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from warpcore.catalog import Catalog
from warpcore.errors import InputError, WarpcoreError
from warpcore.gallery.warm import warm_recipe, warm_scan
from warpcore.inference import providers
from warpcore.recognisers import table
from warpcore.settings import Settings
from warpcore_worker import precompile
from warpcore_worker.child import Child
from warpcore_worker.connection import check_server
from warpcore_worker.logs import configure_logging
from warpcore_worker.messages import RECONNECTION, TASK, celery_app

_log = logging.getLogger("warpcore.worker")


def _redis_url(settings: Settings) -> str:
    if settings.redis_url is None:
        raise InputError(
            "missing_setting", "A worker needs WARPCORE_REDIS_URL, such as redis://127.0.0.1:6379/0."
        )
    return settings.redis_url.get_secret_value()


@functools.cache
def _child() -> Child:
    warm_scan(table.built_in())
    if providers.chosen():  # aside, since Celery gives a process only seconds to start
        threading.Thread(target=_start_networks, daemon=True).start()
    return Child(settings := Settings(), _redis_url(settings))


def _start_networks() -> None:
    """Load the default networks, so that the log says what runs them. An accelerator survives no fork."""
    try:
        catalog = Catalog.open()
        warm_recipe(recipe := catalog.newest_recipe(), catalog.detector(recipe.detector))
    except WarpcoreError as error:
        _log.error(error.message, extra={"fields": {"code": error.code}})


def _take_shard(run: str, shard: int) -> None:
    _child().take_shard(run, shard)


shared_task(name=TASK)(_take_shard)
signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)  # in place of Celery's own
signals.worker_process_init.connect(lambda **_: _child(), weak=False)
signals.worker_process_shutdown.connect(lambda **_: _child().leave(), weak=False)


class _Consumer(Consumer):  # type: ignore[misc]
    """Celery's own waits up to 30 s between attempts, while searches count on this worker."""

    def ensure_connected(self, connection: Any) -> Any:
        def report(_: Exception, __: float) -> None:
            if next(attempts) % 50 == 0:
                _log.warning("Redis cannot be reached.", extra={"fields": {"code": "redis_unavailable"}})

        attempts = itertools.count()
        return connection.ensure_connection(report, callback=maybe_shutdown, **RECONNECTION)


def run_worker(concurrency: int | None) -> int:
    """Serve searches until the process is told to stop, and return the exit code."""
    url, concurrency = _redis_url(settings := Settings()), concurrency or settings.threads
    check_server(url)
    Catalog(settings).database.engine.dispose()  # fails early, and leaves no connection to the children
    warm_scan(table.built_in())  # once, before the fork
    precompile.start(settings)
    app = celery_app(url)
    app.conf.imports = [__name__]
    _log.info("worker starting", extra={"fields": {"concurrency": concurrency}})
    quiet = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
    worker = app.Worker(
        concurrency=concurrency, pool_cls="prefork", consumer_cls=_Consumer, redirect_stdouts=False, **quiet
    )
    worker.start()
    return int(worker.exitcode or 0)
