"""Enrolling from a photo library: each face that XMP names becomes an entry of its own."""

import functools
import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from warpcore import limits
from warpcore.errors import InputError, too_large
from warpcore.imaging.geometry import Box
from warpcore.imaging.metadata import Frame, stored_frame, xmp_packets
from warpcore.store import names
from warpcore.transfer.xmp import Area, Packet, may_hold_regions
from warpcore_client.codes import Code
from warpcore_client.sources.entries import Entry

_NOBODY = ("", "unknown", "ignored", "unconfirmed")  # what photo managers call a face without a name
_SAME_SHAPE = 0.02  # resizing rounds the sides, which moves their ratio by less than this
_STRAY = 0.02  # a smaller share of named photos came with their names, as press photos do
# For each EXIF orientation: whether the axes swap, and then whether x and y run backwards.
_TURNS = {n: (n > 4, n in (2, 3, 6, 7), n in (3, 4, 7, 8)) for n in range(1, 9)}


class NamedFace(NamedTuple):
    """A face that somebody has named."""

    identity: str
    boxes: list[Box]  # in the upright photo; two where the file leaves open which is meant


def with_regions(entries: Sequence[Entry]) -> list[Entry]:
    """Replace each photo that has named regions by an entry for each of them.

    In a library, folders are years and events. So where the regions show that the paths name no people,
    the other photos are refused and not enrolled under those.
    """
    found = [_entries_of(entry) for entry in entries]
    agreeing = [
        any(_same_person(entry.identity, face.identity) for face in own)
        for entry, own in zip(entries, found, strict=True)
        if own and own[0].sidecar
    ]
    library = agreeing.count(False) > max(agreeing.count(True), _STRAY * len(entries))
    unnamed = InputError("unnamed_photo", "No face in it has a name. To name it by its path, give a layout.")
    return [
        face
        for entry, own in zip(entries, found, strict=True)
        for face in own or [_refused(entry, unnamed) if library and entry.xmp else entry]
    ]


def named_faces(data: bytes, sidecar: bytes) -> list[NamedFace]:
    """Return the faces that a photo's sidecar names or, if that has no list of regions, the photo itself."""
    packet = regions_packet([sidecar]) or regions_packet(xmp_packets(data))
    if not packet or not (faces := [face for face in packet.faces() if face.name.casefold() not in _NOBODY]):
        return []
    frames = readings(packet, stored_frame(data))
    return [NamedFace(face.name, [upright(face.area, frame) for frame in frames]) for face in faces]


def regions_packet(contents: Sequence[bytes]) -> Packet | None:
    """Return the first of some packets that has a list of regions."""
    packets = (Packet(content) for content in contents if may_hold_regions(content))
    return next((packet for packet in packets if packet.has_regions), None)


def readings(packet: Packet, frame: Frame) -> list[Frame]:
    """Return the frames that a packet's regions may refer to, the standard one first.

    That is the stored image. Some programs give a sideways photo's upright size instead, and of those
    some also draw on the upright image.
    """
    width, height = packet.size or frame[:2]
    if math.isclose(width / height, frame.width / frame.height, rel_tol=_SAME_SHAPE):
        return [frame]
    if frame.orientation > 4 and math.isclose(
        height / width, frame.width / frame.height, rel_tol=_SAME_SHAPE
    ):
        return [frame, Frame(frame.height, frame.width, 1)]
    raise InputError("invalid_box", "The photo was cropped or turned after its XMP face regions were drawn.")


def upright(area: Area, frame: Frame) -> Box:
    """Return a region's box in the upright photo."""
    swapped, x_back, y_back = _TURNS[frame.orientation]
    x, y, w, h = (area.y, area.x, area.h, area.w) if swapped else area
    width, height = (frame.height, frame.width) if swapped else frame[:2]
    return Box.around(
        ((1 - x if x_back else x) * width, (1 - y if y_back else y) * height), w * width, h * height
    )


def stored(box: Box, frame: Frame) -> Area:
    """The reverse of `upright`, for the part of a box that lies in the photo."""
    swapped, x_back, y_back = _TURNS[frame.orientation]
    width, height = (frame.height, frame.width) if swapped else frame[:2]
    box = box.intersection(Box(0, 0, width, height))
    x, y, w, h = box.centre[0] / width, box.centre[1] / height, box.width / width, box.height / height
    x, y = 1 - x if x_back else x, 1 - y if y_back else y
    return Area(y, x, h, w) if swapped else Area(x, y, w, h)


def _entries_of(entry: Entry) -> list[Entry]:
    """Return an entry for each named face, or one that says why the names cannot be used, or none."""
    try:
        faces = named_faces(entry.read(), entry.xmp()) if entry.xmp else []
    except InputError as error:  # a file that is no image is reported when its turn comes
        return [_refused(entry, error)] if error.code in ("invalid_sidecar", "invalid_box") else []
    if len(faces) > limits.NAMED_FACES:
        return [_refused(entry, too_large("The number of named faces", str(limits.NAMED_FACES)))]
    sidecars = (json.dumps({"identity": face.identity, "region": face.boxes}) for face in faces)
    return [
        Entry(entry.file, face.identity, entry.read, sidecar.encode)
        for face, sidecar in zip(faces, sidecars, strict=True)
    ]


def _refused(entry: Entry, error: InputError) -> Entry:
    return Entry(
        entry.file, entry.identity, functools.partial(_raise, error.code, error.message, type(error))
    )


def _raise(code: Code, message: str, kind: type[InputError]) -> bytes:
    raise kind(code, message)


def _same_person(first: str, second: str) -> bool:
    """Say whether one name has all the words of the other."""
    a, b = (set(re.findall(r"[^\W\d]+", names.folded(name))) for name in (first, second))
    return bool(a and b) and (a <= b or b <= a)
