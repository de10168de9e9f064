"""The faces of an image that a search can use."""

from typing import Any

from warpcore.detection.detect import Detector
from warpcore.detection.load import load_faces
from warpcore.imaging.decode import Source
from warpcore.imaging.face import Face
from warpcore.search.method import Method, usable


def usable_faces(
    image: Source | Face, method: Method[Any], detector: Detector, *, detect: bool
) -> list[Face]:
    """Return the faces that a method does not refuse, largest first, or raise why there are none."""
    return without_refused(method, load_faces(image, detect=detect, detector=detector))


def without_refused(method: Method[Any], faces: list[Face]) -> list[Face]:
    """Leave out the faces that a method refuses. If that is all of them, raise its refusal of the first."""
    return [face for face in faces if not method.refusal(face)] or [usable(method, faces[0])]
