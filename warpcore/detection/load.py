"""From an image to the faces in it."""

import dataclasses
import functools
import math
from collections.abc import Sequence

from warpcore.detection import subject
from warpcore.detection.detect import Detector
from warpcore.errors import InputError, invalid_option, naming
from warpcore.imaging import quality
from warpcore.imaging.decode import Photo, Source, decoded
from warpcore.imaging.face import CROP_SIDE, Face, box_in_original
from warpcore.imaging.geometry import Box, Pixels, Point, grey, resize
from warpcore.imaging.sighting import Detection, Sighting
from warpcore.settings import Settings

_SAME_FACE = 0.3  # overlap between a given box and a detection


def load_face(
    source: Source | Face,
    *,
    detect: bool = True,
    box: Sequence[float] | None = None,
    eyes: tuple[Point, Point] | None = None,
    pick: subject.Pick | None = None,
    detector: Detector | None = None,
) -> Face:
    """Return the one face in an image: a path, bytes or an array.

    With `detect=False` the whole image is a ready crop. `box` (x, y, width, height) picks a face
    among several, as does `pick="largest"`; the face's `others` are those passed over. `eyes`, the
    left one in the image first, crops from given coordinates as in the papers' manually aligned
    experiments. Coordinates refer to the image as its EXIF orientation shows it.
    """
    if pick not in (None, "largest"):
        raise invalid_option('pick: the only choice is "largest".')
    if isinstance(source, Face):
        return source
    with decoded(source) as photo:
        if eyes is not None:
            face = Face.cut(photo, _from_eyes(photo, eyes))
        elif box is not None and detect:
            face = _at(photo, _inside(photo, box), _or_default(detector))
        elif box is not None:
            face = Face.cut(photo, Detection(_inside(photo, box)))
        elif detect:
            found = _sightings(photo, detector, bystanders=False)
            face = _among(photo, found[0] if pick else subject.only(photo, found), found)
        else:
            face = Face.ready(photo)
    return guided(_usable(face), detector)


def load_subject(source: Source, detector: Detector | None) -> Face:
    """Return the face nearest an image's centre, which is where data sets put their subject."""
    with decoded(source) as photo:
        found = _sightings(photo, detector)
        return _usable(_among(photo, subject.central(photo, found), found))


def load_faces(source: Source | Face, *, detect: bool = True, detector: Detector | None = None) -> list[Face]:
    """Return every usable face in an image, largest first."""
    if isinstance(source, Face) or not detect:
        return [load_face(source, detect=False, detector=detector)]
    with decoded(source) as photo:
        faces = [Face.cut(photo, seen) for seen in _sightings(photo, detector)]
    return [face for face in faces if not quality.problem(face)] or [_usable(faces[0])]


def load_pair(
    sources: tuple[Source | Face, Source | Face],
    boxes: tuple[Sequence[float] | None, Sequence[float] | None] = (None, None),
    *,
    detect: bool,
    detector: Detector | None = None,
) -> tuple[Face, Face]:
    """Return the one face in each of two images; an error says which image it is about."""
    with naming("First image"):
        first = load_face(sources[0], detect=detect, box=boxes[0], detector=detector)
    with naming("Second image"):
        return first, load_face(sources[1], detect=detect, box=boxes[1], detector=detector)


def guided(face: Face, detector: Detector | None) -> Face:
    """Let a face without landmarks ask a detector for them. The papers' algorithms never ask."""
    if face.place and face.place.landmarks:
        return face
    return dataclasses.replace(face, find_landmarks=functools.partial(_landmarks_within, detector))


def redetected(detections: Sequence[Detection], place: Detection) -> Detection:
    """Return the detection of the face at `place`, or `place` itself if it was not detected."""
    best = _matching([Sighting(found) for found in detections], place.box)
    return best.place if best else place


def _or_default(detector: Detector | None) -> Detector:
    return detector or Detector.open(Settings().model_dir)


def _landmarks_within(detector: Detector | None, pixels: Pixels, box: Box) -> Detection | None:
    return _or_default(detector).landmarks_within(pixels, box)


def _usable(face: Face) -> Face:
    _refuse(quality.problem(face))
    return face


def _refuse(problem: InputError | None) -> None:
    try:
        if problem:
            raise problem
    finally:
        del problem  # or it and its traceback would hold each other, and the photo, until a collection


def _among(photo: Photo, chosen: Sighting, found: list[Sighting]) -> Face:
    others = tuple(box_in_original(photo, seen) for seen in found if seen is not chosen)
    return dataclasses.replace(Face.cut(photo, chosen), others=others)


def _at(photo: Photo, box: Box, detector: Detector) -> Face:
    """Return the face at a given box, or the box itself if no face is detected there."""
    found = detector.find(photo)
    chosen = _matching(found, box) or _matching(_around(photo, box, detector), box)
    return _among(photo, chosen or Sighting(Detection(box)), found)


def _matching(found: list[Sighting], box: Box) -> Sighting | None:
    best = max(found, key=lambda seen: seen.box.overlap(box), default=None)
    return best if best and best.box.overlap(box) >= _SAME_FACE else None


def _around(photo: Photo, box: Box, detector: Detector) -> list[Sighting]:
    """Search around a box alone, for a small or turned face that the photo's search passes over."""
    source = photo.for_face(math.sqrt(box.area))
    ratio = photo.scale / source.scale
    side = 2 * max(box.width, box.height)
    x, y, width, height = (
        Box.around(box.centre, side, side).moved(ratio).intersection(Box.of(source.pixels)).rounded()
    )
    if min(width, height) < quality.MIN_SIDE:
        return []
    found = detector.find(Photo(source.pixels[y : y + height, x : x + width]))
    return [seen.moved(1 / ratio, x, y) for seen in found]


def _sightings(photo: Photo, detector: Detector | None, *, bystanders: bool = True) -> list[Sighting]:
    _refuse(quality.size_problem(min(photo.pixels.shape[:2]) * photo.scale))
    if found := _or_default(detector).find(photo, bystanders=bystanders):
        return found
    cause = quality.content_problem(resize(grey(photo.pixels), CROP_SIDE, CROP_SIDE))
    if cause and cause.code != "no_face":
        raise InputError(cause.code, f"No face was found: {cause.message.replace('The face', 'the image')}")
    raise InputError("no_face", "No face was found. For a ready crop, turn detection off.")


def _inside(photo: Photo, given: Sequence[float]) -> Box:
    """Return the part of a given box that lies in the photo, in the photo's pixels."""
    if len(given) == 4 and all(map(math.isfinite, given)):
        box = Box(*given).moved(1 / photo.scale).intersection(Box.of(photo.pixels))
        if box.area:
            return box
    raise InputError("invalid_box", "A box is x,y,width,height, with a positive size, inside the image.")


def _from_eyes(photo: Photo, eyes: tuple[Point, Point]) -> Detection:
    (x0, y0), (x1, y1) = eyes
    side = 2.7 * math.dist(*eyes)
    box = _inside(photo, ((x0 + x1 - side) / 2, (y0 + y1) / 2 - 0.38 * side, side, side))
    return Detection(box, tuple((x / photo.scale, y / photo.scale) for x, y in eyes))
