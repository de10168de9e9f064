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

SHARED = -1
"""The place in `pair_conditions` of how far the crops share an unusual look, from 0 to 1."""

WIDENING = [0, -5, -4, -3, -2, -1]
"""The places of the conditions that also spread strangers' energies."""


class Average(NamedTuple):
    """Statistics of ordinary crops."""

    grid: Floats  # the mean descriptor at every other pixel
    unlikeness: Floats  # [2, rows, columns]: the mean and the deviation of a descriptor's distance from that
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
    distances = abs(grids - grids.mean(axis=0)).sum(axis=3)
    textures = np.array([_texture(crop, grid) for crop, grid in zip(crops, grids, strict=True)])
    unlikeness, texture = (np.array([x.mean(axis=0), x.std(axis=0) + 1e-3]) for x in (distances, textures))
    standardised = _standardised(textures, texture)
    variances, axes = np.linalg.eigh(np.cov(standardised.T))
    whitening = axes / np.sqrt(variances + 0.05)
    whitening /= np.sqrt(np.square(standardised @ whitening).sum(axis=1).mean())
    return Average(grids.mean(axis=0), unlikeness, texture, whitening)


class Conditions(NamedTuple):
    """One crop."""

    own: Floats  # how far from the average, how rough, how lopsided and how sharp it is
    look: Floats  # its whitened texture
    flat: Floats  # [rows, columns]: near 1 where there is no gradient, as on a cover
    odd: Floats  # [rows, columns]: by how many deviations, beyond one, it is unlike the average

    @classmethod
    def of(cls, crop: Pixels) -> "Conditions":
        """Measure a 64x64 grey image."""
        average, grid, image = shipped_average(), _grid(crop), crop.astype(np.float32)
        texture, distances = _texture(crop, grid), abs(grid - average.grid).sum(axis=2)
        changes = grid[2:] - grid[:-2], grid[:, 2:] - grid[:, :-2], grid - grid[:, ::-1]
        own = [distances.mean() / grid.shape[2], *(abs(change).mean() for change in changes), *texture[:12:4]]
        edges = cv2.blur(cv2.magnitude(cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)), (5, 5))
        return cls(
            np.array(own, np.float32),
            _standardised(texture, average.texture) @ average.whitening,
            np.exp(-4 * edges[::2, ::2] / (image.std() + 1)),
            np.maximum((distances - average.unlikeness[0]) / average.unlikeness[1] - 1, 0),
        )


def pair_conditions(probe: Conditions, reference: Conditions) -> Floats:
    """Return the terms that predict strangers' energy. The ramps were chosen on training people."""
    distances = np.linalg.norm(probe.look) + 1e-9, np.linalg.norm(reference.look) + 1e-9
    cosine, distance = probe.look @ reference.look / np.prod(distances), min(distances)
    common = [
        max(distance - 1, 0),
        np.interp(cosine, (0.3, 0.65), (0, 1)) * max(distance - 1.2, 0),
        10 * np.minimum(probe.flat, reference.flat).mean(),
        10 * np.minimum(probe.odd, reference.odd).mean(),
        np.interp(cosine, (0.1, 0.4), (0, 1)) * np.interp(distance, (0.85, 1.1), (0, 1)),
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
