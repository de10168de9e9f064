"""MiniFASNetV2, a network that notices many prints and screens by the look of a face and its surroundings.

It passes many good copies too. So a low score exposes a copy, and a high one proves nothing.
"""

import functools
import hashlib
import math
from pathlib import Path

import cv2
import numpy as np

from warpcore import downloads
from warpcore.imaging.geometry import Box, Pixels
from warpcore.inference import Network, load_detector
from warpcore.results import Failure

EXPOSED = 0.1
"""A mean score under this is a copy's. NUAA's people 1, 2, 4 and 8 average over 0.17, their prints 0."""

_SIDE, _CONTEXT, _REAL = 80, 2.7, 1  # the input's side, what it shows in boxes, and the class of real faces
_LEAST_SIZE = 100  # pixels; real faces score less and less below it, as their camera's noise is lost
_LEAST_CONTEXT = 1.4
_LEAST_COLOUR = 3.5  # levels; hard compression leaves 3 in a tinted picture, and a drab room has 6

_NO_MODEL = Failure(
    code="no_model",
    detail="Copies go unnoticed, as the liveness model is missing or damaged. Run `warpcore models fetch`.",
)
_GREY = Failure(code="grey", detail="Copies go unnoticed in a grey or infrared picture.")
_SMALL = Failure(code="too_small", detail=f"Copies go unnoticed where a face is under {_LEAST_SIZE} pixels.")
TIGHT = Failure(code="tight_crop", detail="Copies go unnoticed where a face nearly fills the picture.")


class Judge:
    """The network in a model folder, fetched if that has not been tried lately. Any thread may use it."""

    def __init__(self, model_dir: Path) -> None:
        downloads.provide(downloads.MINIFASNET, model_dir)
        try:
            self.network: Network | Failure = _load(downloads.locate(downloads.MINIFASNET.name, model_dir))
        except OSError:
            self.network = _NO_MODEL

    def realness(self, pixels: Pixels, box: Box) -> float | Failure:
        """Return how real the face in a box of a whole picture looks, from 0 to 1, or why that is unknown."""
        if isinstance(network := self.network, Failure):
            return network
        height, width = pixels.shape[:2]
        if math.sqrt(box.area) < _LEAST_SIZE:
            return _SMALL
        if width * height < _LEAST_CONTEXT**2 * box.area:  # by area, or a print held close would escape
            return TIGHT
        context = min(_CONTEXT, width / box.width, height / box.height)
        x, y, across, down = map(round, Box.around(box.centre, context * box.width, context * box.height))
        x, y = min(max(x, 0), width - across), min(max(y, 0), height - down)
        # Plain interpolation, as in its training: averaging would remove the noise that the network reads.
        shown = np.asarray(cv2.resize(pixels[y : y + down, x : x + across], (_SIDE, _SIDE)), np.uint8)
        # The whole picture counts too, or a large grey print would pass for a grey camera.
        if not _has_colour(shown) and not _has_colour(pixels[:: height // _SIDE + 1, :: width // _SIDE + 1]):
            return _GREY
        logits = network(np.ascontiguousarray(shown.transpose(2, 0, 1)[None, ::-1], np.float32))[0][0]
        return float(1 / np.exp(logits - logits[_REAL]).sum())


@functools.cache
def _load(path: Path) -> Network:
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != downloads.MINIFASNET.sha256:
        raise OSError("damaged")  # an error is not cached, so a file that is replaced is read again
    return load_detector(content, "MiniFASNet")


def _has_colour(pixels: Pixels) -> bool:
    """Say whether the colours leave the one line on which those of a grey or a tinted picture lie."""
    return pixels.ndim == 3 and np.linalg.eigvalsh(np.cov(pixels.reshape(-1, 3).T))[1] > _LEAST_COLOUR**2
