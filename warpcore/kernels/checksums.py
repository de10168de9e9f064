"""Pickles that end in a checksum, for cached files that a crash or a bad disk may have damaged."""

import pickle
import zlib
from typing import Any


def added(pickled: bytes) -> bytes:
    """Return a pickle with its checksum after it."""
    return pickled + _checksum(pickled)


def unpickled(data: bytes) -> Any:
    """Load what `added` returned, or raise `ValueError` if it has changed since."""
    if _checksum(memoryview(data)[:-4]) != data[-4:]:
        raise ValueError("The file is damaged.")
    return pickle.loads(data)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data, 1).to_bytes(4)  # starting from 0, four zero bytes would pass
