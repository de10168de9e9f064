"""What an image file says about itself: its XMP packets, and how it is turned."""

from typing import NamedTuple

from PIL import ExifTags

from warpcore.imaging.decode import opened

_EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"  # a JPEG's further segments, for a packet over 64 KB
_EXTENSION_HEADER = len(_EXTENSION) + 40  # a hash, the packet's length and this part's offset come first


class Frame(NamedTuple):
    """The pixels as the file stores them, and the EXIF orientation that turns them upright."""

    width: int
    height: int
    orientation: int


def xmp_packets(data: bytes) -> list[bytes]:
    """Return the packets in an image file."""
    with opened(data) as image:
        main = image.info.get("xmp") or b""
        parts = sorted(part for _, part in getattr(image, "applist", ()) if part.startswith(_EXTENSION))
        packets = (
            main.encode() if isinstance(main, str) else bytes(main),
            b"".join(part[_EXTENSION_HEADER:] for part in parts),
        )
    return [packet for packet in packets if packet]


def stored_frame(data: bytes) -> Frame:
    """Return an image file's size and orientation."""
    with opened(data) as image:
        given = image.info.get("original_orientation") or image.getexif().get(ExifTags.Base.Orientation)
        size, orientation = image.size, given if isinstance(given, int) and 1 <= given <= 8 else 1
        turned = orientation > 4 and image.format in ("HEIF", "TIFF")  # their readers give the upright size
    return Frame(size[turned], size[not turned], orientation)
