"""A generic head, and the pose that puts it where a photo's face is.

Points are complex numbers, x + iy. On the head they count eye distances from midway between the
eyes; in a photo they count pixels. A pose is affine: the head's point (x, y), at depth z, appears
at pose . (1, x, y, z). Reading a photo through its pose therefore turns the face to the front.
"""

import functools
import math
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box, Point
from warpcore.kernels.floats import Floats

Points: TypeAlias = NDArray[np.complex64]
Pose: TypeAlias = NDArray[np.complex64]

_RADIUS, _AXIS_DEPTH, _BULGE = 1.25, 1.1, 0.12  # the head is an upright barrel
_LANDMARKS = np.array([-0.5, 0.5, 0.58j, -0.43 + 1.025j, 0.43 + 1.025j])  # eyes, nose tip, mouth corners
_TRUST: NDArray[np.float64] = np.array([1, 1, 0.3, 1, 1]) / 4.3  # in each landmark: noses differ in length
_NOSE_RIDGE, _NOSE_TIP = 0.2, 0.1  # the smooth ridge's height, and the tip's above that
_GREATEST_YAW = 1.1  # radians
# Medians over training photos; the two detectors' boxes agree to within 2%.
_EYES_PER_BOX_SIDE, _EYES_PER_BOX_HEIGHT, _EYES_ABOVE_CENTRE = 0.395, 0.312, 0.13
# How ready crops are framed: the eye distance, and the eyes' height above the centre, per side.
_TIGHT, _HEAD, _PORTRAIT = (0.48, 0.23), (0.34, 0.03), (0.24, 0.06)


def lattice(side: int, extent: float, centre: complex) -> Points:
    """Return the centres of side x side cells that fill a square on the head."""
    steps = (np.arange(side) + 0.5 - side / 2) * extent / side
    return np.asarray(centre + steps + 1j * steps[:, None], np.complex64)


def surface(points: NDArray[Any]) -> Floats:
    """Return (1, x, y, z) for points on the head, along a new last axis."""
    x, y = points.real, points.imag
    depth = np.sqrt(np.maximum(_RADIUS**2 - x * x, 0.1)) - _AXIS_DEPTH - _BULGE * (y - 0.45) ** 2
    depth += _NOSE_RIDGE * np.exp(-((x / 0.25) ** 2 + ((y - 0.55) / 0.35) ** 2) / 2)
    head = np.empty((*points.shape, 4), np.float32)
    head[..., 0], head[..., 1], head[..., 2], head[..., 3] = 1, x, y, depth
    return head


def project(pose: Pose, head: Floats) -> Points:
    """Return where points of the `surface` appear in the photo."""
    pairs = head.reshape(-1, 4) @ pose.view(np.float32).reshape(4, 2)
    return pairs.view(np.complex64).reshape(head.shape[:-1])


def sample(image: NDArray[Any], points: Points) -> Floats:
    """Read an image at a grid of points, repeating its border."""
    pairs = (points - np.complex64(0.5 + 0.5j)).view(np.float32).reshape(*points.shape, 2)
    values = cv2.remap(image, pairs, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(values, np.float32)


def eye_distance(pose: Pose) -> float:
    """Return the head's unit in pixels, measured downwards, where turning does not shorten it."""
    return max(abs(complex(pose[2])), 1e-3)


def turn(pose: Pose) -> float:
    """Return the sine of the yaw, which is positive when the nose points to the photo's right."""
    _, _, down, depth = pose.tolist()
    return min(max(float((1j * depth * down.conjugate()).real) / eye_distance(pose) ** 2, -1), 1)


def first_guesses(face: Face) -> list[Pose]:
    """Return the poses that a face's detection suggests, the likeliest first."""
    if face.guide is None:
        height, width = face.pixels.shape[:2]
        framings = (_HEAD, _TIGHT, _PORTRAIT) if height > 1.1 * width else (_TIGHT, _HEAD, _PORTRAIT)
        return [_from_box(Box(0, 0, width, height), *framing) for framing in framings]
    box, landmarks = face.guide
    if len(landmarks) == len(_LANDMARKS):
        return [_from_landmarks(box, landmarks)]
    if landmarks:
        left, right = (complex(*eye) for eye in landmarks[:2])
        return [_pose((left + right) / 2, right - left, 0)]
    return [_from_box(box, _EYES_PER_BOX_SIDE, _EYES_ABOVE_CENTRE)]


def _pose(origin: complex, axis: complex, yaw: float) -> Pose:
    return np.array([origin, axis * math.cos(yaw), axis * 1j, axis * math.sin(yaw)], np.complex64)


def _from_box(box: Box, eyes: float, above: float) -> Pose:
    side = math.sqrt(box.width * box.height)
    return _pose(complex(*box.centre) - 1j * above * side, eyes * side, 0)


def _from_landmarks(box: Box, landmarks: tuple[Point, ...]) -> Pose:
    seen = np.array([complex(*point) for point in landmarks])
    # The nose leaves the middle of the box by about one eye distance per radian.
    axis = _similarity(_LANDMARKS, seen, _EYES_PER_BOX_SIDE * math.sqrt(box.width * box.height))[1]
    nose = ((complex(*landmarks[2]) - complex(*box.centre)) / axis).real
    yaw = min(max(nose, -_GREATEST_YAW), _GREATEST_YAW)
    turned = project(_pose(0, 1, yaw), _landmarks_on_head())
    return _pose(*_similarity(turned, seen, _EYES_PER_BOX_HEIGHT * box.height), yaw)


@functools.cache
def _landmarks_on_head() -> Floats:
    head = surface(_LANDMARKS)
    head[2, 3] += _NOSE_TIP
    return head


def _similarity(model: NDArray[Any], seen: NDArray[Any], size: float) -> tuple[complex, complex]:
    """Fit seen = origin + axis * model. The box's `size` has an equal say in the axis's length."""
    model_mean, seen_mean = _TRUST @ model, _TRUST @ seen
    centred = model - model_mean
    axis = complex((_TRUST * centred.conj()) @ (seen - seen_mean) / (_TRUST @ abs(centred) ** 2)) or 1
    axis *= math.sqrt(size / abs(axis))
    return complex(seen_mean - axis * model_mean), axis
