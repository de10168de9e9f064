"""The index file: what is known of each photo in a collection, so that none is described twice.

It is an SQLite file. A description belongs to a photo's content, so it survives moving and copying. A file
whose size and times are unchanged is not even read.
"""

import contextlib
import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from warpcore.errors import InputError, storage_full
from warpcore_client.sources.entries import Entry, open_source, photos_only

_APPLICATION_ID, _FORMAT = int.from_bytes(b"WCIX"), 1
_TABLES = (
    "files (path BLOB PRIMARY KEY, stamp TEXT, digest BLOB) WITHOUT ROWID",
    "photos (digest BLOB, recipe TEXT, faces TEXT, ranked_for TEXT, results TEXT, "
    "PRIMARY KEY (digest, recipe))",
)
_SETTLED_SECONDS = 2  # some file systems round times so coarsely that a second change might not show
_SAVE_SECONDS = 2  # an interrupted run loses no more work than this
_LOCK_SECONDS = 60


class Known(NamedTuple):
    """What the index holds of a photo. The texts are its caller's."""

    digest: bytes
    recipe: str  # how it is described
    faces: str | None = None  # None until it has been described
    ranked_for: str | None = None  # the gallery's version and the options that gave the `results`
    results: str | None = None


class Index:
    """An open index file, for one thread at a time."""

    def __init__(self, connection: sqlite3.Connection, source: Path) -> None:
        self._connection, self._saved = connection, time.monotonic()
        self._root = os.path.join(os.fsencode(source.resolve()), b"")  # noqa: PTH118
        under = "SELECT path, stamp, digest FROM files WHERE substr(path, 1, ?) = ?"
        self._unseen = {
            path: rest for path, *rest in connection.execute(under, (len(self._root), self._root))
        }
        self._files, self._photos = list[tuple[object, ...]](), list[tuple[object, ...]]()

    def look_up(self, entry: Entry, recipe: str) -> tuple[Known, bytes | None]:
        """Return what is known of a photo under a recipe, and its content if that had to be read."""
        path, stamp, data = self._root + os.fsencode(entry.file), _stamp(entry.path), None
        before, digest = self._unseen.get(path, (None, None))
        if not stamp or stamp != before:
            digest = hashlib.sha256(data := entry.read()).digest()
            if [stamp, digest] != self._unseen.get(path):
                self._files.append((path, stamp, digest))
        self._unseen.pop(path, None)
        query = (
            "SELECT digest, recipe, faces, ranked_for, results FROM photos WHERE digest = ? AND recipe = ?"
        )
        return Known(*self._connection.execute(query, (digest, recipe)).fetchone() or (digest, recipe)), data

    def keep(self, known: Known) -> None:
        """Store what is now known of a photo."""
        self._photos.append(known)
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """Write what is waiting, in one short transaction, since another process may share the file."""
        with self._connection:
            self._connection.executemany("REPLACE INTO files VALUES (?, ?, ?)", self._files)
            self._connection.executemany("REPLACE INTO photos VALUES (?, ?, ?, ?, ?)", self._photos)
        self._files, self._photos, self._saved = [], [], time.monotonic()

    def forget_unseen(self) -> None:
        """After the whole source has been looked up, erase the photos that have left it or have changed."""
        self.save()
        with self._connection:
            self._connection.executemany(
                "DELETE FROM files WHERE path = ?", ((path,) for path in self._unseen)
            )
            if self._connection.total_changes:
                self._connection.execute("DELETE FROM photos WHERE digest NOT IN (SELECT digest FROM files)")


@contextlib.contextmanager
def open_photos(
    source: str | os.PathLike[str], index: str | os.PathLike[str] | None
) -> Iterator[tuple[list[Entry], Index | None]]:
    """List the photos of a folder or a zip for one pass over them all, and open or create their index."""
    with open_source(Path(source)) as listed, contextlib.ExitStack() as stack:
        photos = photos_only(listed)
        if index is not None and (own := Path(index).resolve()).is_relative_to(
            root := Path(source).resolve()
        ):
            inside = own.relative_to(root).as_posix()
            photos = [entry for entry in photos if entry.file not in (inside, f"{inside}-journal")]
        # A folder without any file may be a disk that is not mounted, so its photos are not forgotten.
        yield (
            photos,
            stack.enter_context(_opened(index, Path(source))) if index is not None and photos else None,
        )


@contextlib.contextmanager
def _opened(path: str | os.PathLike[str], source: Path) -> Iterator[Index]:
    try:
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    except OSError as error:
        raise _unusable(path, f"cannot be opened: {error.strerror}.") from None
    try:
        with contextlib.closing(sqlite3.connect(path, _LOCK_SECONDS, check_same_thread=False)) as connection:
            _prepare(connection, path)
            index = Index(connection, source)
            try:
                yield index
            finally:
                index.save()
            index.forget_unseen()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise storage_full() from None
        raise _unusable(
            path, f"cannot be used: {error}. Name another file, or delete a damaged index."
        ) from None


def _prepare(connection: sqlite3.Connection, path: str | os.PathLike[str]) -> None:
    """Make the tables in an empty file. Any other file that is not an index is left as it is."""
    connection.execute("PRAGMA secure_delete = ON")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        marks = [
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        ]
        if marks == [_APPLICATION_ID, _FORMAT]:
            return
        if os.path.getsize(path):  # noqa: PTH202
            raise _unusable(path, "is not an index of this version of warpcore. Name another file.")
        with contextlib.suppress(OSError):  # it was made empty by something else; not every disk has modes
            Path(path).chmod(0o600)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {_FORMAT}")
        for table in _TABLES:
            connection.execute(f"CREATE TABLE {table}")


def _stamp(path: Path | None) -> str | None:
    """Return a text that changes whenever the file does, or None if there can be none."""
    with contextlib.suppress(OSError):
        if path and abs(time.time() - (status := path.stat()).st_ctime) > _SETTLED_SECONDS:
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return None


def _unusable(path: str | os.PathLike[str], reason: str) -> InputError:
    return InputError("invalid_index", f"The index {path} {reason}")
