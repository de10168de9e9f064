"""Stopping work that nobody waits for. Long loops call `checkpoint` between their steps."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_checks: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("checks", default=())


@contextlib.contextmanager
def watched(check: Callable[[], None]) -> Iterator[None]:
    """Have `check` called at every checkpoint of the block, and of what it hands to a compute pool."""
    token = _checks.set((*_checks.get(), check))
    try:
        yield
    finally:
        _checks.reset(token)


def checkpoint() -> None:
    """Raise if the work in hand should stop."""
    for check in _checks.get():
        check()


def stretches(count: int, length: int) -> Iterator[tuple[int, int]]:
    """Cut `range(count)` into (start, stop) pairs, with a checkpoint before each.

    A kernel cannot be interrupted, so one that may run for seconds is called once for each stretch.
    """
    length = max(1, length)
    for start in range(0, count, length):
        checkpoint()
        yield start, min(count, start + length)
