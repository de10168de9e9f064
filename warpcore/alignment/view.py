"""A face in the frame that SFace, ArcFace and most other embedding networks are trained on."""

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.pose import Pose, turn
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels, resample

SIDE = 112

# Where that frame has the eyes, the nose tip and the mouth corners.
_FRAME = np.array([38.79 + 52.2j, 74.03 + 52j, 56.53 + 72.24j, 42.05 + 92.87j, 71.23 + 92.7j])
_FRAME_MIDDLE = complex(_FRAME.mean())
# Where YuNet sees them on the head, as (1, x, y, z): a least-squares fit over training photos.
_ON_HEAD = np.array(
    [
        [1, -0.562, -0.023, 0.032],
        [1, 0.554, -0.014, -0.034],
        [1, -0.01, 0.594, 0.481],
        [1, -0.486, 1.054, 0.055],
        [1, 0.471, 1.057, -0.003],
    ]
)
# Both were chosen on degraded training photos, where the warp's landmarks beat the detector's.
_WARP_SHARE = 0.6
_ZOOM, _ZOOM_CENTRE = 1.02, 56 + 72j
_PROFILE = 0.65  # the sine of the yaw. Chosen on Pointing'04's first people; 1% of press photos pass it.


def landmarks(face: Face, pose: Pose, warp_share: float = _WARP_SHARE) -> NDArray[np.complex128]:
    """Return the five landmarks in the face's pixels: the warp's, averaged with any of a detector."""
    points: NDArray[np.complex128] = _ON_HEAD @ pose
    if face.guide and len(face.guide.landmarks) == len(points):
        detected = np.array([complex(*point) for point in face.guide.landmarks])
        points = warp_share * points + (1 - warp_share) * detected
    return points


def placement(face: Face, pose: Pose, warp_share: float = _WARP_SHARE) -> tuple[complex, complex]:
    """Return (origin, axis): the view's point p lies at origin + axis * p in the face's pixels."""
    points = landmarks(face, pose, warp_share)
    centred = points - (middle := sum(points.tolist()) / len(points))
    axis = complex(np.vdot(centred, centred)) / (complex(np.vdot(centred, _FRAME)) or 1)
    origin = middle - axis * _FRAME_MIDDLE + axis * _ZOOM_CENTRE * (1 - _ZOOM)
    return origin, axis * _ZOOM or 1


def views(face: Face, pose: Pose, side: int) -> list[Pixels]:
    """Return what a network is shown of a face. Near profile the warp is less sure, and a second helps."""
    second = [view(face, pose, side, 0)[:, ::-1]] if abs(turn(pose)) > _PROFILE else []
    return [view(face, pose, side), *second]


def view(face: Face, pose: Pose, side: int = SIDE, warp_share: float = _WARP_SHARE) -> Pixels:
    """Return the face as RGB [side, side, 3]."""
    origin, axis = placement(face, pose, warp_share)
    step = axis * SIDE / side
    origin += (step - 1) * (0.5 + 0.5j)  # OpenCV counts from the centre of the first pixel
    cut = resample(face.pixels, origin, step, (side, side))
    return np.asarray(cv2.cvtColor(cut, cv2.COLOR_GRAY2RGB) if cut.ndim == 2 else cut, np.uint8)
