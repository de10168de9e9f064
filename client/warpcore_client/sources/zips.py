"""Reading a zip from someone else: within limits, and whatever its names are."""

import functools
import os
import struct
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO, Any, TypeAlias, cast

from warpcore_client import limits
from warpcore_client.errors import InputError, too_large
from warpcore_client.results import printable
from warpcore_client.sources.files import check_size, is_clutter

Reader: TypeAlias = Callable[[], bytes]

_MAX_INFLATION = 100  # photos barely compress
_MAX_INDEX = 64 * limits.MB
_UTF8_FLAG = 0x800
_INDEX_MARK = b"PK\1\2"
_INDEX_ENTRY = struct.Struct("<8xH18x3H12x")  # flags; lengths of the name, extra field and comment after it


def unpackers(file: IO[bytes]) -> list[tuple[PurePosixPath, Reader]]:
    """Return each file's path, and a function that unpacks it. A zip may hold one path several times."""
    size = file.seek(0, os.SEEK_END)
    try:
        archive = _open(file)
    except InputError:
        raise
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError, struct.error):
        raise InputError("unreadable_archive", "The archive is not a zip file, or is damaged.") from None
    members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    if len(members) > limits.ARCHIVE_FILES:
        raise _too_many_files()
    unpacked = sum(member.file_size for member in members)
    if max(size, unpacked) > limits.ARCHIVE_BYTES:
        raise too_large("The archive, packed or unpacked,", f"{limits.ARCHIVE_BYTES // 10**9} GB")
    if unpacked > max(limits.IMAGE_BYTES, _MAX_INFLATION * size):
        raise too_large("The archive's compression", f"{_MAX_INFLATION} to 1")
    files: list[tuple[PurePosixPath, Reader]] = []
    for member in members:
        path = PurePosixPath(_name(member).replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or PureWindowsPath(member.filename).is_absolute():
            raise InputError("unsafe_archive", "The archive holds a path that leads outside it.")
        if path.parts and not any(map(is_clutter, path.parts)):
            files.append((path, functools.partial(_unpack, archive, member)))
    return files


def _open(file: IO[bytes]) -> zipfile.ZipFile:
    """Names that are not flagged as UTF-8 are read as Latin-1, which keeps their bytes."""
    try:
        return zipfile.ZipFile(cast(IO[bytes], _SmallReads(file)), metadata_encoding="latin-1")
    except UnicodeDecodeError:
        return zipfile.ZipFile(cast(IO[bytes], _Unflagged(file)), metadata_encoding="latin-1")


def _name(member: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 without the flag. Bytes that are not UTF-8 become surrogates."""
    name = member.orig_filename.partition("\0")[0]
    return name if member.flag_bits & _UTF8_FLAG else name.encode("latin-1").decode(errors="surrogateescape")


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


class _Unflagged(_SmallReads):
    """A zip whose index flags only true UTF-8 names as such. At one false flag, `zipfile` gives up."""

    _index_read = False

    def read(self, size: int = -1) -> bytes:
        data = super().read(size)
        if self._index_read or not data.startswith(_INDEX_MARK) or size < 0:
            return data
        index, at, self._index_read = bytearray(data), 0, True
        while at < len(index):
            flags, *lengths = _INDEX_ENTRY.unpack_from(index, at)
            start = at + _INDEX_ENTRY.size
            name = index[start : start + lengths[0]]
            if name.decode(errors="ignore").encode() != name:
                struct.pack_into("<H", index, at + 8, flags & ~_UTF8_FLAG)
            at = start + sum(lengths)
        return bytes(index)


def _too_many_files() -> InputError:
    return too_large("The archive", f"{limits.ARCHIVE_FILES:,} files")


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if printable(name := _name(member)) != name:
        raise InputError("invalid_file_name", "The file's name is not UTF-8. Pack it with a UTF-8 name.")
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
