"""The conditions of a photo that make strangers look alike when they share them.

One is the camera and its light, which show in the colour cast. Grey photos all have the same cast,
so any two of them are taken to share a camera. The other is a cover over part of the face.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.camera import Camera, lattice, project, sample, surface
from warpcore.imaging.geometry import Pixels
from warpcore.kernels.floats import Floats

CONDITIONS_SIZE = 7

_SKIN = surface(lattice(12, 1.3, 0.5j))
# Red and blue against green, for skin, highlights and shadows: the median difference of their
# logarithms between two training photos of one person.
_USUAL_CHANGE = np.array([[0.08, 0.10], [0.10, 0.09], [0.18, 0.23]])
_STEPS = 12  # byte steps per usual change
_SAME, _DIFFERENT = 0.5, 0.85  # usual changes between two casts
_COVERED = 0.2  # the hidden share of a face with a bar over its eyes
_CAMERA_SHIFT, _COVER_SHIFT = 2.9, 1.3  # by how much each condition raises strangers' evidence


def conditions(pixels: Pixels, camera: Camera, shown: float) -> NDArray[np.uint8]:
    """Return the hues of the skin and of the highlights and shadows around it, then the hidden share."""
    hues = np.zeros_like(_USUAL_CHANGE)
    if pixels.ndim == 3:
        skin = np.log(sample(pixels, project(camera, _SKIN)).reshape(-1, 3) + 8)
        thumbnail = cv2.resize(cv2.resize(pixels, (128, 128)), (32, 32), interpolation=cv2.INTER_AREA)
        scene = np.log(thumbnail.reshape(-1, 3) + 8.0)
        scene = scene[np.argsort(scene.sum(axis=1), kind="stable")]
        colours = np.array([np.median(part, axis=0) for part in (skin, scene[-150:], scene[:50])])
        hues = colours[:, ::2] - colours[:, 1:2]
    values = np.append(hues / _USUAL_CHANGE * _STEPS + 128, 255 * (1 - shown))
    return np.asarray(np.clip(np.rint(values), 0, 255), np.uint8)


def stranger_shift(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> Floats:
    """Return the mean evidence between strangers under these conditions. The arguments broadcast."""
    distance = np.sqrt(np.square(first[..., :-1].astype(np.float32) - second[..., :-1]).mean(-1)) / _STEPS
    one_camera = np.clip((_DIFFERENT - distance) / (_DIFFERENT - _SAME), 0, 1)
    covered = np.minimum(np.minimum(first[..., -1], second[..., -1]) / 255 / _COVERED, 1)
    return np.asarray(_CAMERA_SHIFT * one_camera + _COVER_SHIFT * covered, np.float32)
