"""Refusing images that hold no usable face, since they would resemble each other."""

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.errors import InputError
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels

MIN_SIDE = 20  # pixels
# Each of these refuses fewer than 1 in 1,000 of LFW's training photos.
_DARKEST = 24  # the grey level that 1% of the face must reach
_MIN_SHARPNESS = 0.135
_MIN_COHERENCE = 0.35
_ANY_SHARPNESS = 0.11  # below this not even a network recognises a face


def size_problem(side: float) -> InputError | None:
    """Return why a face of this size cannot be used, if so."""
    if side >= MIN_SIDE:
        return None
    return InputError(
        "face_too_small", f"The face is too small: {side:.0f} pixels, where {MIN_SIDE} are needed."
    )


def content_problem(crop: Pixels) -> InputError | None:
    """Return why a 64x64 grey image cannot be used, if so."""
    levels = np.sort(crop, axis=None, kind="stable")
    dark, bright = int(levels[len(levels) // 100]), int(levels[-len(levels) // 100])
    if bright < _DARKEST and bright > dark:
        return InputError("face_too_dark", "The face is too dark to use.")
    if bright - dark < 4:
        return InputError("no_face", "The image is blank.")
    image = crop.astype(np.float32)
    if coherence(image) < _MIN_COHERENCE:
        return InputError("no_face", "The image is noise, not a face.")
    return blur_problem(crop, _ANY_SHARPNESS)


def blur_problem(crop: Pixels, least: float = _MIN_SHARPNESS) -> InputError | None:
    """Refuse a 64x64 grey image that is too blurred for those ways to compare that rest on fine detail."""
    if sharpness(crop.astype(np.float32)) < least:
        return InputError("face_too_blurred", "The face is too blurred to use.")
    return None


def problem(face: Face) -> InputError | None:
    """Return why a face cannot be used, if so."""
    side = min(face.place.box[2:] if face.place else face.pixels.shape[:2])
    return size_problem(side) or content_problem(face.crop)


def coherence(image: cv2.typing.MatLike) -> float:
    """How alike pixels two apart are: about 0.9 in a face and 0 in noise."""
    pairs = (image[:, 2:], image[:, :-2]), (image[2:], image[:-2])
    return 1 - sum(cv2.norm(a, b, cv2.NORM_L2SQR) / a.size for a, b in pairs) / (4 * _deviation(image) ** 2)


def sharpness(image: cv2.typing.MatLike) -> float:
    """The strength of fine detail relative to that of the features' outlines."""
    fine, middle, coarse = (cv2.GaussianBlur(image, (0, 0), sigma)[4:-4, 4:-4] for sigma in (0.7, 1.4, 5.0))
    return _deviation(fine - middle) / max(_deviation(middle - coarse), 1.0)


def detail(image: cv2.typing.MatLike) -> NDArray[np.float32]:
    """The mean second difference in four directions, at three scales."""
    sizes = []
    for _ in range(3):
        left, middle, right = slice(None, -2), slice(1, -1), slice(2, None)
        twice = 2 * image[middle, middle]
        opposite = (middle, right, middle, left), (right, middle, left, middle)
        for y, x, v, u in (*opposite, (right, right, left, left), (right, left, left, right)):
            sizes.append(cv2.norm(image[y, x] + image[v, u], twice, cv2.NORM_L1) / twice.size)
        image = cv2.pyrDown(image)
    return np.array(sizes, np.float32)


def _deviation(image: cv2.typing.MatLike) -> float:
    return float(cv2.meanStdDev(image)[1][0, 0])
