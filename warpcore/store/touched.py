"""Telling a caller which faces its work has changed, for the audit trail."""

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

from warpcore.store.names import face_id

_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


@contextlib.contextmanager
def collecting(face_ids: list[str]) -> Iterator[None]:
    """Add to a list the ids of the faces that the block touches."""
    token = _collector.set(face_ids)
    try:
        yield
    finally:
        _collector.reset(token)


def touched(serials: Iterable[int]) -> None:
    """Report some faces, if anybody is collecting."""
    if (face_ids := _collector.get()) is not None:
        face_ids.extend(map(face_id, serials))
