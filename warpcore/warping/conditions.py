"""What two crops show besides their people, and by which their energy can be low between strangers too."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from warpcore.features.pca import COMPONENTS
from warpcore.features.table import describe
from warpcore.imaging.geometry import Pixels
from warpcore.imaging.quality import detail
from warpcore.kernels.floats import Floats

SHIPPED_AVERAGE = Path(__file__).with_name("average.npz")

WIDENING = [0, -2, -1]
"""The places of the `pair_conditions` that also spread strangers' energies."""


class Average(NamedTuple):
    """Statistics of ordinary crops."""

    grid: Floats  # the mean descriptor at every other pixel
    texture: Floats  # [2, value]: the mean and the deviation of `_texture`
    whitening: Floats  # leaves an ordinary texture about 1 from the mean


@functools.cache
def shipped_average() -> Average:
    """Return the statistics in the package."""
    with np.load(SHIPPED_AVERAGE) as file:
        return Average(**{name: array.astype(np.float32) for name, array in file.items()})


def learn_average(crops: Sequence[Pixels]) -> Average:
    """Measure some ordinary crops."""
    grids = np.array([_grid(crop) for crop in crops])
    textures = np.array([_texture(crop, grid) for crop, grid in zip(crops, grids, strict=True)])
    texture = np.array([textures.mean(axis=0), textures.std(axis=0) + 1e-3])
    standardised = _standardised(textures, texture)
    variances, axes = np.linalg.eigh(np.cov(standardised.T))
    whitening = axes / np.sqrt(variances + 0.05)
    whitening /= np.sqrt(np.square(standardised @ whitening).sum(axis=1).mean())
    return Average(grids.mean(axis=0), texture, whitening)


class Conditions(NamedTuple):
    """One crop."""

    own: Floats  # how far from the average, how rough, how lopsided and how sharp it is
    texture: Floats  # whitened
    flat: Floats  # [rows, columns]: near 1 where there is no gradient, as on a cover

    @classmethod
    def of(cls, crop: Pixels) -> "Conditions":
        """Measure a 64x64 grey image."""
        average, grid, image = shipped_average(), _grid(crop), crop.astype(np.float32)
        texture = _texture(crop, grid)
        changes = grid - average.grid, grid[2:] - grid[:-2], grid[:, 2:] - grid[:, :-2], grid - grid[:, ::-1]
        own = [*(abs(change).mean() for change in changes), *texture[:12:4]]
        edges = cv2.blur(cv2.magnitude(cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)), (5, 5))
        return cls(
            np.array(own, np.float32),
            _standardised(texture, average.texture) @ average.whitening,
            np.exp(-4 * edges[::2, ::2] / (image.std() + 1)),
        )


def pair_conditions(probe: Conditions, reference: Conditions) -> Floats:
    """Return the terms that predict strangers' energy. The ramps were chosen on training people."""
    first, second = (float(np.linalg.norm(crop.texture)) + 1e-9 for crop in (probe, reference))
    cosine, distance = float(probe.texture @ reference.texture) / (first * second), min(first, second)
    common = [
        max(distance - 1, 0),
        np.interp(cosine, (0.3, 0.65), (0, 1)) * max(distance - 1.2, 0),
        10 * np.minimum(probe.flat, reference.flat).mean(),
    ]
    return np.array([1, *probe.own, *reference.own, *common], np.float32)


def _grid(crop: Pixels) -> Floats:
    return describe(crop)[::2, ::2].astype(np.float32)


def _texture(crop: Pixels, grid: Floats) -> Floats:
    """The detail at three scales, the contrast, and the mean descriptor of the upper and the lower half."""
    contrast, halves = crop.std() + 1, grid.reshape(2, -1, grid.shape[2]).mean(axis=1)
    parts = np.log(detail(crop.astype(np.float32)) / contrast + 0.005), [np.log(contrast)]
    return np.concatenate([*parts, halves[:, :COMPONENTS].ravel()], dtype=np.float32)


def _standardised(textures: Floats, statistics: Floats) -> Floats:
    return np.asarray(3 * np.arcsinh((textures - statistics[0]) / statistics[1] / 3), np.float32)
