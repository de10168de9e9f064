"""A cache's coarse grids of one descriptor, which are copied only once a search needs them.

At 8 KB a face they are 25 times all that a default search reads. They lie in the rows of the cache's
columns. A second file has a byte for each row, which is set once that row is on the disk.
"""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warpcore.caches.columns import make_durable, map_rows, open_private
from warpcore.features.pooling import pool
from warpcore.features.table import FeatureName, describe
from warpcore.stopping import checkpoint
from warpcore.store import reading
from warpcore.store.database import Database
from warpcore.store.derived import read_crop
from warpcore.store.gallery_row import GalleryRow
from warpcore.warping.coarse import COARSE_SHAPE

_ROW = np.dtype(("u1", COARSE_SHAPE))


class CoarseGrids:
    """The two files. Whoever writes or erases holds the cache's lock."""

    def __init__(self, folder: Path, token: str, features: FeatureName) -> None:
        self._grids, self._marks = (folder / f"{features}-{token}.{kind}" for kind in ("coarse", "held"))
        self._mapped: tuple[tuple[int, int], NDArray[np.uint8]] | None = None

    def read(self, rows: slice) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
        """Return some rows, and the places among them of those that are missing and may be filled in."""
        count, held = rows.stop - rows.start, np.empty(0, np.intp)
        with contextlib.suppress(OSError, ValueError), self._marks.open("rb") as file:
            file.seek(rows.start)
            marks = np.frombuffer(file.read(count), np.uint8)
            if self._whole():
                mapped, held = self._map()[rows], np.flatnonzero(marks)
                if len(held) == count:
                    return mapped, held[:0]
        grids = np.zeros((count, *COARSE_SHAPE), np.uint8)
        if len(held):
            grids[held] = mapped[held]
        return grids, np.setdiff1d(np.arange(count), held, assume_unique=True)

    def write(self, rows: NDArray[np.intp], grids: NDArray[np.uint8]) -> None:
        """Keep the grids of some rows."""
        if not self._whole():
            self._marks.unlink(missing_ok=True)
            self._grids.unlink(missing_ok=True)
        _overwrite(self._grids, rows.tolist(), [grid.tobytes() for grid in grids])
        _overwrite(self._marks, rows.tolist(), [b"\1"] * len(rows))

    def erase(self, rows: Sequence[int]) -> None:
        """Overwrite some rows with zeros."""
        with contextlib.suppress(FileNotFoundError):
            size = self._grids.stat().st_size
            if written := [row for row in rows if row * _ROW.itemsize < size]:
                _overwrite(self._grids, written, [bytes(_ROW.itemsize)] * len(written))

    def _whole(self) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return self._marks.stat().st_size * _ROW.itemsize <= self._grids.stat().st_size
        return False

    def _map(self) -> NDArray[np.uint8]:
        status, mapped = self._grids.stat(), self._mapped
        if not mapped or mapped[0] != (status.st_ino, status.st_size):
            grids = map_rows(self._grids, _ROW, status.st_size // _ROW.itemsize)
            mapped = self._mapped = (status.st_ino, status.st_size), grids
        return mapped[1]


def fetch(
    database: Database, gallery: GalleryRow, serials: Sequence[int], features: FeatureName
) -> NDArray[np.uint8]:
    """Return the coarse grids of some faces from the database; zeros for one that has been erased."""
    with database.read() as connection:
        stored = reading.by_serial(connection, gallery, serials, "coarse" if features == "sift" else "crop")
    grids = np.zeros((len(serials), *COARSE_SHAPE), np.uint8)
    for grid, row in zip(grids, map(stored.get, serials), strict=True):
        checkpoint()
        if row and features == "sift":
            grid[:] = np.frombuffer(row.coarse, _ROW)[0]
        elif row:
            grid[:] = pool(describe(read_crop(row.crop), features), COARSE_SHAPE[0])
    return grids


def _overwrite(path: Path, rows: Sequence[int], values: Sequence[bytes]) -> None:
    with open_private(path) as file:
        for row, value in zip(rows, values, strict=True):
            file.seek(row * len(value))
            file.write(value)
        make_durable(file)
