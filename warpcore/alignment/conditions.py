"""A photo's conditions: all that it shows of its camera, light and covers, and little of who is in it.

Two strangers resemble each other when their photos share unusual conditions, whatever the cause. So these
are measured against ordinary press photos, and no list of the ways in which a photo can be poor is needed.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import view as views
from warpcore.alignment.extraction import Extract
from warpcore.alignment.linear import scatter, whitening
from warpcore.alignment.patterns import DEPTH
from warpcore.alignment.pose import Pose, eye_distance, lattice, project, sample, surface, turn
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels
from warpcore.imaging.quality import detail
from warpcore.kernels.floats import Floats

TRAITS, HUES = 36 + DEPTH, 6
DISTANCE, HIDDEN, TURN = range(TRAITS, TRAITS + 3)
SIZE = TRAITS + 3 + HUES
"""Bytes: the traits' direction; their distance from the ordinary; the face's hidden share and turn; hues."""

DIRECTION_STEPS, DISTANCE_STEPS, SHARE_STEPS, HUE_STEPS = 250, 30, 127, 12  # per unit, or per usual change

_INNER = np.s_[24:108, 20:92]  # of the view
_SKIN = surface(lattice(12, 1.3, 0.5j))
# Red and blue against green, for skin, highlights and shadows: the median difference of their
# logarithms between two training photos of one person.
_USUAL_CHANGE = np.array([[0.08, 0.10], [0.10, 0.09], [0.18, 0.23]])


class Ordinary(NamedTuple):
    """How the traits vary among press photos."""

    mean: Floats
    deviation: Floats
    whitening: Floats  # leaves an ordinary photo about 1 from the mean

    def standardised(self, values: Floats) -> Floats:
        """Return traits in deviations, compressed so that no single one dominates."""
        return np.asarray(3 * np.arcsinh((values - self.mean) / self.deviation / 3), np.float32)


def learn_ordinary(values: Floats) -> Ordinary:
    """Measure the `traits` of some ordinary photos."""
    ordinary = Ordinary(values.mean(axis=0), values.std(axis=0), np.eye(TRAITS, dtype=np.float32))
    standardised = ordinary.standardised(values)
    white = whitening(scatter(standardised), ridge=0.05)
    return ordinary._replace(whitening=white / np.sqrt(np.square(standardised @ white).sum(axis=1).mean()))


def measure(face: Face, extract: Extract, ordinary: Ordinary) -> NDArray[np.int8]:
    """Return the bytes of a photo's conditions, from what the shipped extractor found in its face."""
    pose, white = extract.aligned.pose, ordinary.standardised(traits(face, extract)) @ ordinary.whitening
    rest = np.append(abs(turn(pose)) * SHARE_STEPS, _hues(face.pixels, pose) * HUE_STEPS)
    return _packed(white, 1 - extract.shown, rest)


def usual(photos: NDArray[np.int8]) -> Floats:
    """Return the mean whitened traits of some photos' conditions, followed by their median hidden share."""
    white = photos[:, :TRAITS] * (photos[:, DISTANCE, None] / DISTANCE_STEPS / DIRECTION_STEPS)
    return np.append(white.mean(axis=0), np.median(photos[:, HIDDEN]) / SHARE_STEPS).astype(np.float32)


def relative(own: NDArray[np.int8], cameras: Floats | None) -> NDArray[np.int8]:
    """Measure conditions against the `usual` ones of a user's cameras, in place of press photos."""
    if cameras is None:
        return own
    difference = usual(own[None]) - cameras
    return _packed(difference[:-1], max(float(difference[-1]), 0), own[TURN:])


def read_usual(arrays: Mapping[str, NDArray[Any]], name: str) -> Floats | None:
    """Return the usual conditions in a model's file, which only an adapted model has."""
    return arrays[name].reshape(TRAITS + 1) if name in arrays else None


def _packed(white: Floats, hidden: float, rest: NDArray[Any]) -> NDArray[np.int8]:
    distance = float(np.linalg.norm(white)) + 1e-9
    parts = white * (DIRECTION_STEPS / distance), [distance * DISTANCE_STEPS, hidden * SHARE_STEPS], rest
    return np.asarray(np.rint(np.concatenate(parts)).clip(-127, 127), np.int8)


def traits(face: Face, extract: Extract) -> Floats:
    """Measure detail at three scales, light, colour, pose, the fit of the warp and the patterns' shares."""
    pose = extract.aligned.pose
    colour = views.view(face, pose)[_INNER].astype(np.float32)
    image = colour @ np.full(3, 1 / 3, np.float32)
    level, deviation = (value.item() for value in cv2.meanStdDev(image))
    contrast = deviation + 1
    smooth = cv2.GaussianBlur(image, (0, 0), 1)
    edges = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
    tint = np.log(colour[::3, ::3] + 8).reshape(-1, 3).T.copy()
    parts = (
        np.log(detail(image) / contrast + 0.005),
        [math.log(float(np.square(edges).mean()) / (float(edges.mean()) + 0.1) ** 2 + 0.1)],
        np.log(edges.reshape(6, -1).mean(axis=1) / contrast + 0.05),
        (image.reshape(6, -1).mean(axis=1) - level) / contrast,
        extract.aligned.distances[6:26, 9:23].reshape(5, -1).mean(axis=1),
        [math.log(contrast), level / 128, abs(turn(pose))],
        [math.log(abs(pose[1]) / eye_distance(pose) + 1e-3), math.log(min(eye_distance(pose), 40))],
        [math.log(float((tint - tint.mean(axis=0)).std(axis=1).mean()) + 0.01)],
        extract.values.reshape(-1, DEPTH).mean(axis=0),
    )
    return np.concatenate(parts, dtype=np.float32)


def _hues(pixels: Pixels, pose: Pose) -> Floats:
    """The colour cast of the skin, and of the highlights and shadows around it. A grey photo's is zero."""
    if pixels.ndim == 2:
        return np.zeros(HUES, np.float32)
    skin = np.log(sample(pixels, project(pose, _SKIN)).reshape(-1, 3) + 8)
    thumbnail = cv2.resize(cv2.resize(pixels, (128, 128)), (32, 32), interpolation=cv2.INTER_AREA)
    scene = np.log(thumbnail.reshape(-1, 3) + 8.0)
    order = np.argsort(scene @ np.ones(3), kind="stable")
    parts = skin, scene[order[-150:]], scene[order[:50]]
    colours = np.array([np.sort(part, axis=0)[len(part) // 2] for part in parts])  # the medians
    return np.asarray((colours[:, ::2] - colours[:, 1:2]) / _USUAL_CHANGE, np.float32).ravel()
