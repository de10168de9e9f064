"""One pass of the YuNet network over an image, with the results of OpenCV's `FaceDetectorYN`."""

import functools
import hashlib
from pathlib import Path

import cv2
import numpy as np

from warpcore.downloads import YUNET
from warpcore.errors import UnavailableError
from warpcore.imaging.geometry import Box, Pixels
from warpcore.imaging.sighting import Detection, Sighting
from warpcore.inference import Network, load_detector
from warpcore.stopping import checkpoint

_STRIDES = (8, 16, 32)  # pixels per cell in the network's three layers of outputs
_SAME_FACE = 0.3  # overlap of two cells' boxes, as in OpenCV


@functools.cache
def load(path: Path) -> Network:
    """Return the network in the published file."""
    try:
        content = path.read_bytes()
    except OSError:
        content = b""
    if hashlib.sha256(content).hexdigest() != YUNET.sha256:
        message = f"The YuNet detector's file {path} is damaged or unreadable. Run `warpcore models fetch`."
        raise UnavailableError("missing_detector", message)
    return load_detector(content)


def scan(network: Network, pixels: Pixels, least: float) -> list[Sighting]:
    """Return the faces with at least this confidence, the likeliest first."""
    # The coarsest layer gives arbitrary values for an input under two of its cells.
    height, width = (max(2, -(-length // _STRIDES[-1])) * _STRIDES[-1] for length in pixels.shape[:2])
    batch = np.zeros((1, 3, height, width), np.float32)
    batch[0, :, : pixels.shape[0], : pixels.shape[1]] = (
        pixels if pixels.ndim == 2 else cv2.split(pixels)[::-1]
    )
    checkpoint()
    outputs, layers = network(batch), []
    for layer, stride in enumerate(_STRIDES):
        is_face, is_object, boxes, points = (output[0] for output in outputs[layer :: len(_STRIDES)])
        squared = (is_face * is_object).ravel()
        if len(cells := (squared >= least**2).nonzero()[0]):
            rows = np.concatenate([boxes[cells], points[cells], np.sqrt(squared[cells, None])], axis=1)
            sizes = np.exp(rows[:, 2:4])
            down, across = np.divmod(cells[:, None].astype(np.float32), width // stride)
            rows[:, 0:14:2] += across
            rows[:, 1:14:2] += down
            rows[:, :2] -= sizes / 2
            rows[:, 2:4] = sizes
            rows[:, :14] *= stride
            layers.append(rows)
    if not layers:
        return []
    rows = np.concatenate(layers)
    kept = cv2.dnn.NMSBoxes(rows[:, :4].astype(int).tolist(), rows[:, 14].tolist(), 0, _SAME_FACE)
    return [
        Sighting(Detection(Box(*row[:4]), tuple(zip(row[4:14:2], row[5:14:2], strict=True))), row[14])
        for row in rows[list(kept)].tolist()
    ]
