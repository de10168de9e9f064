"""A host's copy of what a scan reads, shared by its processes and kept in step with the database.

Each column is a file that only grows; an erased face's row is overwritten with zeros. The state
file is written last, so a crash leaves a cache that is merely behind. Anything that looks damaged
is dropped and copied again.
"""

import contextlib
import io
import json
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from filelock import FileLock
from numpy.typing import NDArray

from warpcore.errors import storage_errors
from warpcore.imaging.face import CROP_SIDE
from warpcore.kernels.distances import Grid
from warpcore.store import reading, rows
from warpcore.store.database import Database
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import galleries, removals
from warpcore.warping.coarse import COARSE_SHAPE

GRID_SHAPE = (CROP_SIDE, CROP_SIDE, 32)
GRID_BYTES = int(np.prod(GRID_SHAPE))
_BATCH = 1000
_TOLERATED_GAPS = 1000  # erased rows; beyond these and half of all rows, the cache is copied afresh


class Columns(NamedTuple):
    """Memory maps of the faces, in the order of their serials."""

    serial: NDArray[np.int64]
    identity: NDArray[np.int64]  # 0 for an erased face
    signature: NDArray[np.int8]
    coarse: NDArray[np.uint8]


def _kinds(signature_size: int) -> dict[str, np.dtype[Any]]:
    """Return the type of one row of each of the `Columns`."""
    return {
        "serial": np.dtype("i8"),
        "identity": np.dtype("i8"),
        "signature": np.dtype(("i1", (signature_size,))),
        "coarse": np.dtype(("u1", COARSE_SHAPE)),
    }


class _State(NamedTuple):
    token: str  # tells one set of files from its replacement
    version: int
    length: int
    erased: int


class Cache:
    """The cache of one layout of one gallery."""

    def __init__(self, folder: Path, database: Database, signature_size: int) -> None:
        self._folder, self._database, self._kinds = folder, database, _kinds(signature_size)
        self._thread_lock = threading.Lock()
        self._file_lock = FileLock(folder / "lock", mode=0o600, poll_interval=0.002)
        self._mapped: tuple[tuple[str, int], Columns] | None = None

    def columns(self, gallery: GalleryRow) -> Columns:
        """Return the faces as of the gallery's version, or later."""
        # Readers take no lock, so that a frozen process cannot hold up the others.
        if (state := self._state()) and state.version >= gallery.version and (columns := self._peek(state)):
            return columns
        with self._locked():
            state = self._state()
            if state is None or state.erased > max(_TOLERATED_GAPS, state.length // 2):
                state = self._start_afresh(gallery)
            if state.version < gallery.version:
                state = self._catch_up(state, gallery)
            return self._map(state)

    def purge(self, gallery: GalleryRow) -> None:
        """Wipe the faces that were erased up to the gallery's version."""
        state = self._state()
        # Only the restoring of a backup puts a cache ahead of the database.
        if state and state.version > gallery.version and state.version > self._newest_version(gallery):
            with self._locked():
                self._clear()
        elif not state or (state.version < gallery.version and self._erased_since(state, gallery)):
            with self._locked():
                with contextlib.suppress(OSError):  # an erasure must not wait for room on the disk
                    if state := self._state():
                        if state.version < gallery.version:
                            self._catch_up(state, gallery)
                        return
                self._clear()

    def load_grid(self, serial: int, out: Grid) -> bool:
        """Read a face's full SIFT grid into `out`, if it was kept."""
        try:
            with io.FileIO(f"{self._folder}/{serial}.grid") as file:
                # A file cut off by a power failure ends in zeros.
                return file.readinto(out.data) == GRID_BYTES and bool(out[-1, -1, -1])
        except FileNotFoundError:
            return False

    def keep_grid(self, serial: int, grid: Grid) -> None:
        """Keep a face's full SIFT grid, unless it has been erased meanwhile or there is no room."""
        with contextlib.suppress(OSError), self._open(f"{serial}.grid") as file:
            file.write(grid.data)
        # Checked after writing: an erasure marks the row first, and removes the file second.
        columns = self._peek(state) if (state := self._state()) else None
        if not columns or not len(locate(columns, np.array([serial]))):
            (self._folder / f"{serial}.grid").unlink(missing_ok=True)

    def _peek(self, state: _State) -> Columns | None:
        """Map the files without the lock, unless they are being replaced."""
        if (mapped := self._mapped) and mapped[0] == (state.token, state.length):
            return mapped[1]
        with contextlib.suppress(OSError, ValueError):
            columns = self._map(state)
            if (after := self._state()) and after.token == state.token:
                return columns
        return None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with storage_errors(), self._thread_lock:
            self._folder.parent.mkdir(0o700, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            with self._file_lock:
                yield

    def _open(self, name: str) -> IO[bytes]:
        return os.fdopen(os.open(self._folder / name, os.O_RDWR | os.O_CREAT, 0o600), "r+b")

    def _state(self) -> _State | None:
        try:
            state = _State(*json.loads((self._folder / "state").read_bytes()))
            sizes = (
                (self._folder / name).stat().st_size // kind.itemsize for name, kind in self._kinds.items()
            )
            return state if min(sizes) >= state.length else None
        except (OSError, ValueError, TypeError):
            return None

    def _map(self, state: _State) -> Columns:
        arrays = (
            np.asarray(np.memmap(self._folder / name, kind, "r", shape=state.length))
            if state.length
            else np.empty(0, kind)
            for name, kind in self._kinds.items()
        )
        columns = Columns(*arrays)
        self._mapped = (state.token, state.length), columns
        return columns

    def _clear(self) -> None:
        (self._folder / "state").unlink(missing_ok=True)
        for path in self._folder.iterdir():
            if path.name != "lock":
                path.unlink(missing_ok=True)

    def _start_afresh(self, gallery: GalleryRow) -> _State:
        self._clear()
        return self._catch_up(_State(uuid.uuid4().hex, gallery.version, 0, 0), gallery)

    def _newest_version(self, gallery: GalleryRow) -> int:
        query = sa.select(galleries.c.version).where(galleries.c.serial == gallery.serial)
        with self._database.read() as connection:
            return connection.scalar(query) or 0

    def _erased_since(self, state: _State, gallery: GalleryRow) -> list[int]:
        since = (removals.c.gallery == gallery.serial) & (removals.c.version > state.version)
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(removals.c.face).where(since)))

    def _catch_up(self, state: _State, gallery: GalleryRow) -> _State:
        # Beyond the caller's version, so that all who wait for the lock find the work done.
        version = max(state.version, gallery.version, self._newest_version(gallery))
        columns = self._map(state)
        gone = locate(columns, np.array(self._erased_since(state, gallery), np.int64), erased_too=True)
        length, last = state.length, int(columns.serial[-1]) if state.length else 0
        with contextlib.ExitStack() as stack:
            files = {name: stack.enter_context(self._open(name)) for name in self._kinds}
            for row in gone:
                for name in ("identity", "signature", "coarse"):
                    files[name].seek(row * self._kinds[name].itemsize)
                    files[name].write(bytes(self._kinds[name].itemsize))
                    files[name].flush()
                (self._folder / f"{columns.serial[row]}.grid").unlink(missing_ok=True)
            for name, file in files.items():
                file.seek(length * self._kinds[name].itemsize)
                file.truncate()  # what a crash left behind
            while batch := self._fetch(gallery, last):
                serials, owners, *blobs = zip(*batch, strict=True)
                parts = [*(np.array(x, np.int64).tobytes() for x in (serials, owners)), *map(b"".join, blobs)]
                for file, part in zip(files.values(), parts, strict=True):
                    file.write(part)
                length, last = length + len(batch), serials[-1]
            for file in files.values():
                file.flush()
                os.fsync(file.fileno())
        state = state._replace(version=version, length=length, erased=state.erased + len(gone))
        with self._open("state.new") as file:
            file.truncate(file.write(json.dumps(state).encode()))
        (self._folder / "state.new").replace(self._folder / "state")
        return state

    def _fetch(self, gallery: GalleryRow, last: int) -> list[Any]:
        with self._database.read() as connection:
            return list(reading.after(connection, gallery, last, _BATCH, *Columns._fields[1:]))


def locate(columns: Columns, serials: NDArray[np.int64], *, erased_too: bool = False) -> NDArray[np.intp]:
    """Return the rows of those of `serials` that are present, in the same order."""
    found: NDArray[np.intp] = np.searchsorted(columns.serial, serials)
    inside = found < len(columns.serial)
    found = found[inside][columns.serial[found[inside]] == serials[inside]]
    return found if erased_too else np.compress(columns.identity[found] != 0, found)


class Caches:
    """All the caches of this host."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder, self._database = folder, database
        self._open: dict[str, Cache] = {}

    def of(self, gallery: GalleryRow) -> Cache:
        """Return a gallery's cache."""
        layout = gallery.layout
        return self._open.get(layout) or self._open.setdefault(
            layout, Cache(self._folder / layout, self._database, gallery.signature_size)
        )

    def purge(self) -> None:
        """Wipe everything that has been erased from the database."""
        # Listed first: a cache that appears later belongs to a gallery that this query might miss.
        layouts = {path.name for path in self._folder.glob("*")}
        remembered = set(self._open)
        with self._database.read() as connection:
            current = {gallery.layout: gallery for gallery in rows.every(connection)}
        for layout in (layouts | remembered) - current.keys():
            self._open.pop(layout, None)
            shutil.rmtree(self._folder / layout, ignore_errors=True)
        for layout in layouts & current.keys():
            self.of(current[layout]).purge(current[layout])
