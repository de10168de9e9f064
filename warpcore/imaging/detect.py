"""Finding faces: YuNet where its file is installed, else OpenCV's bundled Viola-Jones."""

import functools
import hashlib
import math
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import cv2
import numpy as np

from warpcore.errors import UnavailableError
from warpcore.imaging import viola_jones
from warpcore.imaging.geometry import Box, Pixels, Point, grey, resize

DetectorName: TypeAlias = Literal["yunet", "viola-jones"]

YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"

BYSTANDER = 0.5
"""A face under this share of the largest one's size is not the photo's subject."""

_SMALLEST = 160  # longer side below which no image is reduced
_YUNET_SCALE = 0.64  # YuNet finds faces of 12 px, far smaller than can be recognised
_YUNET_SIDES = (1120, 320)  # longest sides searched; it misses faces above about 300 px, hence two
_YUNET_SURE, _YUNET_DOUBTFUL = 0.8, 0.5  # confidences: for any face, and for a photo's only face
_VIOLA_SIDE = 1000

_per_thread = threading.local()  # OpenCV's detectors must not be shared between threads


class Detection(NamedTuple):
    """A face's place in an image."""

    box: Box
    landmarks: tuple[Point, ...] = ()  # none; both eyes; or eyes, nose tip and mouth corners

    def moved(self, scale: float, dx: float = 0, dy: float = 0) -> "Detection":
        """Return the detection shifted, then scaled about the origin."""
        points = tuple(((x + dx) * scale, (y + dy) * scale) for x, y in self.landmarks)
        return Detection(self.box.moved(scale, dx, dy), points)


class _Candidate(NamedTuple):
    confidence: float
    found: Detection


@dataclass(frozen=True)
class Detector:
    """A face detector. It may be used from any thread."""

    name: DetectorName
    model_dir: Path

    @classmethod
    def open(cls, model_dir: Path, name: DetectorName | None = None) -> "Detector":
        """Return the named detector, or the best one that is installed."""
        installed = (model_dir / YUNET_FILE).is_file()
        if name == "yunet" and not installed:
            message = "The YuNet detector is needed but not installed here. Run `warpcore models fetch`."
            raise UnavailableError("missing_detector", message)
        return cls(name or ("yunet" if installed else "viola-jones"), model_dir)

    def __call__(self, pixels: Pixels, *, bystanders: bool = True) -> list[Detection]:
        """Return every face, largest first. Without `bystanders`, time is saved by missing those.

        A doubtful face (covered, turned, or filling the frame) counts only where there is no sure one.
        """
        yunet = self.name == "yunet"
        search = self._yunet if yunet else functools.partial(self._viola_jones, bystanders=bystanders)
        pixels, sure = (pixels, _YUNET_SURE) if yunet else (grey(pixels), viola_jones.SURE)
        candidates = search(pixels)
        if all(c.confidence < sure for c in candidates):
            framed, scale, margin = _framed(pixels)
            candidates += [_Candidate(c, d.moved(scale, -margin, -margin)) for c, d in search(framed)]
        height, width = pixels.shape[:2]
        ranked = [
            _Candidate(confidence, Detection(box, found.landmarks))
            for confidence, found in sorted(candidates, reverse=True)
            if (box := found.box.intersection(Box(0, 0, width, height))).area > 0.4 * found.box.area
        ]
        faces: list[Detection] = []
        for confidence, found in ranked:
            if not faces or (confidence >= sure and not any(found.box.shares_most(f.box) for f in faces)):
                faces.append(found)
        return sorted(faces, key=lambda d: (-d.box.area, d.box))

    def _engine(self) -> Any:
        engines = _per_thread.__dict__.setdefault("engines", {})
        if self not in engines:
            engines[self] = (
                _load_yunet(self.model_dir / YUNET_FILE) if self.name == "yunet" else viola_jones.load()
            )
        return engines[self]

    def _yunet(self, pixels: Pixels) -> list[_Candidate]:
        longer = max(pixels.shape[:2])
        fine = min(_YUNET_SIDES[0], max(round(longer * _YUNET_SCALE), min(longer, _SMALLEST)))
        candidates = []
        for side in (fine, _YUNET_SIDES[1]) if fine > 1.25 * _YUNET_SIDES[1] else (fine,):
            small = _reduced(pixels, side)
            bgr = cv2.cvtColor(small, cv2.COLOR_GRAY2BGR if small.ndim == 2 else cv2.COLOR_RGB2BGR)
            # The network's coarsest layer gives arbitrary values for an input under two of its cells.
            below, beside = (max(0, 64 - length) for length in small.shape[:2])
            bgr = cv2.copyMakeBorder(bgr, 0, below, 0, beside, cv2.BORDER_CONSTANT)
            engine = self._engine()
            engine.setInputSize(bgr.shape[1::-1])
            rows = engine.detect(bgr)[1]
            for row in [] if rows is None else rows.tolist():
                found = Detection(Box(*row[:4]), tuple(zip(row[4:14:2], row[5:14:2], strict=True)))
                candidates.append(_Candidate(row[14], found.moved(longer / side)))
        return candidates

    def _viola_jones(self, pixels: Pixels, *, bystanders: bool) -> list[_Candidate]:
        small = _reduced(pixels, _VIOLA_SIDE)
        found = viola_jones.search(self._engine(), small, 0 if bystanders else BYSTANDER)
        scale = max(pixels.shape) / max(small.shape)
        return [_Candidate(windows, Detection(box).moved(scale)) for windows, box in found]


def _load_yunet(path: Path) -> Any:
    try:
        content = path.read_bytes()
    except OSError:
        content = b""
    if hashlib.sha256(content).hexdigest() != YUNET_SHA256:
        message = f"The YuNet detector's file {path} is damaged or unreadable. Run `warpcore models fetch`."
        raise UnavailableError("missing_detector", message)
    weights, no_settings = np.frombuffer(content, np.uint8), np.empty(0, np.uint8)
    return cv2.FaceDetectorYN.create("onnx", weights, no_settings, (320, 320), _YUNET_DOUBTFUL)


def _reduced(pixels: Pixels, side: int) -> Pixels:
    """Shrink an image until its longer side is at most `side`."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    return (
        pixels if scale >= 1 else resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
    )


def _framed(pixels: Pixels) -> tuple[Pixels, float, int]:
    """Return a small copy with room around it, the original's pixels per pixel of it, and its margin."""
    small = _reduced(pixels, _SMALLEST)
    margin = math.ceil(max(small.shape[:2]) * 0.3)
    framed = cv2.copyMakeBorder(small, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return np.asarray(framed, np.uint8), max(pixels.shape[:2]) / max(small.shape[:2]), margin
