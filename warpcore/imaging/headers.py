"""Whether an image can be decoded, and what that will take, judged by its header."""

import io

from PIL import Image, JpegImagePlugin, TiffImagePlugin

from warpcore import limits
from warpcore.errors import InputError, too_large

# Bytes per pixel that a library holds beside Pillow's image, rounded up from measured peaks.
_BESIDE = {"WEBP": 13, "AVIF": 10, "HEIF": 4.5, "GIF": 2, "BMP": 2}
_HEIF_CHROMA = {422: 2, 444: 4}  # times that, for finer colour than a phone saves
_HEIF_ALPHA = 3  # more
# Where Canon, Fujifilm, Olympus, Panasonic, Minolta and Sigma mark a RAW file, and with what.
_RAW_MARKS = {
    0: (b"FUJIFILMCCD-RAW", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM", b"FOVb"),
    4: (b"ftypcrx ",),
    6: (b"HEAPCCDR",),
    8: (b"CR\2\0",),
}
_DNG_VERSION, _SUBFILE_TYPE, _PREVIEW = 50706, 254, 1
_SENSOR_DATA = (32803, 34892)  # photometric interpretations


def check_not_raw(data: bytes) -> None:
    """Refuse a camera's RAW file. Most are TIFF files, of which Pillow would read a small preview."""
    raw = any(data.startswith(marks, at) for at, marks in _RAW_MARKS.items())
    if not raw and data.startswith((b"II*\0", b"MM\0*")):
        tags, file = TiffImagePlugin.ImageFileDirectory_v2(data[:8]), io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        raw = (
            _DNG_VERSION in tags
            or tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) in _SENSOR_DATA
            or (TiffImagePlugin.SUBIFD in tags and tags.get(_SUBFILE_TYPE, 0) & _PREVIEW)
        )
    if raw:
        message = "The file is camera RAW, such as DNG, CR2 or NEF, which is not read. Export it as a JPEG."
        raise InputError("unreadable_image", message)


def too_many_pixels() -> InputError:
    """Return the error for an image past the limit on pixels."""
    return too_large("The image", f"{limits.IMAGE_PIXELS // 10**6} megapixels")


def check_shape(width: int, height: int) -> None:
    """Refuse an image of this size if it is too large."""
    if width * height > limits.IMAGE_PIXELS:
        raise too_many_pixels()
    if max(width, height) > limits.IMAGE_SIDE:
        raise too_large("The image", f"{limits.IMAGE_SIDE:,} pixels a side")


def decoding_bytes(image: Image.Image, data: bytes, factor: int) -> int:
    """Return the peak memory of loading a file that was just opened, to reduce it by `factor`."""
    count = image.width * image.height
    own = count * (1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4)
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        # JPEG alone is reduced while it is read, by 2, 4 or 8.
        shrink = max(n for n in (1, 2, 4, 8) if n <= factor)
        return own // (shrink * shrink) + _coefficient_bytes(image, data)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        turned = image.tag_v2.get(0x0112, 1) != 1  # Pillow then makes an upright copy
        return own * (2 if turned else 1) + _tiff_block_bytes(image)
    beside = _BESIDE.get(image.format or "", 0)
    if image.format == "HEIF":
        beside = beside * _HEIF_CHROMA.get(image.info.get("chroma", 0), 1) + _HEIF_ALPHA * ("A" in image.mode)
    return own + int(count * beside)


def _coefficient_bytes(image: JpegImagePlugin.JpegImageFile, data: bytes) -> int:
    """A file of several scans is held whole, in two bytes a sample, before any row is made."""
    assert image.fp is not None
    # Pillow stops after the first scan's header, whose length tells how many channels the scan has.
    start = image.fp.tell() - 8 - 2 * len(image.layer)
    if not image.info.get("progressive") and data[start : start + 2] == b"\xff\xda":
        return 0
    samples = [across * down for _, across, down, _ in image.layer]
    return 2 * image.width * image.height * sum(samples) // max(samples)


def _tiff_block_bytes(image: TiffImagePlugin.TiffImageFile) -> int:
    """A compressed strip or tile is unpacked whole, and a tile may be larger than its image."""
    tags = image.tag_v2
    rows = min(tags.get(TiffImagePlugin.ROWSPERSTRIP, limits.IMAGE_SIDE), tags[TiffImagePlugin.IMAGELENGTH])
    width = tags.get(TiffImagePlugin.TILEWIDTH, tags[TiffImagePlugin.IMAGEWIDTH])
    bits = max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) * tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1)
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 6:
        bits += 32  # YCbCr goes through a buffer of RGBA
    return int(width * tags.get(TiffImagePlugin.TILELENGTH, rows) * bits // 8)
