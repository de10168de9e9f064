"""What is computed from a face's pixels, and the recipe that it depends on."""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from warpcore.detection.detect import Detector, DetectorName
from warpcore.detection.load import guided
from warpcore.features import pca
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.imaging.face import CROP_SIDE, Face
from warpcore.imaging.geometry import Box, Pixels
from warpcore.imaging.sighting import Detection
from warpcore.recognisers.protocol import Recogniser
from warpcore.warping.coarse import COARSE_SHAPE

FORMAT = 3
"""Raise it when code or a shipped model changes what `derive` returns. Galleries then rebuild themselves."""


@dataclass(frozen=True)
class Recipe:
    """All that derived data depends on."""

    detector: DetectorName
    recogniser: Recogniser
    model_dir: Path  # where this host has the detector

    @functools.cached_property
    def key(self) -> str:
        """A hash of the recipe."""
        text = f"{FORMAT} {self.detector} {self.recogniser.digest} {_projection_digest()}"
        return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()

    def derive(self, face: Face) -> dict[str, Any]:
        """Return a face's row of the `derived` table, but for its serial."""
        return {
            "recipe": self.key,
            "place": face.place,
            "signature": self.recogniser.signatures(
                [guided(face, Detector(self.detector, self.model_dir))]
            ).tobytes(),
            "crop": face.crop.tobytes(),
            "coarse": pool(describe(face.crop), COARSE_SHAPE[0]).tobytes(),
        }


@functools.cache
def _projection_digest() -> str:
    return hashlib.sha256(pca.SHIPPED_PCA.read_bytes()).hexdigest()


def read_crop(crop: bytes) -> Pixels:
    """Return a stored crop."""
    return np.frombuffer(crop, np.uint8).reshape(CROP_SIDE, CROP_SIDE)


def read_place(place: Any) -> Detection | None:
    """Return a place that was stored as JSON."""
    return Detection(Box(*place[0]), tuple((x, y) for x, y in place[1])) if place else None
