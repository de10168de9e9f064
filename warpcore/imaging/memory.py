"""One budget for the memory of all the images that a process's threads work on."""

import contextlib
import ctypes
import sys
import threading
from collections.abc import Iterator

from warpcore import limits

_NEGLIGIBLE = 16 * limits.MB  # up to about 640x480; such an image never waits behind a large one
_LARGE = 170 * limits.MB  # more than a phone's photo of 12 megapixels takes
_TOGETHER = 480 * limits.MB  # an image that needs more waits until it is alone


class Budget:
    """Bytes that threads take and give back, in the order in which they ask."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._queue, self._changed, self._own = threading.Lock(), threading.Condition(), threading.local()

    @contextlib.contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Wait until `size` bytes are free, and hold them.

        A thread's outermost reservation must cover its inner ones, which take nothing: two threads that
        each waited for more could wait for ever.
        """
        if size <= _NEGLIGIBLE or getattr(self._own, "holding", False):
            yield
            return
        size = min(size, self._total)
        with self._queue, self._changed:
            self._changed.wait_for(lambda: self._free >= size)
            self._free -= size
        self._own.holding = True
        try:
            yield
        finally:
            self._own.holding = False
            if size > _LARGE:
                return_freed_memory()
            with self._changed:
                self._free += size
                self._changed.notify()


def return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread: about 50 MB each after a large photo."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


reserve = Budget(_TOGETHER).reserve


def for_search(width: int, height: int) -> int:
    """Return the bytes that a detector needs for an image of this size."""
    return min(45 * width * height, 110 * limits.MB)
