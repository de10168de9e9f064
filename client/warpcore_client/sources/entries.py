"""Listing the photos in a folder, a zip or a CSV file, with the identity of each."""

import collections
import contextlib
import functools
import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, NamedTuple, TypeVar

from warpcore_client.errors import InputError
from warpcore_client.sources.csv_list import Listed, read_list
from warpcore_client.sources.file_names import stem
from warpcore_client.sources.files import IMAGE_SUFFIXES, is_video, named_files, read_file
from warpcore_client.sources.zips import Reader, unpackers

AnyPath = TypeVar("AnyPath", bound=PurePath)

SIDECAR = ".warpcore.json"
"""Added to an exported image's name for the file with its identity, box and metadata."""

FACELESS = ".warpcore-identity.json"
"""Ends the name of an export's file for an identity that has no face. It is a sidecar without an image."""

XMP = ".xmp"

# What photo programs write beside a photo: Lightroom, Google Takeout, Apple, RawTherapee, DxO, Picasa...
_COMPANIONS = {".xmp", ".json", ".aae", ".acr", ".pp3", ".dop", ".on1", ".thm", ".ini"}
_MOTION = {".mov", ".mp4", ".mp"}  # the moving half of a live photo has the photo's name


class Entry(NamedTuple):
    """One photo of a collection."""

    file: str
    identity: str
    read: Reader
    sidecar: Reader | None = None
    below: tuple[str, ...] = ()  # the path inside the folder that gave the identity, if one did
    notice: str | None = None
    xmp: Reader | None = None  # its XMP sidecar, empty if it has none; None unless its path has named it
    path: Path | None = None  # if it is a file of its own


class Listing(list[Entry]):
    """A collection's photos."""

    unnamed = 0  # rows of a CSV file of groups that were passed over, since they have no name


@contextlib.contextmanager
def open_source(path: Path) -> Iterator[Listing]:
    """List a folder per person, a flat folder named by file, a zip of either, or a CSV file."""
    with contextlib.ExitStack() as stack:
        unnamed = 0
        try:
            if path.is_dir():
                files = dict(named_files(path))
                readers = [(name, functools.partial(read_file, file)) for name, file in files.items()]
                entries = _arrange(readers, 0, files)
            elif path.suffix.lower() == ".zip":
                entries = zip_entries(stack.enter_context(path.open("rb")))
            else:
                rows, unnamed = read_list(path)
                entries = [_listed(path.parent, row) for row in rows]
        except OSError as error:
            raise InputError(
                "unreadable_source", f"Cannot read {error.filename}: {error.strerror}."
            ) from None
        listing = Listing(entries)
        listing.unnamed = unnamed
        yield listing


def zip_entries(file: IO[bytes], *, unwrap: bool = True) -> list[Entry]:
    """List an archive, which has to stay open. One that is unsafe or too large is refused whole."""
    files = unpackers(file)
    skipped = _wrappers([path for path, _ in files]) if unwrap else 0
    return _arrange([(str(path), read) for path, read in files], skipped, {})


def photos_only(entries: Iterable[Entry]) -> list[Entry]:
    """Return a collection's images, without what an export or a CSV file says about them."""
    return [e._replace(sidecar=None) if e.sidecar else e for e in entries if not e.file.endswith(FACELESS)]


def xmp_sidecar(photo: AnyPath, exists: Callable[[AnyPath], bool]) -> AnyPath:
    """Return where a photo's XMP sidecar is, or would be.

    digiKam and Immich call it `1.jpg.xmp`. Lightroom's `1.xmp` counts only if there is no `1.png` too.
    """
    whole, short = (
        [photo.with_name(name + end) for end in (XMP, XMP.upper())] for name in (photo.name, photo.stem)
    )
    found = next(filter(exists, whole + short), whole[0])
    others = IMAGE_SUFFIXES - {photo.suffix.lower()} if found in short else ()
    shared = any(exists(photo.with_suffix(end)) for suffix in others for end in (suffix, suffix.upper()))
    return whole[0] if shared else found


def _listed(folder: Path, row: Listed) -> Entry:
    def sidecar() -> bytes:
        box = _box(row.box) if row.box else None
        return json.dumps({"identity": row.identity, "metadata": row.metadata, "face_at": box}).encode()

    read = functools.partial(read_file, folder / row.file)
    return Entry(
        row.file, row.identity, read, sidecar if row.box or row.metadata else None, path=folder / row.file
    )


def _box(text: str) -> list[float]:
    values = re.split(r"\s*[,;]\s*|\s+", text.strip("[]() "))
    if len(values) != 4 or not all(re.fullmatch(r"-?\d{1,9}(\.\d*)?", value) for value in values):
        raise InputError("invalid_box", "The column `box` holds four numbers: x,y,width,height.")
    return [float(value) for value in values]


def _wrappers(paths: list[PurePosixPath]) -> int:
    """Count the folders that merely enclose all the people's folders, as when a folder is zipped."""
    photos = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES] or paths
    folders = {path.parent.parts for path in photos}
    levels = list(zip(*folders, strict=False))[:-1]  # each photo keeps at least its own folder
    return next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))


def _arrange(files: Sequence[tuple[str, Reader]], skipped: int, on_disk: Mapping[str, Path]) -> list[Entry]:
    """Name each file's identity after its top folder or, without one, after the file.

    Paths are text here, since `pathlib` would take most of the time of a search with an index.
    """

    def xmp(photo: str) -> bytes:
        found = xmp_sidecar(PurePosixPath(photo), lambda name: (str(name), 1) in numbered)
        return numbered.get((str(found), 1), bytes)()

    entries, split = [], (posixpath.splitext(path) for path, _ in files)
    stills = {bare for bare, suffix in split if suffix.lower() in IMAGE_SUFFIXES}
    for (path, copy), read in (numbered := _numbered(files)).items():
        *folders, name = path.split("/")
        file = "/".join([*folders, f"(copy {copy}) {name}"]) if copy > 1 else path
        top, *below = (*folders[skipped:], name)
        identity = top if below else stem(top)
        if name.endswith(FACELESS):
            entries.append(Entry(file, identity, bytes, read))
        elif not _accompanies(path, stills):
            sidecar = numbered.get((path + SIDECAR, copy))
            inside, regions = ((), None) if sidecar else (tuple(below), functools.partial(xmp, path))
            photo = _refuse_video if is_video(name) else read
            entries.append(Entry(file, identity, photo, sidecar, inside, None, regions, on_disk.get(path)))
    return entries


def _refuse_video() -> bytes:
    message = "The file is a video. Videos are only searched, as files on the computer that has the gallery."
    raise InputError("unreadable_image", message)


def _accompanies(path: str, stills: set[str]) -> bool:
    bare, suffix = posixpath.splitext(path)
    return suffix.lower() in _COMPANIONS or (
        suffix.lower() in _MOTION and not stills.isdisjoint([path, bare])
    )


def _numbered(files: Sequence[tuple[str, Reader]]) -> dict[tuple[str, int], Reader]:
    """Tell files with one path apart by counting them, from 1."""
    seen, numbered = collections.Counter[str](), {}
    for path, read in files:
        seen[path] += 1
        numbered[path, seen[path]] = read
    return numbered
