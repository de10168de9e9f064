"""From an image to the faces in it."""

import math
from collections.abc import Sequence

from warpcore.errors import InputError, naming
from warpcore.imaging import quality
from warpcore.imaging.decode import Photo, Source, decode
from warpcore.imaging.detect import BYSTANDER, Detection, Detector
from warpcore.imaging.face import CROP_SIDE, Face
from warpcore.imaging.geometry import Box, Point, grey, resize
from warpcore.settings import Settings

_SAME_FACE = 0.3  # overlap between a given box and a detection


def load_face(
    source: Source | Face,
    *,
    detect: bool = True,
    box: Sequence[float] | None = None,
    eyes: tuple[Point, Point] | None = None,
    detector: Detector | None = None,
) -> Face:
    """Return the one face in an image: a path, bytes or an array.

    With `detect=False` the whole image is a ready crop. `box` (x, y, width, height) picks a face
    among several. `eyes`, the left one in the image first, crops from given coordinates as in the
    papers' manually aligned experiments. Coordinates refer to the upright image.
    """
    if isinstance(source, Face):
        return source
    photo = decode(source)
    if eyes is not None:
        face = Face.cut(photo, _from_eyes(photo, eyes))
    elif box is not None:
        place = Detection(_inside(photo, box))
        face = Face.cut(photo, nearest(_or_default(detector)(photo.pixels), place) if detect else place)
    elif detect:
        face = Face.cut(photo, _subject(photo, _detections(photo, detector, bystanders=False)))
    else:
        face = Face.ready(photo)
    if problem := quality.problem(face):
        raise problem
    return face


def load_faces(source: Source | Face, *, detect: bool = True, detector: Detector | None = None) -> list[Face]:
    """Return every usable face in an image, largest first."""
    if isinstance(source, Face) or not detect:
        return [load_face(source, detect=False)]
    photo = decode(source)
    faces = [Face.cut(photo, found) for found in _detections(photo, detector)]
    usable = [face for face in faces if not quality.problem(face)]
    if not usable and (problem := quality.problem(faces[0])):
        raise problem
    return usable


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


def nearest(detections: Sequence[Detection], place: Detection) -> Detection:
    """Return the detection of the face at `place`, or `place` itself if it was not detected."""
    best = max(detections, key=lambda found: found.box.overlap(place.box), default=place)
    return best if best.box.overlap(place.box) >= _SAME_FACE else place


def _or_default(detector: Detector | None) -> Detector:
    return detector or Detector.open(Settings().model_dir)


def _detections(photo: Photo, detector: Detector | None, *, bystanders: bool = True) -> list[Detection]:
    if problem := quality.size_problem(min(photo.pixels.shape[:2])):
        raise problem
    if found := _or_default(detector)(photo.pixels, bystanders=bystanders):
        return found
    cause = quality.content_problem(resize(grey(photo.pixels), CROP_SIDE, CROP_SIDE))
    if cause and cause.code != "no_face":
        raise InputError(cause.code, f"No face was found: {cause.message.replace('The face', 'the image')}")
    raise InputError("no_face", "No face was found. For a ready crop, turn detection off.")


def _subject(photo: Photo, found: list[Detection]) -> Detection:
    sizes = [math.sqrt(d.box.area) for d in found]
    rivals = [d for d, size in zip(found, sizes, strict=True) if size >= BYSTANDER * sizes[0]]
    if len(rivals) > 1:
        boxes = "; ".join(",".join(map(str, d.box.moved(photo.scale).rounded())) for d in rivals[:10])
        message = f"The image shows {len(rivals)} faces. Choose one with a box (x,y,width,height): {boxes}."
        raise InputError("several_faces", message)
    return found[0]


def _inside(photo: Photo, given: Sequence[float]) -> Box:
    """Return the part of a given box that lies in the photo, in the photo's pixels."""
    if len(given) == 4 and all(map(math.isfinite, given)):
        box = Box(*given).moved(1 / photo.scale).intersection(Box(0, 0, *photo.pixels.shape[1::-1]))
        if box.area:
            return box
    raise InputError("invalid_box", "A box is x,y,width,height, with a positive size, inside the image.")


def _from_eyes(photo: Photo, eyes: tuple[Point, Point]) -> Detection:
    (x0, y0), (x1, y1) = eyes
    side = 2.7 * math.dist(*eyes)
    box = _inside(photo, ((x0 + x1 - side) / 2, (y0 + y1) / 2 - 0.38 * side, side, side))
    return Detection(box, tuple((x / photo.scale, y / photo.scale) for x, y in eyes))
