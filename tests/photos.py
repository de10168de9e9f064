"""Photos for tests, made from the ORL faces."""

import io
import zipfile

import cv2
import numpy as np
from PIL import Image

from warpcore.imaging.geometry import Box


def encode(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def portrait(face):
    """An RGB photo with room around the head."""
    grey = cv2.copyMakeBorder(cv2.resize(face, None, fx=1.5, fy=1.5), 40, 40, 50, 50, cv2.BORDER_REPLICATE)
    return (grey[..., None] * [1.0, 0.9, 0.8]).astype(np.uint8)


def group(faces):
    """A wide grey photo with small heads in a row."""
    photo = np.full((600, 900), 70, np.uint8)
    for place, face in enumerate(faces):
        photo[250:334, 80 + 200 * place :][:, :69] = cv2.resize(face, (69, 84), interpolation=cv2.INTER_AREA)
    return photo


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def people_zip(orl, people, photos):
    """A zip with the folders `person 0`, `person 1` and so on, of ready crops."""
    return zipped({f"person {p}/{k}.png": encode(orl[p, k]) for p in people for k in photos})


def scene(shape, heads):
    """Paste (image, scale, x, y) onto grey. Return the photo and the heads' boxes."""
    pixels, boxes = np.full(shape, 70, np.uint8), []
    for image, scale, x, y in heads:
        head = cv2.resize(image, None, fx=scale, fy=scale)
        pixels[y : y + head.shape[0], x : x + head.shape[1]] = head
        boxes.append(Box(x, y, *head.shape[::-1]))
    return pixels, boxes


def turned(pixels, degrees):
    """Return a photo turned clockwise about its centre."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -degrees, 1)
    return cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
