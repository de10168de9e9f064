"""Measuring how far a nose stands out, from two views of a face that has turned a little between them.

When a head turns by an angle a, a point at depth z moves sideways by z sin(a). So the sideways flow between
two views is a depth map, times the change in `pose.turn`. Paper bends along straight lines only, and however
it is held, its flow is a smooth function of the place. A face's flow also has a bump where the nose is.
`pose.turn` cannot tell them apart: a photo bent to a head's radius turns as far as a head does.
"""

import functools
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import pose as poses
from warpcore.alignment.mean_face import MeanFace, turn_to_front
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels, grey

# Lengths on the head count eye distances. All were chosen on Pointing'04's people 1 to 7.
_SIDE, _EXTENT, _CENTRE = 64, 2.2, 0.45j
_POINTS = poses.lattice(_SIDE, _EXTENT, _CENTRE)
_INNER = (abs(_POINTS.real) < 0.7) & (abs((_POINTS - _CENTRE).imag) < 0.9)  # what both views show
_NOSE, _NOSE_WIDTH = 0.55j, 0.3
_LIGHT_BLUR = 4  # pixels; what changes more slowly than this is lighting
_FLOW_NOISE = 0.01


class Head(NamedTuple):
    """One view of a face."""

    turn: float  # the sine of the yaw, positive when the nose points to the picture's right
    image: Pixels  # [_SIDE, _SIDE], turned to the front as if it had no nose

    @classmethod
    def of(cls, mean: MeanFace, face: Face) -> "Head":
        """Find a face's pose, and read its pixels through that."""
        pose = turn_to_front(mean, face).pose
        image = poses.sample(grey(face.pixels).astype(np.float32), poses.project(pose, _shallow_barrel()))
        detail = image - cv2.GaussianBlur(image, (0, 0), _LIGHT_BLUR)
        contrast = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 2 * _LIGHT_BLUR) + 9)
        return cls(poses.turn(pose), np.clip(128 + 40 * detail / contrast, 0, 255).astype(np.uint8))


def nose_shift(first: Head, second: Head) -> float:
    """Return how far the nose moves to the right against the rest of the face, in eye distances.

    The views should be 5 to 30 degrees apart, and the first the nearer to the front.
    """
    matcher = cv2.DISOpticalFlow.create()
    matcher.setFinestScale(0)
    matcher.setPatchStride(2)
    flow = matcher.calc(first.image, second.image, np.empty(0))[_INNER][:, 0] * (_EXTENT / _SIDE)
    shapes, weights = _shapes(), np.ones(len(flow))
    for _ in range(4):  # towards the least absolute error, since glasses and blinks give wrong flow
        weighted = shapes.T * weights
        amounts = np.linalg.solve(weighted @ shapes, weighted @ flow)
        weights = 1 / np.hypot(flow - shapes @ amounts, _FLOW_NOISE)
    return float(amounts[0])


@functools.cache
def _shallow_barrel() -> NDArray[np.float32]:
    """Return a surface halfway between a plane and a head, which leaves the least flow to find in either."""
    surface = poses.surface(_POINTS)
    surface[..., 3] = np.sqrt(1.25**2 - _POINTS.real**2) / 2 - 0.475
    return surface


@functools.cache
def _shapes() -> NDArray[np.float64]:
    """Return [point, shape]: the nose's bump, then what paper can do: an upright fold, and bends."""
    points = _POINTS[_INNER].astype(complex)
    x, y = points.real, (points - _CENTRE).imag
    nose, fold = (np.exp(-((abs(away) / _NOSE_WIDTH) ** 2) / 2) for away in (points - _NOSE, x))
    return np.stack([nose, fold, y * y, *(x**i for i in range(5)), *(x**i * y for i in range(4))], axis=1)
