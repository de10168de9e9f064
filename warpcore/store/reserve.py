"""Room on the disk that is set aside, because SQLite has to write before it can erase or revoke."""

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from warpcore import limits

_LEAST, _MOST = limits.MB, 64 * limits.MB


class Reserve:
    """A file beside a database, as large as that and its log, within limits."""

    def __init__(self, database: Path) -> None:
        self._path, self._lock = database.with_suffix(".reserve"), threading.Lock()
        self._files = database, database.with_name(f"{database.name}-wal")

    def top_up(self) -> None:
        """Grow with the database, into no more than a quarter of the free room."""
        held, wanted = _size(self._path), min(_MOST, _LEAST + sum(map(_size, self._files)))
        if held < wanted - _LEAST / 2 and self._lock.acquire(blocking=False):
            self._grow(min(wanted, (held + self._free()) // 4) - held)
            self._lock.release()

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Give the room up while a block runs, if the disk is nearly full."""
        if self._free() > _MOST:
            yield
            return
        with self._lock:
            held = _size(self._path)
            self._path.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._grow(held)

    def _grow(self, more: int) -> None:
        with contextlib.suppress(OSError), open(self._path, "ab", opener=_private) as file:
            if (more := min(more, self._free())) > 0 and hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), file.tell(), more)
            elif more > 0:
                file.write(bytes(more))

    def _free(self) -> int:
        with contextlib.suppress(OSError):
            return shutil.disk_usage(self._path.parent).free
        return 0


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
