"""Ways in which real photos are poor, painted onto training faces.

A kind, which is a number, stands for one camera or habit. It fixes a few effects and their strengths,
so that it can be applied to many people. Lengths are in eye distances, and so suit any resolution.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator

from warpcore.alignment import view
from warpcore.alignment.mean_face import turn_to_front
from warpcore.alignment.model import shipped
from warpcore.imaging import quality
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels
from warpcore.kernels.floats import Floats


class Eyes(NamedTuple):
    """Where a face lies in its pixels. Points are complex numbers, x + iy."""

    middle: complex
    axis: complex  # from the left eye in the image to the right one


Effect: TypeAlias = Callable[[Floats, Eyes, Generator], Floats]
"""Changes RGB values from 0 to 255. The generator chooses its strength."""


def _frame(image: Floats, eyes: Eyes) -> tuple[Floats, Floats]:
    """Return each pixel's distance to the right of and below the middle of the eyes."""
    rows, columns = np.indices(image.shape[:2], np.float32)
    points = ((columns + 1j * rows - eyes.middle) / eyes.axis).astype(np.complex64)
    return np.asarray(points.real), np.asarray(points.imag)


def _covered(image: Floats, where: np.typing.NDArray[np.bool_], colour: Floats, random: Generator) -> Floats:
    """Paint cloth or plastic: a colour, with folds of some size and depth."""
    cells = random.integers(2, 40, 2)
    folds = cv2.resize(random.normal(0, 25 * random.random() ** 2, cells), image.shape[1::-1])
    share = cv2.GaussianBlur(where.astype(np.float32), (0, 0), 0.6)[..., None] * min(
        1, random.uniform(0.75, 2)
    )
    return np.asarray(image + share * (colour + folds[..., None] - image), np.float32)


def _colour(random: Generator, brightest: float = 250) -> Floats:
    return np.asarray(
        random.uniform(10, brightest) * (1 - random.random(3) * random.random() * 0.7), np.float32
    )


def _mask(image: Floats, eyes: Eyes, random: Generator) -> Floats:
    x, y = _frame(image, eyes)
    top = random.uniform(0.15, 0.7) + random.uniform(0, 0.35) * abs(x)
    around = (x / random.uniform(0.95, 1.4)) ** 4 + ((y - 0.8) / random.uniform(0.85, 1.5)) ** 4 < 1
    return _covered(image, around & (y > top), _colour(random), random)


def _glasses(image: Floats, eyes: Eyes, random: Generator) -> Floats:
    x, y = _frame(image, eyes)
    power = random.uniform(2, 5)
    lenses = (abs(abs(x) - 0.52) / random.uniform(0.36, 0.6)) ** power + abs(
        y / random.uniform(0.2, 0.4)
    ) ** power
    bridge = (abs(y + 0.12) < 0.04) & (abs(x) < 1.1)
    return _covered(image, (lenses < 1) | bridge, _colour(random, 90), random)


def _hat(image: Floats, eyes: Eyes, random: Generator) -> Floats:
    x, y = _frame(image, eyes)
    brim = random.uniform(-0.5, -0.12) + random.uniform(-0.1, 0.2) * x * x
    return _covered(image, (y < brim) & (abs(x) < 1.4), _colour(random), random)


def _object(image: Floats, eyes: Eyes, random: Generator) -> Floats:
    x, y = _frame(image, eyes)
    across, down = random.uniform((-1, 0), (1, 1.4))
    width, height = random.uniform(0.3, 0.8, 2)
    return _covered(image, (abs(x - across) < width) & (abs(y - down) < height), _colour(random), random)


def _shadow(image: Floats, eyes: Eyes, random: Generator) -> Floats:
    (x, y), angle = _frame(image, eyes), random.uniform(0, 2 * math.pi)
    side = np.tanh((x * math.cos(angle) + (y - 0.4) * math.sin(angle)) * random.uniform(0.7, 5))
    return np.asarray(image * np.exp(random.uniform(0.3, 0.9) * (side[..., None] - 0.5)), np.float32)


def _exposure(image: Floats, _: Eyes, random: Generator) -> Floats:
    gain, power = np.exp(random.uniform((-1.4, -0.6), (0.8, 0.6)))
    return np.asarray(255 * gain * (image.clip(0) / 255) ** power, np.float32)


def _haze(image: Floats, _: Eyes, random: Generator) -> Floats:
    return np.asarray(image + random.uniform(0.3, 0.75) * (_colour(random) - image), np.float32)


def _cast(image: Floats, _: Eyes, random: Generator) -> Floats:
    return np.asarray(image * np.exp(random.normal(0, 0.3, 3)), np.float32)


def _one_channel(image: Floats, _: Eyes, random: Generator) -> Floats:
    """Grey, or in the extreme the washed-out red of an infrared camera."""
    red = random.random()
    level = image.clip(0) @ (np.array([0.3, 0.59, 0.11]) * (1 - red) + (red, 0, 0)) / 255
    return np.dstack([255 * level.astype(np.float32) ** random.uniform(0.55, 1.1)] * 3)


def _defocus(image: Floats, eyes: Eyes, random: Generator) -> Floats:
    return np.asarray(
        cv2.GaussianBlur(image, (0, 0), abs(eyes.axis) * random.uniform(0.02, 0.09)), np.float32
    )


def _shake(image: Floats, eyes: Eyes, random: Generator) -> Floats:
    length, angle = abs(eyes.axis) * random.uniform(0.12, 0.42), random.uniform(0, math.pi)
    rows, columns = np.indices((2 * math.ceil(length / 2) + 1,) * 2) - math.ceil(length / 2)
    along = (columns + 1j * rows) * np.exp(1j * angle)
    line = (1 - abs(along.imag)).clip(0) * (length / 2 + 0.5 - abs(along.real)).clip(0, 1)
    return np.asarray(cv2.filter2D(image, -1, line / line.sum()), np.float32)


def _noise(image: Floats, _: Eyes, random: Generator) -> Floats:
    deviation, channels = random.uniform(4, 22), random.choice([1, 3])
    own = np.random.default_rng(int(image.sum()) % 2**32)  # no two photos have the same grain
    return np.asarray(image + own.normal(0, deviation, (*image.shape[:2], channels)), np.float32)


# In the order in which light meets them, each with its chance.
_EFFECTS: dict[Effect, float] = {
    _mask: 0.16,
    _glasses: 0.14,
    _hat: 0.06,
    _object: 0.06,
    _shadow: 0.1,
    _exposure: 0.12,
    _haze: 0.07,
    _cast: 0.1,
    _one_channel: 0.25,
    _defocus: 0.25,
    _shake: 0.15,
    _noise: 0.2,
}
_FAR, _COMPRESSED = 0.2, 0.35  # the chances of a low resolution and of a poor JPEG
_FAR_EYES = 9, 22  # pixels apart


def degrade(pixels: Pixels, eyes: Eyes, kind: int) -> Pixels:
    """Return an RGB or grey image as the camera or habit with this number would show it, perhaps smaller."""
    random = np.random.default_rng(kind)
    chances = np.array([*_EFFECTS.values(), _FAR, _COMPRESSED])
    while not 1 <= (chosen := random.random(len(chances)) < chances).sum() <= 4 or chosen[:2].all():
        pass
    image = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)).astype(np.float32)
    for effect, wanted in zip(_EFFECTS, chosen, strict=False):
        image = effect(image, eyes, random) if wanted else image
    changed: cv2.typing.MatLike = np.rint(image).clip(0, 255).astype(np.uint8)
    if chosen[-2] and (scale := random.uniform(*_FAR_EYES) / abs(eyes.axis)) < 1:
        changed = cv2.resize(changed, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if chosen[-1]:
        level = int(random.integers(40, 85) if chosen[-2] else random.integers(8, 60))
        packed = cv2.imencode(".jpg", changed, [cv2.IMWRITE_JPEG_QUALITY, level])[1]
        changed = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return np.asarray(changed, np.uint8)


def poor_copy(face: Face, kind: int) -> Face | None:
    """Return a poor copy of a face, unless it would be refused."""
    left, right = view.landmarks(face, turn_to_front(shipped().mean_face, face).pose)[:2]
    pixels = degrade(face.pixels, Eyes((left + right) / 2, right - left), kind)
    copy = Face(pixels, face.box, face.guide and face.guide.moved(len(pixels) / len(face.pixels)))
    return None if quality.problem(copy) else copy
