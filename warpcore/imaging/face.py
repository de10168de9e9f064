"""A face: the pixels that are kept of it, and where it was."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from warpcore.imaging.decode import Photo
from warpcore.imaging.geometry import Box, Pixels, Point, grey, quickly_reduced, reduced, resample, resize
from warpcore.imaging.sighting import Detection, Sighting
from warpcore.imaging.view import View

CROP_SIDE = 64
STORED_SIDE = 256
MARGIN = 0.4  # kept on each side of the box, as a share of its longer side
_EYES = np.array([[0.26, 0.27], [0.74, 0.27]])  # in the crop, as in LFWcrop on average


@dataclass(frozen=True, eq=False)
class Face:
    """One face, holding all that any algorithm or model needs."""

    pixels: Pixels = field(repr=False)  # the face and a margin, at most STORED_SIDE a side
    box: Box  # in the upright original
    image_size: tuple[int, int] | None = field(default=None, kw_only=True)  # of that; a stored face has none
    place: Detection | None  # in `pixels`; None for a ready crop, which fills them
    confidence: float | None = None  # the detector's, from 0 to 1; None if it did not find this face
    landmarks: tuple[Point, ...] = ()  # those of `place`, in the original
    others: tuple[Box, ...] = ()  # the faces that were passed over for this one, in the original
    find_landmarks: Callable[[Pixels, Box], Detection | None] | None = field(default=None, repr=False)

    @classmethod
    def ready(cls, photo: Photo) -> "Face":
        """Take a whole image as the face."""
        return cls(
            reduced(photo.pixels, STORED_SIDE).copy(),
            Box.of(photo.pixels).moved(photo.scale),
            None,
            image_size=photo.size,
        )

    @classmethod
    def cut(cls, photo: Photo, found: Detection | Sighting) -> "Face":
        """Cut a face and its margin out of a photo, and turn it upright."""
        seen = found if isinstance(found, Sighting) else Sighting(found)
        source = photo.for_face(seen.size)
        cut = _cut_turned if seen.turn else _cut_upright
        pixels, place = cut(source.pixels, seen.moved(photo.scale / source.scale))
        landmarks = seen.moved(photo.scale).landmarks
        return cls(
            pixels,
            box_in_original(photo, seen),
            place,
            seen.confidence or None,
            landmarks,
            image_size=photo.size,
        )

    @functools.cached_property
    def guide(self) -> Detection | None:
        """Where alignment starts. A ready crop or a given box gets any landmarks that are found in it."""
        if self.find_landmarks is None or (self.place and self.place.landmarks):
            return self.place
        return (
            self.find_landmarks(self.pixels, self.place.box if self.place else Box.of(self.pixels))
            or self.place
        )

    @functools.cached_property
    def crop(self) -> Pixels:
        """The 64x64 grey image that the papers' algorithms compare; the eyes, if known, are level."""
        image = grey(self.pixels)
        if self.place is None:
            return resize(image, CROP_SIDE, CROP_SIDE)
        box, landmarks = self.place
        # As complex numbers, a point p of the unit crop lies at origin + axis * p in the pixels.
        axis: complex = 0.76 * math.sqrt(box.width * box.height)
        origin = complex(*box.centre) - axis * complex(0.5, 0.43)
        if landmarks:
            left, right = (complex(*eye) for eye in landmarks[:2])
            between = (right - left) / (_EYES[1, 0] - _EYES[0, 0])
            # A turned head brings the eyes together, so a detector's box also has a say in the size.
            axis = (
                between if len(landmarks) == 2 else between * max(1, 0.85 * abs(axis) / (abs(between) + 1e-9))
            )
            origin = (left + right) / 2 - axis * complex(0.5, _EYES[0, 1])
        side = CROP_SIDE * max(1, math.ceil(abs(axis) / CROP_SIDE - 0.25))
        step = axis / side
        origin += step * complex(0.5, 0.5) - complex(0.5, 0.5)
        return resize(resample(image, origin, step, (side, side)), CROP_SIDE, CROP_SIDE)


def box_in_original(photo: Photo, seen: Sighting) -> Box:
    """Return a face's box in the coordinates that callers know."""
    return (seen.box.intersection(Box.of(photo.pixels)) if seen.turn else seen.box).moved(photo.scale)


def stored_reach(box: Box) -> float:
    """Return how far the pixels that are kept of a face reach from the centre of its box."""
    return max(box.width, box.height) * (0.5 + MARGIN)


def _cut_upright(image: Pixels, seen: Sighting) -> tuple[Pixels, Detection]:
    (x, y), reach = seen.box.centre, stored_reach(seen.box)
    left, top = max(0, math.floor(x - reach)), max(0, math.floor(y - reach))
    patch = image[top : math.ceil(y + reach), left : math.ceil(x + reach)]
    pixels = quickly_reduced(patch, STORED_SIDE).copy()
    return pixels, seen.place.moved(max(pixels.shape[:2]) / max(patch.shape[:2]), -left, -top)


def _cut_turned(image: Pixels, seen: Sighting) -> tuple[Pixels, Detection]:
    # About a pixel's corner and with an even side, a right angle moves whole pixels and blurs nothing.
    x, y = seen.box.centre
    half = math.ceil(stored_reach(seen.place.box))
    side = min(2 * half, STORED_SIDE)
    view = View((round(x), round(y)), side, side, 2 * half / side, seen.turn)
    shift = complex(*view.shown((x, y))) * view.scale - complex(x, y)
    return view.of(image), seen.place.moved(1 / view.scale, shift.real, shift.imag)
