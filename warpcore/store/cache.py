"""A host's copy of what a scan reads, shared by its processes and kept in step with the database.

Each column is a file that only grows; an erased face's row is overwritten with zeros. The state
file is written last, so a crash leaves a cache that is merely behind. A cache that looks damaged,
or whose stamp is not in the database's history, is dropped and copied again.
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
from warpcore.store import change_log, reading, rows
from warpcore.store.database import Database
from warpcore.store.gallery_row import GalleryRow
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
    stamp: str
    length: int
    erased: int


class Cache:
    """The cache of one layout of one gallery."""

    def __init__(self, folder: Path, database: Database, signature_size: int) -> None:
        self._folder, self._database, self._kinds = folder, database, _kinds(signature_size)
        self._thread_lock = threading.Lock()
        self._mapped: tuple[tuple[str, int], Columns] | None = None

    def columns(self, gallery: GalleryRow) -> Columns:
        """Return the faces as of the gallery's version, or later; none if it has been rebuilt or deleted."""
        # Readers take no lock, so that a frozen process cannot hold up the others.
        if (state := self._state()) and self._serves(state, gallery) and (columns := self._peek(state)):
            return columns
        with self._locked():
            return self._map(self._update(gallery) or _State("", 0, "", 0, 0))

    def purge(self, gallery: GalleryRow) -> None:
        """Wipe the faces that were erased up to the gallery's version."""
        if (state := self._state()) and not self._holds_erased(state, gallery):
            return
        with self._locked():
            with contextlib.suppress(OSError):  # an erasure must not wait for room on the disk
                self._update(gallery, copy=False)
                return
            _delete(self._folder)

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

    def _serves(self, state: _State, gallery: GalleryRow) -> bool:
        """Say whether the files hold the gallery's version, or a later one of the same history."""
        if state.stamp == gallery.stamp or state.version < gallery.version:
            return state.stamp == gallery.stamp
        with self._database.read() as connection:
            newest = rows.current(connection, gallery)
            return newest is not None and change_log.leads_to(connection, newest, state.version, state.stamp)

    def _holds_erased(self, state: _State, gallery: GalleryRow) -> bool:
        """Say whether the files may hold a face that the database does not."""
        if state.stamp == gallery.stamp:
            return False
        with self._database.read() as connection:
            newest = rows.current(connection, gallery)
            return (
                newest is None
                or not change_log.leads_to(connection, newest, state.version, state.stamp)
                or change_log.erased_since(connection, newest, state.version)
            )

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with self._thread_lock, _folder_lock(self._folder):
            self._folder.parent.mkdir(0o700, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            yield

    def _open(self, name: str) -> IO[bytes]:
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)  # Windows would translate line ends
        return os.fdopen(os.open(self._folder / name, flags, 0o600), "r+b")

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

    def _update(self, gallery: GalleryRow, *, copy: bool = True) -> _State | None:
        """Bring the files to the newest version. If that takes a whole copy, `copy` has to allow it."""
        # The folder exists before the snapshot is taken, so a later erasure finds it and waits for the lock.
        with self._database.read() as connection:
            newest, state = rows.current(connection, gallery), self._state()
            if newest and state and change_log.leads_to(connection, newest, state.version, state.stamp):
                if state.stamp != newest.stamp:
                    state = self._catch_up(connection, state, newest)
                if state.erased <= max(_TOLERATED_GAPS, state.length // 2):
                    return state
            if newest is None or not copy:
                _delete(self._folder)
                return None
            _empty(self._folder)
            return self._catch_up(connection, _State(uuid.uuid4().hex, newest.version, "", 0, 0), newest)

    def _catch_up(self, connection: sa.Connection, state: _State, gallery: GalleryRow) -> _State:
        columns = self._map(state)
        length, last = state.length, int(columns.serial[-1]) if state.length else 0
        owners = change_log.owners_since(connection, gallery, state.version, last)
        with contextlib.ExitStack() as stack:
            files = {name: stack.enter_context(self._open(name)) for name in self._kinds}
            for row in locate(columns, np.array(list(owners), np.int64), erased_too=True).tolist():
                serial = int(columns.serial[row])
                self._reassign(files, row, serial, owners[serial])
            for name, file in files.items():
                file.seek(length * self._kinds[name].itemsize)
                file.truncate()  # what a crash left behind
            while batch := reading.after(connection, gallery, last, _BATCH, *Columns._fields[1:]):
                serials, whose, *blobs = zip(*batch, strict=True)
                parts = [*(np.array(x, np.int64).tobytes() for x in (serials, whose)), *map(b"".join, blobs)]
                for file, part in zip(files.values(), parts, strict=True):
                    file.write(part)
                length, last = length + len(batch), serials[-1]
            for file in files.values():
                file.flush()
                os.fsync(file.fileno())
        erased = state.erased + list(owners.values()).count(change_log.ERASED)
        state = _State(state.token, gallery.version, gallery.stamp, length, erased)
        with self._open("state.new") as file:
            file.truncate(file.write(json.dumps(state).encode()))
        (self._folder / "state.new").replace(self._folder / "state")
        return state

    def _reassign(self, files: dict[str, IO[bytes]], row: int, serial: int, owner: int) -> None:
        values = {"identity": np.int64(owner).tobytes()}
        if owner == change_log.ERASED:
            values |= {name: bytes(self._kinds[name].itemsize) for name in ("signature", "coarse")}
        for name, value in values.items():
            files[name].seek(row * len(value))
            files[name].write(value)
            files[name].flush()
        if owner == change_log.ERASED:
            (self._folder / f"{serial}.grid").unlink(missing_ok=True)


def remove(folder: Path) -> None:
    """Remove a cache, once nobody is writing it. Readers keep what they have mapped."""
    with _folder_lock(folder):
        _delete(folder)


@contextlib.contextmanager
def _folder_lock(folder: Path) -> Iterator[None]:
    """A lock file cannot be removed safely, so caches share a fixed set of them, outside their folders."""
    with storage_errors():
        (locks := folder.parent.with_name("locks")).mkdir(0o700, exist_ok=True)
        with FileLock(locks / f"cache-{folder.name[:2]}", mode=0o600, poll_interval=0.002):
            yield


def _empty(folder: Path) -> None:
    for path in (folder / "state", *folder.iterdir()):
        path.unlink(missing_ok=True)


def _delete(folder: Path) -> None:
    with contextlib.suppress(OSError):
        (folder / "state").unlink()  # first, so that `keep_grid` takes back a file that comes too late
    shutil.rmtree(folder, ignore_errors=True)


def locate(columns: Columns, serials: NDArray[np.int64], *, erased_too: bool = False) -> NDArray[np.intp]:
    """Return the rows of those of `serials` that are present, in the same order."""
    found: NDArray[np.intp] = np.searchsorted(columns.serial, serials)
    inside = found < len(columns.serial)
    found = found[inside][columns.serial[found[inside]] == serials[inside]]
    return found if erased_too else np.compress(columns.identity[found] != 0, found)
