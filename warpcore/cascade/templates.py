"""What is kept of a face for searching, and the scan over a gallery's signatures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.codebook import describe
from warpcore.cascade.dots import dots
from warpcore.cascade.embedding import Embedding, cells, embed, fold
from warpcore.cascade.mean_face import align
from warpcore.cascade.model import Model
from warpcore.features.quantise import quantise
from warpcore.features.sift import Floats
from warpcore.imaging.face import Face

_STEPS = 24  # byte steps per root mean square of a signature's values
_DETAIL_SCALE = 100.0


class Template(NamedTuple):
    """A face as the cascade sees it."""

    signature: NDArray[np.int8]  # what the scan reads
    detail: NDArray[np.uint8]  # the grid of descriptors that is warped pairwise


def template(model: Model, face: Face) -> Template:
    """Return the template of a probe or a reference."""
    return pack(model.embedding, fold(describe(model.codebook, align(model.mean_face, face))))


def pack(embedding: Embedding, folded: Floats) -> Template:
    """Return the template of a folded description."""
    vector = embed(embedding, cells(folded))
    signature = np.clip(np.rint(vector * (_STEPS * len(vector) ** 0.5)), -127, 127).astype(np.int8)
    return Template(signature, quantise(folded, _DETAIL_SCALE).ravel())


def scan(model: Model, probe_signature: NDArray[np.int8], signatures: NDArray[np.int8]) -> Floats:
    """Return each signature's similarity to the probe's. Higher is more alike."""
    return similarities(probe_signature, signatures)


def similarities(probe: NDArray[np.int8], signatures: NDArray[np.int8]) -> Floats:
    """Return the cosines between one signature and many."""
    return dots(probe, signatures).astype(np.float32) / np.float32(_STEPS**2 * len(probe))
