"""A host's copy of what a scan reads, shared by its processes and kept in step with the database.

Each column is a file that only grows; an erased face's row is overwritten with zeros. The state
file is written last. A cache that was written after its state, that looks damaged,
or whose stamp is not in the database's history, is dropped and copied again.
"""

import contextlib
import io
import json
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import sqlalchemy as sa
from filelock import FileLock
from numpy.typing import NDArray

from warpcore import limits
from warpcore.caches import coarse_grids, read_ahead
from warpcore.caches.coarse_grids import CoarseGrids
from warpcore.caches.columns import Columns, capacity, locate, make_durable, map_rows, open_private, row_types
from warpcore.errors import storage_errors
from warpcore.features.table import FEATURES, FeatureName, describe
from warpcore.imaging.face import CROP_SIDE
from warpcore.kernels.distances import Grid
from warpcore.stopping import checkpoint
from warpcore.store import change_log, reading, rows
from warpcore.store.database import Database
from warpcore.store.derived import read_crop
from warpcore.store.gallery_row import GalleryRow

GRID_SHAPE = (CROP_SIDE, CROP_SIDE, 32)
GRID_BYTES = int(np.prod(GRID_SHAPE))
_TOLERATED_GAPS = 1000  # erased rows; beyond these and half of all rows, the cache is copied afresh


class _State(NamedTuple):
    token: str  # tells one set of files from its replacement
    version: int
    stamp: str
    length: int
    erased: int
    written: Sequence[int] = ()  # when each column was, so that any other writer is noticed


class _Mapped(NamedTuple):
    token: str
    columns: Columns  # with their rows to spare
    coarse: dict[FeatureName, CoarseGrids]


class Cache:
    """The cache of one layout of one gallery."""

    def __init__(self, folder: Path, database: Database, signature_size: int) -> None:
        self._folder, self._database, self._kinds = folder, database, row_types(signature_size)
        self._thread_lock = threading.Lock()
        self._mapped: _Mapped | None = None
        self._checked = ""  # the token of the files that looked sound

    def columns(self, gallery: GalleryRow) -> Columns:
        """Return the faces as of the gallery's version, or later; none if it has been rebuilt or deleted."""
        return self._current(gallery)[1]

    def coarse_grids(
        self, gallery: GalleryRow, first: int, last: int, features: FeatureName
    ) -> tuple[Columns, NDArray[np.uint8]]:
        """Return the faces with serials from `first` to `last`, and their coarse grids of a descriptor."""
        token, columns = self._current(gallery)
        faces, kept = columns.part(span := columns.between(first, last)), self._coarse(token)[features]
        grids, missing = kept.read(span)
        if len(missing):
            serials = faces.serial[missing].tolist()
            grids[missing] = fetched = coarse_grids.fetch(self._database, gallery, serials, features)
            with self._thread_lock, _folder_lock(self._folder), contextlib.suppress(OSError):
                if (state := self._state()) and state.token == token:
                    fetched[faces.identity[missing] == change_log.ERASED] = 0  # since they were read
                    kept.write(span.start + missing, fetched)
        return faces, grids

    def grids(
        self, gallery: GalleryRow, wanted: Sequence[int], features: FeatureName, megabytes: int
    ) -> Iterator[tuple[int, int, Grid]]:
        """Yield the serial, identity and descriptors of each face that exists, valid until the next."""
        places = locate(columns := self.columns(gallery), np.array(wanted))
        # Every search reads all faces, which would flush a cache of recent ones; so the first ones stay.
        room = megabytes * limits.MB // GRID_BYTES if features == "sift" else 0
        serials, crops, buffer = columns.serial[places].tolist(), None, np.empty(GRID_SHAPE, np.uint8)
        for row, serial in zip(places.tolist(), serials, strict=True):
            checkpoint()
            grid = buffer
            if row >= room or not self._load_grid(serial, buffer):
                if crops is None:
                    with self._database.read() as connection:
                        crops = reading.by_serial(connection, gallery, serials, "crop")
                if serial not in crops:
                    continue
                grid = describe(read_crop(crops[serial].crop), features)
                if row < room:
                    self._keep_grid(serial, grid)
            yield serial, int(columns.identity[row]), grid

    def purge(self, gallery: GalleryRow) -> None:
        """Wipe the faces that were erased up to the gallery's version."""
        if (state := self._state()) and not self._holds_erased(state, gallery):
            return
        with self._locked():
            with contextlib.suppress(OSError):  # an erasure must not wait for room on the disk
                self._update(gallery, copy=False)
                return
            _delete(self._folder)

    def _load_grid(self, serial: int, out: Grid) -> bool:
        """Read a face's full SIFT grid into `out`, if it was kept."""
        try:
            with io.FileIO(f"{self._folder}/{serial}.grid") as file:
                # A file cut off by a power failure ends in zeros.
                return file.readinto(out.data) == GRID_BYTES and bool(out[-1, -1, -1])
        except FileNotFoundError:
            return False

    def _keep_grid(self, serial: int, grid: Grid) -> None:
        """Keep a face's full SIFT grid, unless it has been erased meanwhile or there is no room."""
        with contextlib.suppress(OSError), open_private(self._folder / f"{serial}.grid") as file:
            file.write(grid.data)
        # Checked after writing: an erasure marks the row first, and removes the file second.
        columns = self._peek(state) if (state := self._state()) else None
        if not columns or not len(locate(columns, np.array([serial]))):
            (self._folder / f"{serial}.grid").unlink(missing_ok=True)

    def _current(self, gallery: GalleryRow) -> tuple[str, Columns]:
        """Return the `columns`, and the token of their files."""
        token, columns = self._read(gallery)
        if token != self._checked and not columns.look_sound():
            remove(self._folder)
            token, columns = self._read(gallery)
        self._checked = token
        return token, columns

    def _read(self, gallery: GalleryRow) -> tuple[str, Columns]:
        # Readers take no lock, so that a frozen process cannot hold up the others.
        if (state := self._state()) and self._serves(state, gallery) and (columns := self._peek(state)):
            return state.token, columns
        with self._locked():
            state = self._update(gallery) or _State("", 0, "", 0, 0)
            return state.token, self._map(state)

    def _peek(self, state: _State) -> Columns | None:
        """Map the files without the lock, unless they are being replaced."""
        if columns := self._already_mapped(state):
            return columns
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

    def _state(self) -> _State | None:
        try:
            state = _State(*json.loads((self._folder / "state").read_bytes()))
            files = [(self._folder / name).stat() for name in self._kinds]
            sizes = (
                file.st_size // kind.itemsize for file, kind in zip(files, self._kinds.values(), strict=True)
            )
            untouched = state.written == [file.st_mtime_ns for file in files]
            return state if untouched and min(sizes) >= capacity(state.length) else None
        except (OSError, ValueError, TypeError):
            return None

    def _already_mapped(self, state: _State) -> Columns | None:
        mapped = self._mapped
        if mapped and mapped.token == state.token and len(mapped.columns.serial) >= state.length:
            return mapped.columns.part(slice(state.length))
        return None

    def _map(self, state: _State) -> Columns:
        if columns := self._already_mapped(state):
            return columns
        count = capacity(state.length)
        columns = Columns(*(map_rows(self._folder / name, kind, count) for name, kind in self._kinds.items()))
        self._mapped = _Mapped(state.token, columns, self._coarse(state.token))
        return columns.part(slice(state.length))

    def _coarse(self, token: str) -> dict[FeatureName, CoarseGrids]:
        if (mapped := self._mapped) and mapped.token == token:
            return mapped.coarse
        return {features: CoarseGrids(self._folder, token, features) for features in FEATURES}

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
            files = {name: stack.enter_context(open_private(self._folder / name)) for name in self._kinds}
            self._reassign(files, state.token, columns, owners)
            for name, file in files.items():
                file.seek(length * self._kinds[name].itemsize)
            for batch in read_ahead.signatures(self._database, connection, gallery, last):
                for name, column in Columns.of(batch)._asdict().items():
                    files[name].write(column.data)
                length += len(batch)
            for name, file in files.items():
                file.truncate(capacity(length) * self._kinds[name].itemsize)
                make_durable(file)
        erased = state.erased + list(owners.values()).count(change_log.ERASED)
        written = [(self._folder / name).stat().st_mtime_ns for name in self._kinds]
        state = _State(state.token, gallery.version, gallery.stamp, length, erased, written)
        with open_private(self._folder / "state.new") as file:
            file.truncate(file.write(json.dumps(state).encode()))
        (self._folder / "state.new").replace(self._folder / "state")
        return state

    def _reassign(
        self, files: dict[str, IO[bytes]], token: str, columns: Columns, owners: dict[int, int]
    ) -> None:
        """Write the new identities of some faces, and wipe those that are erased."""
        erased = []
        for row in locate(columns, np.array(list(owners), np.int64), erased_too=True).tolist():
            owner = owners[serial := int(columns.serial[row])]
            values = {"identity": np.int64(owner).tobytes()}
            if owner == change_log.ERASED:
                values |= {name: bytes(self._kinds[name].itemsize) for name in ("signature", "sketch")}
            for name, value in values.items():
                files[name].seek(row * len(value))
                files[name].write(value)
                files[name].flush()
            if owner == change_log.ERASED:
                (self._folder / f"{serial}.grid").unlink(missing_ok=True)
                erased.append(row)
        for kept in self._coarse(token).values():
            kept.erase(erased)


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
        (folder / "state").unlink()  # first, so that `_keep_grid` takes back a file that comes too late
    shutil.rmtree(folder, ignore_errors=True)
