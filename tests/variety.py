"""One photo as people really save it, and names as they really write them."""

import io

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from tests.photos import encode

NAMES = [
    "Zoë Ångström",
    "李小龍",
    "محمد علي",
    "Дарья",
    "🙂",
    "a/b\\c",
    "..",
    ".hidden",
    "[bold]x[/bold] [/]",
    'O\'Neil "Jr", 3rd; --',
    "<img src=x onerror=alert(1)>",
    "100% a&b=c?d#e+f",
    "=1+1",
    "__MACOSX",
]

# What a camera stores so that each EXIF orientation shows upright.
_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def _turned(image, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = image.transpose(_STORED[orientation]) if orientation > 1 else image
    return encode(stored, kind, exif=exif, **({"quality": 92} if kind != "TIFF" else {}))


def _heic(image, **options):
    pillow_heif.from_pillow(image).save(buffer := io.BytesIO(), quality=90, **options)
    return buffer.getvalue()


def saved_forms(pixels):
    """Files by name, which often has a wrong extension or none. All show `pixels`."""
    image = Image.fromarray(pixels)
    grey = ImageOps.grayscale(image)
    cut_out = image.convert("RGBA")
    cut_out.paste((0, 0, 0, 0), (0, 0, 12, image.height))
    deep = np.asarray(grey).astype(np.uint16)
    forms = {f"orientation {n}.jpg": _turned(image, n, "JPEG") for n in range(1, 9)}
    forms |= {f"turned.{kind}": _turned(image, 6, kind) for kind in ("WEBP", "TIFF", "PNG", "AVIF")}
    return forms | {
        "grey.png": encode(grey),
        "palette.png": encode(image.quantize(256)),
        "alpha.png": encode(cut_out),
        "grey alpha.png": encode(cut_out.convert("LA")),
        "16 bits.png": encode(deep * 257),
        "12 bits in 16.png": encode(deep * 16),
        "16 bits.tif": encode(deep * 257, "TIFF"),
        "float.tif": encode((deep / 255).astype(np.float32), "TIFF"),
        "16 bits.pgm": encode(deep * 257, "PPM"),
        "cmyk.jpg": encode(image.convert("CMYK"), "JPEG", quality=92),
        "progressive.jpeg": encode(image, "JPEG", quality=92, progressive=True),
        "stereo.jpg": encode(image, "MPO", quality=92, save_all=True, append_images=[grey.convert("RGB")]),
        "phone.HEIC": _heic(image),
        "heic named.jpg": _heic(image),
        "webp named.png": encode(image, "WEBP", quality=92),
        "photo.avif": encode(image, "AVIF", quality=90),
        "scan.tiff": encode(image, "TIFF", compression="tiff_lzw"),
        "bitmap without extension": encode(image, "BMP"),
        "animated.gif": encode(image, "GIF", save_all=True, append_images=[ImageOps.invert(image)]),
        "plain.pgm": encode(grey, "PPM"),
    }
