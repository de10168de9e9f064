"""From a Pillow image in any mode and orientation to upright 8-bit grey or RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from warpcore.imaging.geometry import Pixels

_STRIP_PIXELS = 500_000  # an image is converted in strips, so that no step copies all of it
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ON_ITS_SIDE, _TOP_LAST = (5, 6, 7, 8), (3, 4, 7, 8)  # EXIF orientations


def flatten(image: Image.Image, factor: int) -> Pixels:
    """Apply the EXIF orientation, put transparency onto white, and reduce by a whole factor."""
    image.load()
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    width, height = image.size[::-1] if orientation in _ON_ITS_SIDE else image.size
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))
    tops = range(0, height, rows)

    def strip(top: int) -> Image.Image:
        start, end = top, min(top + rows, height)
        if orientation in _TOP_LAST:
            start, end = height - end, height - start
        box = (start, 0, end, width) if orientation in _ON_ITS_SIDE else (0, start, width, end)
        part = image.crop(box) if len(tops) > 1 else image
        return part.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else part

    deep = image.mode[0] in "IF"
    peak = max(np.asarray(strip(top)).max() for top in tops) if deep else None
    mode = "L" if deep or image.mode in ("1", "L", "LA") else "RGB"
    pixels = np.empty((-(-height // factor), -(-width // factor), *([3] if mode == "RGB" else [])), np.uint8)
    for top in tops:
        part = Image.fromarray(eight_bits(np.asarray(strip(top)), peak)) if deep else strip(top)
        if part.has_transparency_data:
            layer, part = part.convert("RGBA"), Image.new(mode, part.size, "white")
            part.paste(layer, mask=layer)
        part = part if part.mode == mode else part.convert(mode)
        pixels[top // factor : (top + rows) // factor] = np.asarray(
            part.reduce(factor) if factor > 1 else part
        )
    return pixels


def is_sideways(image: Image.Image) -> bool:
    """Say whether `flatten` has swapped a loaded image's width and height."""
    return image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE


def eight_bits(values: NDArray[Any], peak: Any) -> Pixels:
    """Rescale from the narrowest usual range that holds `peak`: cameras save 12 bits in 16."""
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if peak < 2**bits), peak)
    return np.asarray(np.clip(values * np.float32(255 / white) + 0.5, 0, 255), np.uint8)
