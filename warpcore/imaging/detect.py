"""Finding faces: YuNet where its file is installed, else OpenCV's bundled Viola-Jones."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import cv2

from warpcore.errors import UnavailableError
from warpcore.imaging.geometry import Box, Pixels, Point, grey

DetectorName: TypeAlias = Literal["yunet", "viola-jones"]

YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"

_per_thread = threading.local()  # OpenCV's detectors must not be shared between threads


class Detection(NamedTuple):
    """A face's place in an image."""

    box: Box
    landmarks: tuple[Point, ...] = ()  # none; both eyes; or eyes, nose tip and mouth corners

    def moved(self, scale: float, dx: float = 0, dy: float = 0) -> "Detection":
        """Return the detection shifted, then scaled about the origin."""
        points = tuple(((x + dx) * scale, (y + dy) * scale) for x, y in self.landmarks)
        return Detection(self.box.moved(scale, dx, dy), points)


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

    def __call__(self, pixels: Pixels) -> list[Detection]:
        """Return every face, largest first."""
        found = self._yunet(pixels) if self.name == "yunet" else self._viola_jones(pixels)
        return sorted(found, key=lambda d: (-d.box.width * d.box.height, d.box))

    def _engine(self) -> Any:
        engines = _per_thread.__dict__.setdefault("engines", {})
        if self not in engines:
            engines[self] = (
                cv2.FaceDetectorYN.create(str(self.model_dir / YUNET_FILE), "", (320, 320), 0.7)
                if self.name == "yunet"
                else cv2.CascadeClassifier(
                    str(Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml")
                )
            )
        return engines[self]

    def _yunet(self, pixels: Pixels) -> list[Detection]:
        engine = self._engine()
        engine.setInputSize(pixels.shape[1::-1])
        bgr = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)
        found = engine.detect(bgr)[1]
        return [
            Detection(Box(*row[:4]), tuple(zip(row[4:14:2], row[5:14:2], strict=True)))
            for row in ([] if found is None else found.tolist())
        ]

    def _viola_jones(self, pixels: Pixels) -> list[Detection]:
        found = self._engine().detectMultiScale(grey(pixels), 1.15, 4, minSize=(36, 36))
        return [Detection(Box(*map(float, box))) for box in found]
