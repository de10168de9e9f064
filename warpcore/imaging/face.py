"""A face: the pixels that are kept of it, and where it was."""

import functools
import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from warpcore.imaging.decode import Photo
from warpcore.imaging.detect import Detection
from warpcore.imaging.geometry import Box, Pixels, grey, resize

CROP_SIDE = 64
STORED_SIDE = 256
_MARGIN = 0.4  # kept on each side of the box, as a share of its longer side
_EYES = np.array([[0.26, 0.27], [0.74, 0.27]])  # in the crop, as in LFWcrop on average


@dataclass(frozen=True, eq=False)
class Face:
    """One face, holding all that any algorithm or model needs."""

    pixels: Pixels = field(repr=False)  # the face and a margin, at most STORED_SIDE a side
    box: Box  # in the upright original
    place: Detection | None  # in `pixels`; None for a ready crop, which fills them

    @classmethod
    def ready(cls, photo: Photo) -> "Face":
        """Take a whole image as the face."""
        height, width = photo.pixels.shape[:2]
        return cls(_fit(photo.pixels), Box(0, 0, width, height).moved(photo.scale), None)

    @classmethod
    def cut(cls, photo: Photo, found: Detection) -> "Face":
        """Cut a face and its margin out of a photo."""
        x, y = found.box.centre
        reach = max(found.box.width, found.box.height) * (0.5 + _MARGIN)
        left, top = max(0, math.floor(x - reach)), max(0, math.floor(y - reach))
        patch = photo.pixels[top : math.ceil(y + reach), left : math.ceil(x + reach)]
        pixels = _fit(patch)
        place = found.moved(max(pixels.shape[:2]) / max(patch.shape[:2]), -left, -top)
        return cls(pixels, found.box.moved(photo.scale), place)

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
        matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        large = cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return resize(np.asarray(large, np.uint8), CROP_SIDE, CROP_SIDE)


def _fit(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    scale = STORED_SIDE / max(height, width)
    if scale >= 1:
        return pixels.copy()
    return resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
