"""The columns of a host's cache, and their files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.recognisers import sketch
from warpcore.recognisers.protocol import Signatures, Sketches
from warpcore.store.reading import Row

_SAMPLE = 1024  # rows that a process checks when it first maps a cache
_SPARE_BITS = 10  # a file has up to two rows to spare for every 2**10


class Columns(NamedTuple):
    """Faces in the order of their serials. A cache's are memory maps."""

    serial: NDArray[np.int64]
    identity: NDArray[np.int64]  # 0 for an erased face
    signature: Signatures
    sketch: Sketches

    @classmethod
    def of(cls, stored: Sequence[Row]) -> "Columns":
        """Return the columns of some rows of serial, identity and signature."""
        serials, owners, blobs = zip(*stored, strict=True)
        signatures = np.frombuffer(b"".join(blobs), np.int8).reshape(len(stored), -1)
        return cls(
            np.array(serials, np.int64), np.array(owners, np.int64), signatures, sketch.sketches(signatures)
        )

    def part(self, rows: slice) -> "Columns":
        """Return a view of some rows."""
        return Columns(self.serial[rows], self.identity[rows], self.signature[rows], self.sketch[rows])

    def look_sound(self) -> bool:
        """Say whether a sample of the rows is free of zeros where a face should be, and of the reverse."""
        sample = self.part(slice(None, None, -max(1, len(self.serial) // _SAMPLE)))
        present = sample.identity != 0
        described = (column.any(axis=1) for column in (sample.signature, sample.sketch))
        return bool(sample.serial.all()) and all(np.array_equal(present, found) for found in described)

    def between(self, first: int, last: int) -> slice:
        """Return the rows with serials from `first` to `last`."""
        return slice(*np.searchsorted(self.serial, [first, last + 1]).tolist())


def row_types(signature_size: int) -> dict[str, np.dtype[Any]]:
    """Return the type of one row of each of the `Columns`."""
    return {
        "serial": np.dtype("i8"),
        "identity": np.dtype("i8"),
        "signature": np.dtype(("i1", (signature_size,))),
        "sketch": np.dtype(("i2", (sketch.size(signature_size),))),
    }


def capacity(length: int) -> int:
    """Return the rows in the file of a column. Those to spare let a map outlast the next enrollments.

    A new map faults in every page again, which takes several times as long as a scan.
    """
    step = 1 << max(length.bit_length() - _SPARE_BITS, 0)
    return -(-length // step) * step


def locate(columns: Columns, serials: NDArray[np.int64], *, erased_too: bool = False) -> NDArray[np.intp]:
    """Return the rows of those of `serials` that are present, in the same order."""
    found: NDArray[np.intp] = np.searchsorted(columns.serial, serials)
    inside = found < len(columns.serial)
    found = found[inside][columns.serial[found[inside]] == serials[inside]]
    return found if erased_too else np.compress(columns.identity[found] != 0, found)


def open_private(path: Path) -> IO[bytes]:
    """Open a file for reading and writing. A new one is for its owner alone."""
    flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)  # Windows would translate line ends
    return os.fdopen(os.open(path, flags, 0o600), "r+b")


def map_rows(path: Path, kind: np.dtype[Any], count: int) -> NDArray[Any]:
    """Map a file's first rows for reading."""
    return np.asarray(np.memmap(path, kind, "r", shape=count)) if count else np.empty(0, kind)


def make_durable(file: IO[bytes]) -> None:
    """Return once what was written is on the disk."""
    file.flush()
    os.fsync(file.fileno())
