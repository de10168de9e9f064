"""A photo of a data set, and how its face is found and covered."""

import dataclasses
import math
import zlib
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpcore.detection.detect import Detector
from warpcore.detection.load import guided, load_face, load_subject
from warpcore.errors import InputError, naming
from warpcore.imaging.decode import decode
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box, Point, resize
from warpcore.search.method import Method
from warpcore_client.sources.files import read_file

T = TypeVar("T")
Occlusion: TypeAlias = Literal["none", "eyes", "mouth", "block"]

_BARS = {"eyes": Box(0, 0.2, 1, 0.32), "mouth": Box(0, 0.62, 1, 0.38)}  # as shares of the face's box
_BAR_LEVEL = 20
_BLOCK = Box(0, 0, 0.5, 0.5)
_AR_RAW = 3, 576, 768  # one plane for each of red, green and blue


class Sample(NamedTuple):
    """One photo."""

    path: Path
    identity: str
    groups: tuple[tuple[str, str], ...] = ()  # such as ("pan", "-15"); errors are counted for each
    box: Box | None = None
    eyes: tuple[Point, Point] | None = None
    occlusion: Occlusion = "none"


def data_error(message: str) -> InputError:
    """Return the error for a data set that is not laid out as its protocol needs."""
    return InputError("invalid_data", message)


def load(sample: Sample, detector: Detector | None) -> Face | None:
    """Return the sample's face, or None if it shows no usable one.

    Without a detector, a box or eyes, the image is a ready crop.
    """
    with naming(str(sample.path)):
        source = _ar_raw(sample.path) if sample.path.suffix.lower() == ".raw" else sample.path
        try:
            if sample.box or sample.eyes:
                face = load_face(
                    source, detect=bool(detector), box=sample.box, eyes=sample.eyes, detector=detector
                )
            elif detector:
                face = load_subject(source, detector)
            else:
                face = guided(Face.ready(decode(source)), None)
        except InputError as error:
            if error.code == "no_face" or error.code.startswith("face_too_"):
                return None
            raise
    return occlude(face, sample.occlusion)


def load_template(sample: Sample, method: Method[T], detector: Detector | None) -> T | None:
    """Return what a method compares of the sample's face, or None if it refuses the face or there is none."""
    face = load(sample, detector)
    return method.templates([face])[0] if face and not method.refusal(face) else None


def occlude(face: Face, occlusion: Occlusion) -> Face:
    """Cover the eyes or the mouth with a dark bar, or a quarter of the face with a random texture."""
    if occlusion == "none":
        return face
    pixels, rng = face.pixels.copy(), np.random.default_rng(zlib.crc32(face.pixels.tobytes()))
    frame = face.place.box if face.place else Box.of(pixels)
    part = _BARS.get(occlusion) or _BLOCK.moved(1, *rng.uniform(0, 1 - _BLOCK.width, 2))
    left, right = (max(0, round(frame.x + frame.width * x)) for x in (part.x, part.x + part.width))
    top, bottom = (max(0, round(frame.y + frame.height * y)) for y in (part.y, part.y + part.height))
    covered = np.atleast_3d(pixels)[top:bottom, left:right]
    texture = resize(rng.integers(256, size=(8, 8), dtype=np.uint8), *covered.shape[1::-1])
    covered[:] = texture[..., None] if occlusion == "block" else _BAR_LEVEL
    return dataclasses.replace(face, pixels=pixels)


def _ar_raw(path: Path) -> NDArray[np.uint8]:
    if len(data := read_file(path)) != math.prod(_AR_RAW):
        raise data_error("A .raw image of AR Face holds three planes of 768 x 576 bytes.")
    return np.dstack(list(np.frombuffer(data, np.uint8).reshape(_AR_RAW)))
