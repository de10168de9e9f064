"""The reduced copies and tiles of an image that a detector is shown, and the faces kept from them."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from warpcore.imaging.geometry import Box, Pixels, quickly_reduced, resize
from warpcore.imaging.sighting import Sighting
from warpcore.imaging.view import View

Scan: TypeAlias = Callable[[Pixels], list[Sighting]]

SMALLEST_SIDE = 160
"""The longer side below which no image is reduced."""

TILE_OVERLAP = 64
"""A face up to this size, in a tile's pixels, lies whole in some tile."""

_TILE_SIDE = 960  # without the overlap; with it, a tile is no larger than a photo's first pass
_LEAST_INSIDE = 0.4  # the share of a face's box that must lie in the image


class Pass(NamedTuple):
    """A copy of an image, or of a part of it."""

    pixels: Pixels
    scale: float  # the image's pixels per pixel here
    left: float = 0  # where it starts, in its own pixels
    top: float = 0

    def run(self, scan: Scan, turn: int = 0) -> list[Sighting]:
        """Scan for faces that lie at `turn`, and return them in the image's coordinates."""
        if turn:
            height, width = self.pixels.shape[:2]
            if turn % 90:
                width = height = max(width, height)
            elif turn % 180:
                width, height = height, width
            view = View(Box.of(self.pixels).centre, width, height, turn=turn)
            shown = (
                view.of(self.pixels) if turn % 90 else np.ascontiguousarray(np.rot90(self.pixels, turn // 90))
            )
            found = [view.back(seen) for seen in scan(shown)]
        else:
            found = scan(self.pixels)
        return [seen.moved(self.scale, self.left, self.top) for seen in found]


def whole(pixels: Pixels, side: int) -> Pass:
    """Return an image at no more than this longer side."""
    small = quickly_reduced(pixels, side)
    return Pass(small, max(pixels.shape[:2]) / max(small.shape[:2]))


def framed(pixels: Pixels) -> Pass:
    """Return a small copy with room around it, for a face that fills the image."""
    small = whole(pixels, SMALLEST_SIDE)
    margin = math.ceil(max(small.pixels.shape[:2]) * 0.3)
    padded = cv2.copyMakeBorder(small.pixels, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return Pass(np.asarray(padded, np.uint8), small.scale, -margin, -margin)


def in_tiles(pixels: Pixels, scale: float, scan: Scan, turn: int = 0) -> list[Sighting]:
    """Scan an image, reduced by `scale`, tile by tile. Memory then does not grow with its size."""
    found = []
    margin = math.ceil(scale * TILE_OVERLAP / 2)
    for rows, columns in itertools.product(*(_spans(length, scale) for length in pixels.shape[:2])):
        top, left = max(0, rows.start - margin), max(0, columns.start - margin)
        part = pixels[top : rows.stop + margin, left : columns.stop + margin]
        height, width = (int(length / scale) for length in part.shape[:2])
        if height and width:
            small = resize(part[: round(height * scale), : round(width * scale)], width, height)
            # Nearer the edge a face may be cut, and the next tile has it. Both take one on the border.
            own = Box(columns.start, rows.start, len(columns), len(rows))
            own = Box.around(own.centre, own.width + margin / 2, own.height + margin / 2)
            seen = Pass(small, scale, left / scale, top / scale).run(scan, turn)
            found += [face for face in seen if own.holds(face.box.centre)]
    return found


def _spans(length: int, scale: float) -> Iterator[range]:
    step = math.ceil(length / math.ceil(length / scale / _TILE_SIDE))
    return (range(start, min(start + step, length)) for start in range(0, length, step))


def inside(seen: Sighting, frame: Box) -> Sighting | None:
    """Return a face unless it is mostly outside the image. An upright one's box is cut to the image."""
    box = seen.box.intersection(frame)
    if box.area <= _LEAST_INSIDE * seen.box.area:
        return None
    return seen if seen.turn else seen._replace(place=seen.place._replace(box=box))


def is_new(seen: Sighting, faces: list[Sighting]) -> bool:
    """Say whether a sighting is none of these faces."""
    box = seen.box
    x, y = box.centre
    for face in faces:
        left, top, width, height = face.place.box
        reach = box.width + box.height + width + height  # a quick test first, for crowds
        if abs(left - x) < reach and abs(top - y) < reach and box.shares_most(face.box):
            return False
    return True
