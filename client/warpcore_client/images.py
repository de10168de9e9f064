"""From the forms in which callers hold an image to a file's bytes, without NumPy or Pillow."""

import io
import math
import os
import struct
import zlib
from collections.abc import Sequence
from typing import IO, Any, Protocol, TypeAlias

from warpcore_client.errors import InputError, naming
from warpcore_client.results import Rectangle
from warpcore_client.sources.files import check_size, read_file

_PNG_COLOURS = {(): 0, (1,): 0, (3,): 2, (4,): 6}  # by the shape of a pixel


class Pixels(Protocol):
    """A NumPy array of `uint8` that is grey, RGB or RGBA, or a Pillow image."""

    @property
    def __array_interface__(self) -> dict[str, Any]: ...


Image: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Pixels
Place: TypeAlias = Sequence[float] | Rectangle


def box_field(box: Place | None) -> str | None:
    """Return (x, y, width, height), or a result's box, as a request's field."""
    values = [value for _, value in box] if isinstance(box, Rectangle) else box
    if values is None:
        return None
    if len(values) != 4 or not all(map(math.isfinite, values)):
        raise InputError("invalid_box", "A box is four numbers: x, y, width and height.")
    return ",".join(str(float(value)) for value in values)


def encoded_all(images: Sequence[Image]) -> list[bytes]:
    """Return several images as files. An error says which one it is about."""
    files = []
    for number, image in enumerate(images):
        with naming(f"Image {number}" if len(images) > 1 else ""):
            files.append(encoded(image))
    return files


def encoded(image: Image) -> bytes:
    """Return an image as a file. Pixels become a PNG, which loses nothing."""
    given: Any = image
    if isinstance(image, str | os.PathLike):
        data = read_file(image)
    elif isinstance(image, bytes | bytearray | memoryview):
        data = bytes(image)
    elif hasattr(image, "getexif"):
        plain = given.convert("RGB") if given.mode in ("CMYK", "YCbCr", "HSV") else given
        plain.save(buffer := io.BytesIO(), "PNG", exif=given.getexif(), compress_level=1)
        data = buffer.getvalue()
    else:
        data = given.read() if hasattr(image, "read") else _png(image)
    check_size(len(data))
    return data


def _png(array: Any) -> bytes:
    shape: tuple[int, ...] = getattr(array, "shape", ())
    if len(shape) < 2 or shape[2:] not in _PNG_COLOURS or 0 in shape or str(array.dtype) != "uint8":
        message = "Give a path, bytes, a file, a Pillow image, or a grey, RGB or RGBA array of uint8."
        raise InputError("unreadable_image", message)
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", shape[1], shape[0], 8, _PNG_COLOURS[shape[2:]]),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in array), 1),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
