"""Packing a collection's files into the zips that start jobs."""

import contextlib
import functools
import json
import os
import tempfile
import zipfile
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

from warpcore_client import limits
from warpcore_client.connection import Connection
from warpcore_client.errors import InputError
from warpcore_client.results import Failure, printable
from warpcore_client.sources.entries import SIDECAR, XMP, Entry, open_source
from warpcore_client.sources.file_names import stem

_NAMED = "named"  # ends the name of a file whose sidecar says who is in it

Files: TypeAlias = Callable[[int, Entry], dict[str, bytes]]
"""Gives the files that stand for an entry and its number, the photo first."""


class Size(NamedTuple):
    """When a zip is full."""

    bytes: float
    files: float
    stretch: float = 1  # by this factor it may grow, to keep a folder's files together


SMALL = Size(64 * limits.MB, 500)  # results then come as the work goes on
LARGE = Size(limits.ARCHIVE_BYTES / 16, limits.ARCHIVE_FILES / 16, 4)  # for files that are judged together
WHOLE = Size(float("inf"), float("inf"))


class Upload(NamedTuple):
    """A zip of some entries, which are given by their numbers."""

    archive: IO[bytes]
    packed: dict[int, str]  # with the name of each in the zip
    unreadable: dict[int, Failure]


def numbered(number: int, entry: Entry) -> dict[str, bytes]:
    """Pack a photo without its path, which a search does not need to know."""
    return {str(number): entry.read()}


def labelled(number: int, entry: Entry) -> dict[str, bytes]:
    """Pack a photo so that the server finds the identity that the library would."""
    parts = entry.file.split("/")[-1 - len(entry.below) :]
    name = printable("/".join(parts))
    if (
        not entry.xmp
        or "\\" in name
        or entry.identity != (parts[0] if entry.below else stem(name))
        or not name.startswith(parts[0])
    ):
        # A CSV file or an export has named it, or a zip cannot hold its path.
        sidecar = entry.sidecar() if entry.sidecar else json.dumps({"identity": entry.identity}).encode()
        return {f"{number}.{_NAMED}": entry.read(), f"{number}.{_NAMED}{SIDECAR}": sidecar}
    return {name: entry.read()} | ({name + XMP: regions} if (regions := entry.xmp()) else {})


async def uploads(
    connection: Connection, entries: Sequence[Entry], files: Files, size: Size
) -> AsyncGenerator[Upload, None]:
    """Yield zips, each of which is erased when the next is asked for."""
    start = 0
    while start < len(entries):
        with tempfile.TemporaryFile() as file:
            upload = await connection.offload(functools.partial(_pack, file, entries, start, files, size))
            start += len(upload.packed) + len(upload.unreadable)
            yield upload


@contextlib.asynccontextmanager
async def listed(connection: Connection, source: str | os.PathLike[str]) -> AsyncGenerator[list[Entry], None]:
    """List a folder, a zip or a CSV file."""
    with contextlib.ExitStack() as stack:
        yield await connection.offload(lambda: stack.enter_context(open_source(Path(source))))


def _pack(file: IO[bytes], entries: Sequence[Entry], start: int, files: Files, size: Size) -> Upload:
    upload = Upload(file, {}, {})
    with zipfile.ZipFile(file, "w") as archive:
        for number in range(start, len(entries)):
            entry, fullness = entries[number], max(file.tell() / size.bytes, len(upload.packed) / size.files)
            if fullness >= (size.stretch if entry.identity == entries[number - 1].identity else 1):
                break
            try:
                contents = files(number, entry)
            except InputError as error:
                upload.unreadable[number] = Failure.of(error)
                continue
            for name, content in contents.items():
                archive.writestr(name, content)
            upload.packed[number] = next(iter(contents))
    return upload


def as_field(archive: IO[bytes]) -> dict[str, tuple[str, IO[bytes]]]:
    """Return a zip as a request's files."""
    return {"archive": ("photos.zip", archive)}
