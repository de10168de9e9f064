"""Keeping matrix products on the calling thread."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []  # one for each caller inside; the first restores the original setting


@functools.cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def _turn() -> Iterator[None]:
    """threadpoolctl ignores all threads but the first that set a limit, so each gives that role up."""
    with _lock:
        yield
        OpenBLASController.clear_controlling_thread()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Turn BLAS's own threads off meanwhile.

    They compete with ours, and change the rounding, so that a face's template would depend on them.
    """
    with _turn():
        needless = _limits or all(library.num_threads == 1 for library in _controller().lib_controllers)
        _limits.append(None if needless else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _turn():
            if limit := _limits.pop():
                limit.restore_original_limits()
