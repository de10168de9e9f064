"""Pixels and rectangles. Coordinates are continuous: pixel (0, 0) covers 0 to 1 on both axes."""

from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
"""(rows, columns) grey or (rows, columns, 3) RGB."""

Point: TypeAlias = tuple[float, float]


class Box(NamedTuple):
    """An upright rectangle."""

    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def moved(self, scale: float, dx: float = 0, dy: float = 0) -> "Box":
        """Return the box shifted, then scaled about the origin."""
        return Box((self.x + dx) * scale, (self.y + dy) * scale, self.width * scale, self.height * scale)

    def rounded(self) -> "Box":
        """Return the box in whole pixels."""
        return Box(*map(round, self))

    def overlap(self, other: "Box") -> float:
        """Return the intersection over the union."""
        across = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        down = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        shared = max(across, 0) * max(down, 0)
        return shared / (self.width * self.height + other.width * other.height - shared)


def grey(pixels: Pixels) -> Pixels:
    """Return the luminance."""
    return pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resample, averaging over areas when shrinking."""
    method = cv2.INTER_AREA if width <= pixels.shape[1] and height <= pixels.shape[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method), np.uint8)
