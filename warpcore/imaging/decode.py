"""From a path, bytes or an array to upright 8-bit pixels."""

import contextlib
import io
import os
import threading
import warnings
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from warpcore import limits
from warpcore.errors import InputError, too_large
from warpcore.imaging.files import check_size, read_file
from warpcore.imaging.geometry import Pixels

Source: TypeAlias = str | os.PathLike[str] | bytes | NDArray[Any] | Image.Image

# Pillow knows other formats too, and some of those run outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM")
_WORKING_SIDE = 2000  # a photo is reduced by whole factors while its longer side stays above this
_LARGE_PIXELS = 8_000_000
_large_decodes = threading.Semaphore(2)

pillow_heif.register_heif_opener()
# Our own pixel limit lies between the sizes at which Pillow warns and refuses.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Photo(NamedTuple):
    """An upright image."""

    pixels: Pixels
    scale: float = 1.0  # pixels of the original per pixel here


def decode(source: Source) -> Photo:
    """Decode an image. An array is grey, RGB or RGBA; a float array runs from 0 to 1 or to 255."""
    if isinstance(source, np.ndarray):
        return _normalise(_from_array(source))
    if isinstance(source, Image.Image):
        return _normalise(source.copy())
    data = source if isinstance(source, bytes) else read_file(source)
    check_size(len(data))
    try:
        return _normalise(Image.open(io.BytesIO(data), formats=_FORMATS))
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise _too_many_pixels() from None
    except UnidentifiedImageError:
        reason = "is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP, GIF or PGM image, or is truncated"
    except Exception:  # Pillow's plug-ins raise many types for a damaged file.
        reason = "is a truncated or damaged image"
    raise InputError("unreadable_image", f"The file {reason if data else 'is empty'}.")


def encode_png(pixels: Pixels) -> bytes:
    """Encode pixels without loss."""
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", ordered)[1].tobytes()


def _too_many_pixels() -> InputError:
    return too_large("The image", f"{limits.IMAGE_PIXELS // 10**6} megapixels")


def _from_array(array: NDArray[Any]) -> Image.Image:
    shaped = array.ndim in (2, 3) and array.shape[2:] in ((), (1,), (3,), (4,)) and array.size
    if not shaped or array.dtype.kind not in "uif" or not np.isfinite(array).all():
        raise InputError("unreadable_image", "An image array holds finite grey, RGB or RGBA values.")
    return Image.fromarray(_eight_bits(array[..., 0] if array.shape[2:] == (1,) else array))


def _eight_bits(values: NDArray[Any]) -> Pixels:
    """Rescale from the narrowest usual range that holds the values: cameras save 12 bits in 16."""
    if values.dtype == np.uint8:
        return values
    peak = values.max()
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if peak < 2**bits), peak)
    return np.asarray(np.clip(values * np.float32(255 / white) + 0.5, 0, 255), np.uint8)


def _normalise(image: Image.Image) -> Photo:
    """Apply the EXIF orientation, flatten transparency onto white, and keep 8-bit grey or RGB."""
    if image.width * image.height > limits.IMAGE_PIXELS:
        raise _too_many_pixels()
    side = max(image.size)
    factor = max(1, side // _WORKING_SIDE)
    with _large_decodes if image.width * image.height > _LARGE_PIXELS else contextlib.nullcontext():
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":
            image = Image.fromarray(_eight_bits(np.asarray(image)))
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            layer, image = image.convert("RGBA"), Image.new(mode, image.size, "white")
            image.paste(layer, mask=layer)
        image = image if image.mode == mode else image.convert(mode)
        if max(image.size) >= 2 * _WORKING_SIDE:
            image = image.reduce(max(image.size) // _WORKING_SIDE)
        return Photo(np.asarray(image), side / max(image.size))
