"""Scanning with OpenCV's Viola-Jones cascades. Confidence grows with the windows that agree."""

import threading
from pathlib import Path
from typing import Any

import cv2

from warpcore.imaging.geometry import Box, Pixels
from warpcore.imaging.sighting import Detection, Sighting
from warpcore.imaging.view import View
from warpcore.stopping import checkpoint

_SURE_WINDOWS = 6  # two make a doubtful face
_WINDOW, _STEP = 20, 1.15  # the cascade's side in pixels, and the ratio between two sizes
_SIDES = [_WINDOW * _STEP**n for n in range(27, 3, -1)]  # 871 down to 35 pixels
_MARGIN, _SMALLER, _LARGER = 0.15, 0.55, 1.2  # around a hit, which tends to be larger than its face
# Shares of a sure face's size where the search ends without bystanders. A clear face is seen at several
# sizes, so below a half every other size will do.
_NEGLIGIBLE = (1 / 2, 1 / 3)
_CASCADES = (
    "frontalface_alt2",
    "frontalface_alt",
    "frontalface_default",
    "profileface",
)  # the first searches

LEAST_SIDE = _SIDES[-1]
"""The smallest face that `scan` finds."""

_per_thread = threading.local()  # a cascade must not be shared between threads


def _confidence(windows: int) -> float:
    return windows / (windows + _SURE_WINDOWS / 2)


SURE = _confidence(_SURE_WINDOWS)
PLAIN = _confidence(2 * _SURE_WINDOWS)
"""Such a face needs no second look, and nothing inside it is another one."""


def scan(image: Pixels, *, bystanders: bool = True, thorough: bool = True) -> list[Sighting]:
    """Return the faces in a grey image; without `bystanders`, none far smaller than a sure one.

    Every other place is tried first, then all places around each hit. If that gives no sure face, a
    `thorough` scan tries all places.
    """
    whole, found = Box.of(image), list[Sighting]()
    for number, side in enumerate(_SIDES):
        sure = [face.size for face in found if face.confidence >= SURE and not bystanders]
        if side > min(image.shape) or side < max(sure, default=0) * _NEGLIGIBLE[number % 2]:
            continue
        checkpoint()
        # OpenCV leaves out every other row and column only in an image that it need not reduce itself.
        small = cv2.resize(image, None, fx=_WINDOW / side, fy=_WINDOW / side)
        for place in _cascade().detectMultiScale(small, _STEP, 0, 0, (_WINDOW, _WINDOW), (_WINDOW, _WINDOW)):
            hit = Box(*map(float, place)).moved(side / _WINDOW)
            if not any(face.confidence >= PLAIN and hit.shares_most(face.box) for face in found):
                margin = _MARGIN * side
                around = Box(hit.x - margin, hit.y - margin, side + 2 * margin, side + 2 * margin)
                least = max(_SMALLER * side, LEAST_SIDE)
                found += _every_place(image, around.intersection(whole), least, _LARGER * side)
    if not thorough or any(face.confidence >= SURE for face in found):
        return found
    return _every_place(image, whole, LEAST_SIDE, _SIDES[0] + 1)


def scan_small(image: Pixels, most: float) -> list[Sighting]:
    """Return the faces in a grey image from the cascade's own size up to `most` pixels."""
    return _every_place(image, Box.of(image), _WINDOW, most)


def votes(image: Pixels, seen: Sighting, enough: float) -> int:
    """Count the windows in which any cascade sees this face or its mirror image, until there are `enough`."""
    shown, count = View(seen.box.centre, 48, 48, seen.size / 30, seen.turn).of(image), 0
    for name in _CASCADES:
        for version in (shown, cv2.flip(shown, 1)):
            if count < enough:
                count += len(_cascade(name).detectMultiScale(version, 1.08, 0, 0, (22, 22), (40, 40)))
    return count


def _every_place(image: Pixels, part: Box, least: float, most: float) -> list[Sighting]:
    x, y, width, height = map(int, part)
    sizes = ((round(side), round(side)) for side in (least, most))
    boxes, counts = _cascade().detectMultiScale2(image[y : y + height, x : x + width], _STEP, 1, 0, *sizes)
    return [
        Sighting(Detection(Box(*map(float, box)).moved(1, x, y)), _confidence(int(windows)))
        for box, windows in zip(boxes, counts, strict=True)
    ]


def _cascade(name: str = _CASCADES[0]) -> Any:
    if not hasattr(_per_thread, name):
        # OpenCV is given the text, since on Windows it cannot open a path that is not ASCII.
        text = (Path(cv2.__file__).with_name("data") / f"haarcascade_{name}.xml").read_text("utf-8")
        storage, cascade = (
            cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY),
            cv2.CascadeClassifier(),
        )
        cascade.read(storage.getFirstTopLevelNode())
        setattr(_per_thread, name, cascade)
    return getattr(_per_thread, name)
