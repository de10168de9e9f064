"""Listing the photos in a folder, a zip or a CSV file, with the identity of each."""

import contextlib
import functools
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any, NamedTuple, TypeAlias, cast

from warpcore import limits
from warpcore.errors import InputError, too_large
from warpcore.imaging.files import IMAGE_SUFFIXES, check_size, is_clutter, read_file, walk
from warpcore.transfer.csv_list import read_list

SIDECAR = ".warpcore.json"
"""Added to an exported image's name for the file with its identity, box and metadata."""

Reader: TypeAlias = Callable[[], bytes]

_MAX_INFLATION = 100  # photos barely compress
_MAX_INDEX = 64 * limits.MB


class Entry(NamedTuple):
    """One photo of a collection."""

    file: str
    identity: str
    read: Reader
    sidecar: Reader | None = None


@contextlib.contextmanager
def open_source(path: Path) -> Iterator[list[Entry]]:
    """List a folder per person, a flat folder named by file, a zip of either, or a CSV file."""
    with contextlib.ExitStack() as stack:
        try:
            if path.is_dir():
                files = {file.relative_to(path).as_posix(): file for file in walk(path)}
                entries = _arrange(
                    {PurePosixPath(n): functools.partial(read_file, f) for n, f in files.items()}, 0
                )
            elif path.suffix.lower() == ".zip":
                entries = zip_entries(stack.enter_context(path.open("rb")))
            else:
                entries = [
                    Entry(file, identity, functools.partial(read_file, path.parent / file))
                    for file, identity in read_list(path)
                ]
        except OSError as error:
            raise InputError(
                "unreadable_source", f"Cannot read {error.filename}: {error.strerror}."
            ) from None
        yield entries


def zip_entries(file: IO[bytes]) -> list[Entry]:
    """List an archive, which has to stay open. One that is unsafe or too large is refused whole."""
    size = file.seek(0, os.SEEK_END)
    try:
        archive = zipfile.ZipFile(cast(IO[bytes], _SmallReads(file)), metadata_encoding="utf-8")
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(
            "unreadable_archive", "The zip's file names are not UTF-8. Pack it with UTF-8 names."
        ) from None
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError):
        raise InputError("unreadable_archive", "The archive is not a zip file, or is damaged.") from None
    members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    if len(members) > limits.ARCHIVE_FILES:
        raise _too_many_files()
    unpacked = sum(member.file_size for member in members)
    if max(size, unpacked) > limits.ARCHIVE_BYTES:
        raise too_large("The archive, packed or unpacked,", f"{limits.ARCHIVE_BYTES // 10**9} GB")
    if unpacked > max(limits.IMAGE_BYTES, _MAX_INFLATION * size):
        raise too_large("The archive's compression", f"{_MAX_INFLATION} to 1")
    files: dict[PurePosixPath, Reader] = {}
    for position, member in enumerate(members):
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or PureWindowsPath(member.filename).is_absolute():
            raise InputError("unsafe_archive", "The archive holds a path that leads outside it.")
        if path.parts and not any(map(is_clutter, path.parts)):
            path = (
                path.with_name(f"{path.name} ({position})") if path in files and path.parent.parts else path
            )
            files[path] = functools.partial(_unpack, archive, member)
    return _arrange(files, _wrappers(list(files)))


class _SmallReads:
    """A file that refuses a huge read: `zipfile` loads an archive's index in one."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if size > _MAX_INDEX:
            raise _too_many_files()
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def _too_many_files() -> InputError:
    return too_large("The archive", f"{limits.ARCHIVE_FILES:,} files")


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    check_size(member.file_size)
    # `zipfile` bounds how much it inflates at a time only for these two methods.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(
            "unreadable_image", "The file is encrypted, or packed by a method other than deflate."
        )
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except Exception:  # zipfile and zlib raise many types for damaged data
        raise InputError("unreadable_image", "The file is damaged inside the archive.") from None


def _wrappers(paths: list[PurePosixPath]) -> int:
    """Count the folders that merely enclose all the people's folders, as when a folder is zipped."""
    photos = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES] or paths
    folders = {path.parent.parts for path in photos}
    levels = list(zip(*folders, strict=False))[:-1]  # each photo keeps at least its own folder
    return next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))


def _arrange(files: dict[PurePosixPath, Reader], skipped: int) -> list[Entry]:
    """Name each file's identity after its top folder or, without one, after the file."""
    entries = []
    for path, read in files.items():
        if not path.name.endswith(SIDECAR):
            folders = path.parent.parts[skipped:]
            own_name = path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name
            sidecar = files.get(path.with_name(path.name + SIDECAR))
            entries.append(Entry(str(path), folders[0] if folders else own_name, read, sidecar))
    return entries
