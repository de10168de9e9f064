"""Pixels and rectangles. Coordinates are continuous: pixel (0, 0) covers 0 to 1 on both axes."""

import math
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
"""(rows, columns) grey or (rows, columns, 3) RGB."""

Point: TypeAlias = tuple[float, float]

_SMALL_SIDE = 256  # averaging over areas takes under half a millisecond up to this size
_NO_BLUR = 0.02  # a variance in square pixels


class Box(NamedTuple):
    """An upright rectangle."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> "Box":
        """Return the box with this centre."""
        return cls(centre[0] - width / 2, centre[1] - height / 2, width, height)

    @classmethod
    def of(cls, pixels: Pixels) -> "Box":
        """Return the box of a whole image."""
        return cls(0, 0, pixels.shape[1], pixels.shape[0])

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def moved(self, scale: float, dx: float = 0, dy: float = 0) -> "Box":
        """Return the box shifted, then scaled about the origin."""
        return Box((self.x + dx) * scale, (self.y + dy) * scale, self.width * scale, self.height * scale)

    def rounded(self) -> "Box":
        """Return the box in whole pixels."""
        return Box(*map(round, self))

    @property
    def area(self) -> float:
        return self.width * self.height

    def holds(self, point: Point) -> bool:
        """Say whether a point lies in the box."""
        return 0 <= point[0] - self.x <= self.width and 0 <= point[1] - self.y <= self.height

    def intersection(self, other: "Box") -> "Box":
        """Return the part that lies in both boxes, which has no area if they are apart."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def overlap(self, other: "Box") -> float:
        """Return the intersection over the union."""
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared)

    def shares_most(self, other: "Box") -> bool:
        """Say whether over half of the smaller box lies in the other."""
        return self.intersection(other).area > min(self.area, other.area) / 2


def grey(pixels: Pixels) -> Pixels:
    """Return the luminance."""
    return pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resample, averaging over areas when shrinking."""
    method = cv2.INTER_AREA if width <= pixels.shape[1] and height <= pixels.shape[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method), np.uint8)


def resample(pixels: Pixels, origin: complex, step: complex, size: tuple[int, int]) -> Pixels:
    """Return an image of (width, height) whose pixel x + iy is read at `origin + step * (x + iy)`.

    Here, as in OpenCV, coordinates count from the centre of the first pixel. The border repeats.
    """
    matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, size, None, flags, cv2.BORDER_REPLICATE), np.uint8)


def reduced(pixels: Pixels, side: int) -> Pixels:
    """Shrink an image until its longer side is at most `side`."""
    return resize(pixels, *size) if (size := _size_within(pixels, side)) else pixels


def quickly_reduced(pixels: Pixels, side: int) -> Pixels:
    """Like `reduced`. A large image gets as much blur but not the same pixels, several times as fast."""
    size = _size_within(pixels, side)
    if not size or max(pixels.shape[:2]) <= _SMALL_SIDE or min(size) < 2:
        return reduced(pixels, side)
    small: cv2.typing.MatLike = pixels
    across, down = pixels.shape[1] / size[0], pixels.shape[0] / size[1]
    while min(across, down) >= 2:
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        across, down = across / 2, down / 2
    # Averaging over an area spreads a pixel further than interpolation does, by this variance.
    if (variance := (across * down - 1) / 12) > _NO_BLUR:
        small = cv2.GaussianBlur(small, (3, 3), (2 * math.log(2 / variance - 2)) ** -0.5)
    matrix = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(small, matrix, size, None, flags, cv2.BORDER_REPLICATE), np.uint8)


def _size_within(pixels: Pixels, side: int) -> tuple[int, int] | None:
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    return (max(1, round(width * scale)), max(1, round(height * scale))) if scale < 1 else None
