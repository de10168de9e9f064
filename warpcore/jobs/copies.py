"""Telling copies of one photo, compressed again or scaled, from several photos of one person.

A calibrated similarity says who is in a picture, not which picture it is. So this uses the plain cosine.
"""

import math
from collections.abc import Sequence

import numpy as np

from warpcore.recognisers.protocol import Signatures
from warpcore.recognisers.signature import EXTRA_BYTES
from warpcore.results import GroupedFace

# Nearly all copies of LFW's training photos reach these cosines, at the same size and at another.
# About 2% of ORL's pairs, which were taken seconds apart, reach the first.
_LEAST, _LEAST_BY_CODEBOOK = (0.965, 0.92), (0.91, 0.8)
_MOVED = 0.03  # of a face's width: by so much its centre moves when a copy is detected
_TRIMMED = 0.9  # a photo above this share of another's width was cut or taken so, not scaled
_ORIGINALS = 8  # faces of a group that are tried as the original


def are_copies(faces: Sequence[GroupedFace], signatures: Signatures, recogniser: str) -> bool:
    """Say whether all the faces come from one photo."""
    same_size, scaled = _LEAST_BY_CODEBOOK if recogniser == "codebook" else _LEAST
    vectors = signatures[:, :-EXTRA_BYTES].astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return any(
        all(
            cosine >= (same_size if face.image_size == original.image_size else scaled)
            and _framed_alike(face, original)
            for face, cosine in zip(faces, cosines, strict=True)
        )
        for original, cosines in zip(faces, vectors[:_ORIGINALS] @ vectors.T, strict=False)
    )


def _framed_alike(face: GroupedFace, other: GroupedFace) -> bool:
    """Say whether one photo has the other's shape, and its face in the same place."""
    if not (own := face.image_size) or not (size := other.image_size):
        return True
    if own.width > size.width:
        return _framed_alike(other, face)
    scale = own.width / size.width
    if _TRIMMED < scale < 1:
        return False
    rounding = 0 if scale == 1 else 1 + size.height / size.width
    (x, y), here = _centre(other), _centre(face)
    near = math.dist(here, (x * scale, y * scale)) <= 1 + _MOVED * face.box.width
    return near and abs(own.height - size.height * scale) <= rounding


def _centre(face: GroupedFace) -> tuple[float, float]:
    return face.box.x + face.box.width / 2, face.box.y + face.box.height / 2
