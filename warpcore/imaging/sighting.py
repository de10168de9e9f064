"""Where a face is: its box and landmarks, and how far it is turned."""

import cmath
import math
from collections.abc import Iterable
from typing import NamedTuple

from warpcore.imaging.geometry import Box, Point


class Detection(NamedTuple):
    """A face's place in an image."""

    box: Box
    landmarks: tuple[Point, ...] = ()  # none; both eyes; or eyes, nose tip and mouth corners

    def moved(self, scale: float, dx: float = 0, dy: float = 0) -> "Detection":
        """Return the detection shifted, then scaled about the origin."""
        points = tuple(((x + dx) * scale, (y + dy) * scale) for x, y in self.landmarks)
        return Detection(self.box.moved(scale, dx, dy), points)


class Sighting(NamedTuple):
    """A face as a detector saw it."""

    place: Detection  # as if the image were turned about the box's centre until the face is upright
    confidence: float = 0  # up to 1; 0 for a place that the caller gave
    turn: float = 0  # degrees by which the face lies clockwise in the image

    @property
    def size(self) -> float:
        """The side of a square as large as the face."""
        return math.sqrt(self.place.box.area)

    @property
    def box(self) -> Box:
        """The box in the image's own coordinates: that of the face's oval."""
        box = self.place.box
        if not self.turn:
            return box
        cos, sin = math.cos(math.radians(self.turn)), math.sin(math.radians(self.turn))
        width, height = (
            math.hypot(box.width * cos, box.height * sin),
            math.hypot(box.width * sin, box.height * cos),
        )
        return Box.around(box.centre, width, height)

    @property
    def landmarks(self) -> tuple[Point, ...]:
        """The landmarks in the image's own coordinates."""
        if not self.turn:
            return self.place.landmarks
        centre, axis = complex(*self.place.box.centre), cmath.rect(1, math.radians(self.turn))
        points = (centre + axis * (complex(*point) - centre) for point in self.place.landmarks)
        return tuple((point.real, point.imag) for point in points)

    def moved(self, scale: float, dx: float = 0, dy: float = 0) -> "Sighting":
        """Return the sighting shifted, then scaled about the origin."""
        return self._replace(place=self.place.moved(scale, dx, dy))


def ranked(found: Iterable[Sighting]) -> list[Sighting]:
    """Return sightings with the likeliest first."""
    return sorted(found, key=lambda seen: (seen.confidence, seen.place), reverse=True)
