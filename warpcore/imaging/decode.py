"""From a path, bytes or an array to upright 8-bit pixels."""

import contextlib
import functools
import io
import math
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from warpcore import limits
from warpcore.errors import InputError, too_large
from warpcore.imaging import headers, memory
from warpcore.imaging.flatten import eight_bits, flatten, is_sideways
from warpcore.imaging.geometry import Pixels
from warpcore_client.sources.files import check_size, read_file

Source: TypeAlias = str | os.PathLike[str] | bytes | NDArray[Any] | Image.Image

# Pillow knows other formats too, and some of those run outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM")
# The quickest settings that still compress a photo.
_PNG = (
    cv2.IMWRITE_PNG_STRATEGY,
    cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY,
    cv2.IMWRITE_PNG_FILTER,
    cv2.IMWRITE_PNG_FILTER_UP,
)
_WORKING_SIDE = 2000  # a photo is reduced by whole factors while its longer side stays above this
_DETAIL_PIXELS = 30_000_000  # a larger photo is halved even for its small faces
_AMPLE_SIZE = 56  # a smaller face in a reduced photo lacks detail that a recogniser would use

pillow_heif.register_heif_opener()
# Our own pixel limit lies between the sizes at which Pillow warns and refuses.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Photo(NamedTuple):
    """An upright image."""

    pixels: Pixels
    scale: float = 1.0  # pixels of the original per pixel here
    finer: Callable[[], "Photo"] | None = None  # decodes a reduced photo again, for its small faces
    exact_size: tuple[int, int] | None = None  # of the original, which a reduced photo's shape only rounds

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the upright original."""
        height, width = self.pixels.shape[:2]
        return self.exact_size or (round(width * self.scale), round(height * self.scale))

    def in_detail(self) -> "Photo":
        """Return the photo at the finest resolution that is used."""
        return self.finer() if self.finer else self

    def for_face(self, size: float) -> "Photo":
        """Return the photo at a resolution that serves a face of this size here."""
        return self.in_detail() if size < _AMPLE_SIZE else self


def decode(source: Source) -> Photo:
    """Decode an image. An array is grey, RGB or RGBA; a float array runs from 0 to 1 or to 255."""
    with decoded(source) as photo:
        return photo


@contextlib.contextmanager
def decoded(source: Source) -> Iterator[Photo]:
    """Decode an image, and hold the memory for it and for a search of it until the block ends."""
    content = _content(source)
    with _damage_reported():
        image = _open(content)
        detail = math.ceil(math.sqrt(image.width * image.height / _DETAIL_PIXELS))
        needed = _memory_needed(image, content, detail)

    @functools.cache
    def finer() -> Photo:
        with memory.reserve(needed):
            return _read(_open(content), content, detail)

    with memory.reserve(needed):
        photo = _read(image, content, _working_factor(image))
        del image  # frees Pillow's copy
        yield photo._replace(finer=finer) if photo.scale > detail else photo


def pixel_count(data: bytes) -> int:
    """Return the number of pixels that a file's header declares, or 0 if it cannot be decoded."""
    with contextlib.suppress(InputError), _damage_reported():
        return math.prod(_open(data).size)
    return 0


@contextlib.contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """Open a file for what its header says, or refuse it if that is not of an image within the limits."""
    with _damage_reported(), contextlib.closing(_open(_content(data))) as image:
        yield image


def check_format(data: bytes) -> None:
    """Refuse a file that `opened` would."""
    with opened(data):
        pass


def encode_png(pixels: Pixels) -> bytes:
    """Encode pixels without loss."""
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", ordered, _PNG)[1].tobytes()


def _content(source: Source) -> bytes | Image.Image:
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        return source
    data = source if isinstance(source, bytes) else read_file(source)
    check_size(len(data))
    if not data:
        raise InputError("unreadable_image", "The file is empty.")
    return data


def _from_array(array: NDArray[Any]) -> Image.Image:
    shaped = array.ndim in (2, 3) and array.shape[2:] in ((), (1,), (3,), (4,)) and array.size
    if (
        not shaped
        or array.dtype.kind not in "uif"
        or (array.dtype.kind == "f" and not np.isfinite(array).all())
    ):
        raise InputError("unreadable_image", "An image array holds finite grey, RGB or RGBA values.")
    headers.check_shape(array.shape[1], array.shape[0])
    values = array[..., 0] if array.shape[2:] == (1,) else array
    return Image.fromarray(values if values.dtype == np.uint8 else eight_bits(values, values.max()))


@contextlib.contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise headers.too_many_pixels() from None
    except UnidentifiedImageError:
        message = (
            "The file is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP, GIF or PGM image, or is truncated."
        )
        raise InputError("unreadable_image", message) from None
    except Exception:  # Pillow's plug-ins raise many types for a damaged file.
        raise InputError("unreadable_image", "The file is a truncated or damaged image.") from None


def _open(content: bytes | Image.Image) -> Image.Image:
    if isinstance(content, bytes):
        headers.check_not_raw(content)
    image = Image.open(io.BytesIO(content), formats=_FORMATS) if isinstance(content, bytes) else content
    headers.check_shape(*image.size)
    return image


def _working_factor(image: Image.Image) -> int:
    return max(1, max(image.size) // _WORKING_SIDE)


def _memory_needed(image: Image.Image, content: bytes | Image.Image, detail: int) -> int:
    """Return the most bytes that decoding and searching an image take, or refuse it."""
    count, factor = image.width * image.height, _working_factor(image)
    decoding = headers.decoding_bytes(image, content, detail) if isinstance(content, bytes) else 0
    kept = 3 * count // detail**2 + (3 * count // factor**2 if factor > detail else 0)
    needed = kept + max(decoding, memory.for_search(*image.size))
    if needed > limits.IMAGE_MEMORY:
        what = f"Save the image smaller or as a JPEG: the {needed // limits.MB:,} MB of memory that it needs"
        raise too_large(what, f"{limits.IMAGE_MEMORY // limits.MB} MB")
    return needed


def _read(image: Image.Image, content: bytes | Image.Image, factor: int) -> Photo:
    """Load an opened image, reduced by at most `factor`."""
    side, (width, height) = max(image.size), image.size
    with _damage_reported():
        if image is not content:  # a caller's own image is left as it is
            image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        pixels = flatten(image, factor // round(side / max(image.size)))
        size = (height, width) if is_sideways(image) else (width, height)
    return Photo(pixels, side / max(pixels.shape[:2]), exact_size=size)
