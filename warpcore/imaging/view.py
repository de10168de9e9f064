"""A turned and rescaled part of an image, and the way back from it."""

import cmath
import math
from typing import NamedTuple

from warpcore.imaging.geometry import Pixels, Point, resample, resize
from warpcore.imaging.sighting import Sighting


class View(NamedTuple):
    """A rectangle of an image, shown so that a face which lies at `turn` stands upright."""

    centre: Point  # in the image
    width: int  # in the view's own pixels
    height: int
    scale: float = 1.0  # the image's pixels per pixel here
    turn: float = 0  # degrees clockwise

    def of(self, pixels: Pixels) -> Pixels:
        """Return the view's pixels. Past the image they repeat its border."""
        # Up to 4x4 samples are averaged for a pixel, so the time does not grow with the area shown.
        samples = 1 if self.scale < 1.5 else 2 if self.scale < 5 else 4
        step = self._axis / samples
        # OpenCV warps no image of over 32,767 pixels a side, so it gets only the part that is read.
        reach = self.scale * math.hypot(self.width, self.height) / 2 + 2
        left, top = (
            min(max(0, int(middle - reach)), length - 1)
            for middle, length in zip(self.centre, pixels.shape[1::-1], strict=True)
        )
        part = pixels[top : top + math.ceil(2 * reach) + 1, left : left + math.ceil(2 * reach) + 1]
        origin = self._in_image((0.5 / samples, 0.5 / samples)) - complex(left + 0.5, top + 0.5)
        large = resample(part, origin, step, (self.width * samples, self.height * samples))
        return resize(large, self.width, self.height)

    def back(self, seen: Sighting) -> Sighting:
        """Return where a face that was seen in the view lies in the image."""
        centre = seen.place.box.centre
        shift = self._in_image(centre) / self.scale - complex(*centre)
        turn = math.remainder(seen.turn + self.turn, 360)
        return seen.moved(self.scale, shift.real, shift.imag)._replace(turn=turn)

    def shown(self, point: Point) -> Point:
        """Return where a point of the image lies in the view."""
        here = (complex(*point) - complex(*self.centre)) / self._axis
        return here.real + self.width / 2, here.imag + self.height / 2

    @property
    def _axis(self) -> complex:
        return cmath.rect(self.scale, math.radians(self.turn))

    def _in_image(self, point: Point) -> complex:
        return complex(*self.centre) + self._axis * (complex(*point) - complex(self.width, self.height) / 2)
