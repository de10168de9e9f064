"""Writing names into XMP sidecars, for photo managers to read. A photo itself is never changed."""

import collections
import contextlib
import os
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

from warpcore.errors import InputError, invalid_option
from warpcore.imaging.geometry import Box
from warpcore.imaging.metadata import stored_frame, xmp_packets
from warpcore.results import Failure, SearchedFile, TaggedFile, printable
from warpcore.store import names
from warpcore.transfer.archive import read_sidecar
from warpcore.transfer.regions import readings, regions_packet, stored, upright
from warpcore.transfer.xmp import Packet
from warpcore_client.sources.entries import Entry, open_source, xmp_sidecar
from warpcore_client.sources.files import is_video

# A region's description says who named it. Once a person changes the name, the two no longer agree.
_SEARCHED, _LISTED = "{}, as recognised by warpcore", "{}, as listed in warpcore"

Names = Sequence[tuple[str, Box]]


def write_xmp(
    source: str | os.PathLike[str], found: Iterable[SearchedFile] | None = None
) -> list[TaggedFile]:
    """Write who is in some photos into sidecars beside them, and report on each photo that shows somebody.

    Args:
        source: The folder that was searched, or a CSV file of paths, names and boxes, as a grouping has.
        found: For a folder, what `identify_from` yielded, from a gallery or a client.

    Example:
        >>> warpcore.write_xmp("party/", gallery.identify_from("party/"))  # doctest: +SKIP
    """
    path = Path(source)
    if path.suffix.lower() == ".zip" or path.is_dir() != (found is not None):
        raise invalid_option("Give a folder and the results of searching it, or a CSV file by itself.")
    with open_source(path) as entries:
        return tag_listed(entries) if found is None else tag_found(entries, found)


def tag_found(entries: Iterable[Entry], found: Iterable[SearchedFile]) -> list[TaggedFile]:
    """Write a search's matches."""
    by_file, reports = {printable(entry.file): entry for entry in entries}, []
    for searched in (s for s in found if not is_video(s.file)):  # a box in a video holds for one frame
        best_first = sorted((r for r in searched.results if r.match), key=lambda r: -r.candidates[0].score)
        if not is_video(searched.file) and (
            matches := [(result.match or "", Box(**dict(result.box))) for result in best_first]
        ):
            reports.append(_tag(searched.file, by_file.get(searched.file), matches, [_SEARCHED]))
    return reports


def tag_listed(entries: Iterable[Entry]) -> list[TaggedFile]:
    """Write the names in a CSV file's rows. A person typed them, so they replace a search's."""
    photos, refused = collections.defaultdict[str, list[tuple[Entry, Box]]](list), []
    for entry in entries:
        try:
            if not (box := entry.sidecar and read_sidecar(entry.sidecar()).face_at):
                raise InputError("invalid_box", "The row has no box.")
            photos[entry.file].append(
                (entry._replace(identity=names.clean_identity(entry.identity)), Box(*box))
            )
        except InputError as error:
            refused.append(TaggedFile(file=printable(entry.file), error=Failure.of(error)))
    return refused + [
        _tag(file, rows[0][0], [(entry.identity, box) for entry, box in rows], [_LISTED, _SEARCHED])
        for file, rows in photos.items()
    ]


def _tag(file: str, entry: Entry | None, people: Names, marks: Sequence[str]) -> TaggedFile:
    try:
        if entry is None or entry.path is None:
            raise InputError("unreadable_image", "The photo is not a file in the folder.")
        sidecar, data = xmp_sidecar(entry.path, Path.exists), entry.read()
        packet = Packet(sidecar.read_bytes() if sidecar.exists() else b"")
        # Programs read a sidecar's regions in place of the photo's own, so those must come along.
        if not packet.has_regions and (own := regions_packet(xmp_packets(data))):
            packet.copy_regions(own)
        if written := _add(packet, data, people, marks):
            _replace(sidecar, bytes(packet), like=entry.path)
    except InputError as error:
        return TaggedFile(file=printable(file), error=Failure.of(error))
    except OSError as error:
        failure = Failure(code="file_error", detail=f"Cannot write its sidecar: {error.strerror}.")
        return TaggedFile(file=printable(file), error=failure)
    return TaggedFile(file=printable(file), written=written)


def _add(packet: Packet, data: bytes, people: Names, marks: Sequence[str]) -> list[str]:
    """Name faces, but none that a person has named, and nobody twice. Return the names that are new."""
    frame, regions, written = stored_frame(data), packet.faces(), []
    frames = readings(packet, frame)
    for name, box in people:
        if names.folded(name) in (names.folded(region.name) for region in regions):
            continue
        overlaps = [(max(_sameness(upright(r.area, f), box) for f in frames), r) for r in regions]
        sameness, region = max(overlaps, key=lambda pair: pair[0], default=(0, None))
        if not region or not sameness:
            if not min((area := stored(box, frame))[2:]):
                raise InputError("invalid_box", "A box lies outside the photo.")
            regions.append(region := packet.add(area, frame[:2]))
        ours = region.description in (mark.format(region.name) for mark in marks)
        if not region.name or (ours and region.name not in written):
            region.label(name, marks[0].format(name))
            written.append(name)
    return written


def _sameness(first: Box, second: Box) -> float:
    """Return the overlap of two boxes of one face, however tightly each was drawn; else 0."""
    return first.overlap(second) if first.shares_most(second) else 0


def _replace(path: Path, content: bytes, like: Path) -> None:
    """Write a file whole or not at all. A new one may be read by those who may read the photo."""
    path = path.resolve()
    partial = path.with_name(f".{secrets.token_hex(8)}.xmp")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        known = path.exists()
        status = (path if known else like).stat()
        with contextlib.suppress(OSError, AttributeError):  # not every user and file system may
            partial.chmod(status.st_mode & 0o666 | (0 if known else 0o200))
            os.chown(partial, status.st_uid, status.st_gid)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
