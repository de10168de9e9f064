"""Searching with OpenCV's Viola-Jones cascade: every other place first, then all places around each hit."""

from pathlib import Path
from typing import Any

import cv2

from warpcore.imaging.geometry import Box, Pixels

SURE = 6
"""How many agreeing windows make a face; two make a doubtful one."""

_PLAIN = 2 * SURE  # nothing inside such a face is another one
_WINDOW, _STEP = 20, 1.15  # the cascade's side in pixels, and the ratio between two sizes
_SIDES = [_WINDOW * _STEP**n for n in range(27, 3, -1)]  # 871 down to 35 pixels
_MARGIN, _SMALLER, _LARGER = 0.15, 0.55, 1.2  # around a hit, which tends to be larger than its face


def load() -> Any:
    """Return the cascade, for one thread."""
    return cv2.CascadeClassifier(
        str(Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml")
    )


def search(cascade: Any, image: Pixels, negligible: float) -> list[tuple[int, Box]]:
    """Return faces and their windows, but none under a `negligible` share of a sure one's size."""
    whole, found = Box(0, 0, *image.shape[::-1]), list[tuple[int, Box]]()
    for side in (side for side in _SIDES if side <= min(image.shape)):
        if any(windows >= SURE and side < negligible * face.width for windows, face in found):
            break
        # OpenCV leaves out every other row and column only in an image that it need not reduce itself.
        small = cv2.resize(image, None, fx=_WINDOW / side, fy=_WINDOW / side)
        for place in cascade.detectMultiScale(small, _STEP, 0, 0, (_WINDOW, _WINDOW), (_WINDOW, _WINDOW)):
            hit = Box(*map(float, place)).moved(side / _WINDOW)
            if not any(windows >= _PLAIN and hit.shares_most(face) for windows, face in found):
                margin = _MARGIN * side
                around = Box(hit.x - margin, hit.y - margin, side + 2 * margin, side + 2 * margin)
                found += _every_place(
                    cascade, image, around.intersection(whole), _SMALLER * side, _LARGER * side
                )
    if any(windows >= SURE for windows, _ in found):
        return found
    return _every_place(cascade, image, whole, 0, _SIDES[0] + 1)


def _every_place(cascade: Any, image: Pixels, part: Box, least: float, most: float) -> list[tuple[int, Box]]:
    x, y, width, height = map(int, part)
    sizes = ((round(side), round(side)) for side in (max(least, _SIDES[-1]), most))
    boxes, counts = cascade.detectMultiScale2(image[y : y + height, x : x + width], _STEP, 1, 0, *sizes)
    return [(int(n), Box(*map(float, box)).moved(1, x, y)) for box, n in zip(boxes, counts, strict=True)]
