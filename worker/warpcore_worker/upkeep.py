"""Chores that a long-running process repeats."""

import logging
import threading
from collections.abc import Callable

from warpcore_worker.logs import log_failure

_log = logging.getLogger("warpcore.upkeep")
_RESPITE = 2.0  # seconds after a failure, so that an outage does not flood the log


def repeat(chore: Callable[[], object], seconds: float, stop: threading.Event) -> threading.Thread:
    """Run a chore now and after every pause, on a thread of its own, until `stop` is set."""

    def loop() -> None:
        while not stop.is_set():
            try:
                chore()
            except Exception as error:
                log_failure(_log, error)
                stop.wait(_RESPITE)
            stop.wait(seconds)

    thread = threading.Thread(target=loop, name="warpcore-upkeep", daemon=True)
    thread.start()
    return thread
