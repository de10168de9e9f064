"""A signature's sketch: its vector in four bits a value, which proves of most faces that they cannot rank.

A vector v is `step * (code - 7.5) + error`. By the Cauchy-Schwarz inequality a probe p has

    p . v  <=  step * p . (code - 7.5)  +  |p| |error|

and the calibration's terms only ever lower a similarity. So a scan, whose time goes into reading memory,
reads 70 of an SFace signature's 240 bytes, and the signature itself for about one face in a hundred.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels import nibbles
from warpcore.kernels.jit import inline, kernel
from warpcore.kernels.nibbles import BLOCK, WORDS, block_dot, prefetch, word
from warpcore.recognisers.calibration import Calibration, least_cosine
from warpcore.recognisers.protocol import Signatures, Sketches
from warpcore.recognisers.signature import EXTRA_BYTES, dot, read_only

_STEP, _ERROR, _COMMONNESS, _HEADER = range(4)  # a sketch's first words; its blocks of codes follow
_BEST_STEP = 0.335  # deviations: the step of the 16 even levels that are nearest to a normal variable
_STRETCH = 512  # faces whose signatures are on their way from memory while the sketches are read
_AHEAD = 2048  # words; the processor's own fetching stops at the end of each page


class _Probe(NamedTuple):
    """A probe, and what a reference has to reach, in units of a product of two signatures' bytes."""

    vector: NDArray[np.int16]
    weights: NDArray[np.int16]
    middle: int  # its product with codes of 7.5, rounded down
    norm: int
    commonness: int  # what one step of a reference's takes off
    least: int


def size(signature_size: int) -> int:
    """Return the number of words in a sketch."""
    return _HEADER + WORDS * math.ceil(max(signature_size - EXTRA_BYTES, 0) / BLOCK)


def sketches(signatures: Signatures) -> Sketches:
    """Return the sketch of each signature."""
    out = np.zeros((len(signatures), size(signatures.shape[1])), np.int16)
    if (length := signatures.shape[1] - EXTRA_BYTES) > 0:
        vectors = signatures[:, :length].astype(np.float32)
        steps = np.rint(np.sqrt(np.vecdot(vectors, vectors) / length) * _BEST_STEP).clip(min=1)[:, None]
        levels = np.floor(vectors / steps).clip(-8, 7)
        errors = vectors - steps * (levels + 0.5)
        codes = np.zeros((len(out), 4 * (out.shape[1] - _HEADER)), np.uint8)
        codes[:, :length] = levels + 8
        out[:, _STEP], out[:, _COMMONNESS] = steps[:, 0], signatures[:, length]
        out[:, _ERROR] = np.sqrt(np.vecdot(errors, errors)) + 1.1  # rounded up, beyond any error of floats
        out[:, _HEADER:] = nibbles.pack(codes)
    return out


def shortlist(
    calibration: Calibration, probe: Signatures, references: Signatures, sketched: Sketches, least: float
) -> NDArray[np.intp]:
    """Return the places of all references whose similarity reaches `least`, and of few others."""
    if references.shape[1:] != probe.shape or sketched.shape != (len(references), size(len(probe))):
        raise ValueError(f"Signatures of shapes {probe.shape} and {references.shape} cannot be compared.")
    values, steps = probe[:-EXTRA_BYTES], calibration.steps
    own, commonness = int(np.square(values, dtype=np.int64).sum()), int(probe[-EXTRA_BYTES])
    # A signature equal to the probe's ranks first, whatever its cosine.
    needed = min(least_cosine(calibration, least) * steps**2 + steps * commonness, own - steps * commonness)
    rounding = 65  # of `steps`, times any byte
    asked = _Probe(
        vector=values.astype(np.int16),
        weights=nibbles.weights(values),
        middle=15 * int(values.sum()) // 2,
        norm=math.isqrt(own) + 1,
        commonness=round(steps),
        least=math.floor(max(needed, -(2.0**40))) - rounding,
    )
    places = np.empty(len(references), np.intp)
    return places[: _sift(asked, read_only(references), read_only(sketched), places)]


@kernel
def _sift(probe: _Probe, references: Signatures, sketched: Sketches, places: NDArray[np.intp]) -> int:
    """Write the places of the references whose bound, and then whose true product, is high enough."""
    length, width, kept = len(probe.vector), sketched.shape[1], 0
    for start in range(0, len(sketched), _STRETCH):
        stretch = start, min(start + _STRETCH, len(sketched))
        if width == _HEADER + WORDS:  # as a constant, it takes a loop out of the loop
            passed = _bound(probe, references, sketched, _HEADER + WORDS, stretch, places, kept)
        else:
            passed = _bound(probe, references, sketched, width, stretch, places, kept)
        for n in range(kept, passed):
            reference = references[places[n]]
            if dot(probe.vector, reference) - probe.commonness * reference[length] >= probe.least:
                places[kept], kept = places[n], kept + 1
    return kept


@inline
def _bound(
    probe: _Probe,
    references: Signatures,
    sketched: Sketches,
    width: int,
    stretch: tuple[int, int],
    places: NDArray[np.intp],
    count: int,
) -> int:
    """Add to `count` places those whose bound is high enough, and start fetching their vectors."""
    for i in range(stretch[0], stretch[1]):
        at = i * width
        prefetch(sketched, at + _AHEAD)
        product = 0
        for first in range(0, width - _HEADER, WORDS):
            product += block_dot(sketched, at + _HEADER + first, probe.weights, 4 * first)
        bound = word(sketched, at + _STEP) * (product - probe.middle)
        bound += word(sketched, at + _ERROR) * probe.norm
        if bound - word(sketched, at + _COMMONNESS) * probe.commonness >= probe.least:
            places[count], count = i, count + 1
            for byte in (0, 64, 128):
                prefetch(references, i * references.shape[1] + byte)
    return count
