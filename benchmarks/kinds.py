"""The test photos, clean or made poor, and their faces."""

import functools
import zlib

import cv2
import numpy as np

from benchmarks import poor_photos
from benchmarks.measuring import data
from warpcore.detection.detect import Detector
from warpcore.detection.load import guided, load_face, load_subject
from warpcore.errors import InputError
from warpcore.evaluation import layouts, lfw
from warpcore.evaluation.samples import Sample, load
from warpcore.imaging.decode import decode


def pixelated(photo, _):
    """A face about 30 pixels wide, enlarged without smoothing."""
    return cv2.resize(photo, (83, 83), interpolation=cv2.INTER_AREA).repeat(3, axis=0).repeat(3, axis=1)


def interlaced(photo, random):
    """A moving head on interlaced video."""
    photo = photo.copy()
    photo[::2] = np.roll(photo[::2], random.integers(4, 8), axis=1)
    return photo


def printed(photo, _):
    """A newspaper's halftone, scanned."""
    rows, columns = np.indices(photo.shape[:2])
    screen = 128 + 60 * (np.sin((rows + columns) * 1.25) + np.sin((rows - columns) * 1.25))
    ink = cv2.GaussianBlur((photo.mean(axis=2) > screen).astype(np.float32), (0, 0), 1.1)
    return (ink[..., None] * (200, 190, 165) + 30).astype(np.uint8)


UNSEEN = {kind.__name__: kind for kind in (pixelated, interlaced, printed)}
"""Kinds that had no part in any training, calibration or choice of a setting."""

KINDS = poor_photos.KINDS | UNSEEN


def photo(sample, kind=None):
    pixels = decode(sample.path).pixels
    return (
        KINDS[kind](pixels, np.random.default_rng(zlib.crc32(sample.path.name.encode()))) if kind else pixels
    )


def detector(name):
    return Detector.open(data() / "models", name)


def usable(image, load=load_face, **options):
    """Return an image's face, or None if it is refused."""
    try:
        return load(image, **options)
    except InputError:
        return None


@functools.lru_cache(4000)
def face(sample, detector_name, kind=None):
    """Return the most central face, or None. Without a detector: the given box, or the whole image."""
    if not detector_name:
        return (found := load(sample, None)) and guided(found, detector("yunet"))
    return usable(photo(sample, kind), load_subject, detector=detector(detector_name))


@functools.cache
def lfw_pairs():
    return lfw.locate(lfw.read_official(data() / "lfw_pairs/pairsDevTest.txt"), [data() / "lfw_test"])


@functools.cache
def everyone(folder):
    return [
        Sample(path, name) for name, paths in layouts.by_person(data() / folder).items() for path in paths
    ]


def lfw_split():
    """Everyone's photo 1, and the photos 2."""
    return layouts.Split(
        *([s for s in everyone("lfw_test") if s.path.stem.endswith(n)] for n in ("_0001", "_0002"))
    )
