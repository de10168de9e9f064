"""A small copy of an image as warpcore sees it, for clients that would show it otherwise or not at all."""

import io

from PIL import Image

from warpcore.imaging.decode import Source, decoded

_SIDE = 1280


def preview(source: Source) -> tuple[bytes, float]:
    """Return an upright JPEG, and how many pixels of the image each of its pixels spans."""
    with decoded(source) as photo:
        image = Image.fromarray(photo.pixels)
        longest = max(image.size) * photo.scale
        image.thumbnail((_SIDE, _SIDE))
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue(), longest / max(image.size)
