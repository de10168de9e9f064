"""The descriptors of thesis 4.2 by name, and the grids made from them."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import cv2
import numpy as np

from warpcore.features import pca
from warpcore.features.quantise import quantise
from warpcore.features.sift import reduced_sift
from warpcore.imaging.geometry import Pixels
from warpcore.kernels.distances import Grid
from warpcore.kernels.floats import Floats

FeatureName: TypeAlias = Literal["sift", "sobel", "dct-all", "dct-0", "dct-3"]

_DCT_DEPTH = 5
_ZIGZAG = ((0, 0), (0, 1), (1, 0), (2, 0), (1, 1), (0, 2), (0, 3), (1, 2))  # (vertical, horizontal)
_COSINES = np.asarray(cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS)).T.copy()


def sift(image: Pixels) -> Floats:
    """Upright SIFT, reduced to 30 values of unit L1 length."""
    return reduced_sift(image, pca.shipped())


def sobel(image: Pixels) -> Floats:
    """Both Sobel derivatives, halved, of the image scaled to 0..1."""
    border = cv2.BORDER_REPLICATE
    return np.dstack(
        [cv2.Sobel(image, cv2.CV_32F, x, 1 - x, scale=1 / 510, borderType=border) for x in (1, 0)]
    )


def dct(image: Pixels, skipped: int) -> Floats:
    """Five zigzag coefficients of the 8x8 block at every pixel, of unit L1 length."""
    coefficients = np.dstack(
        [
            cv2.sepFilter2D(image, cv2.CV_32F, _COSINES[x], _COSINES[y], borderType=cv2.BORDER_REPLICATE)
            for y, x in _ZIGZAG[skipped : skipped + _DCT_DEPTH]
        ]
    )
    # A flat block's coefficients are rounding noise, which must not be stretched to unit length.
    return np.asarray(coefficients / np.maximum(np.abs(coefficients).sum(2, keepdims=True), 1), np.float32)


class Feature(NamedTuple):
    """A kind of descriptor."""

    extract: Callable[[Pixels], Floats]
    depth: int


FEATURES: dict[FeatureName, Feature] = {
    "sift": Feature(sift, pca.COMPONENTS),
    "sobel": Feature(sobel, 2),
    "dct-all": Feature(functools.partial(dct, skipped=0), _DCT_DEPTH),
    "dct-0": Feature(functools.partial(dct, skipped=1), _DCT_DEPTH),
    "dct-3": Feature(functools.partial(dct, skipped=3), _DCT_DEPTH),
}


def describe(image: Pixels, features: FeatureName = "sift") -> Grid:
    """Return the quantised descriptors of a grey image."""
    return quantise(FEATURES[features].extract(image))
