"""The reduction of SIFT to 30 values (thesis 5.2.10)."""

import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from warpcore.features.sift import DEPTH, Projection, dense_sift
from warpcore.imaging.geometry import Pixels

COMPONENTS = 30
SHIPPED_PCA = Path(__file__).with_name("sift-pca.npz")


def fit(crops: Iterable[Pixels]) -> Projection:
    """Return the whitened principal components of the descriptors of some grey images.

    Unwhitened, a few components of coarse shading outweigh the detail that tells people apart.
    """
    count, total, products = 0, np.zeros(DEPTH), np.zeros((DEPTH, DEPTH))
    for crop in crops:
        sample = dense_sift(crop)[::3, ::3].reshape(-1, DEPTH).astype(np.float64)
        count, total, products = count + len(sample), total + sample.sum(0), products + sample.T @ sample
    mean = total / count
    variances, axes = np.linalg.eigh(products / count - np.outer(mean, mean))
    components = axes.T[::-1][:COMPONENTS] / np.sqrt(variances[::-1][:COMPONENTS, None])
    # An eigenvector's sign is arbitrary; fixing it lets a refit give the same descriptors.
    components *= np.sign(components[np.arange(COMPONENTS), np.abs(components).argmax(1), None])
    return Projection(mean.astype(np.float32), np.ascontiguousarray(components, np.float32))


def save(projection: Projection, path: Path) -> None:
    """Write a projection in the form that `shipped` reads."""
    np.savez(path, mean=projection.mean, components=projection.components)
    shipped.cache_clear()


@functools.cache
def shipped() -> Projection:
    """Return the projection that was fitted on LFW's training people."""
    with np.load(SHIPPED_PCA) as file:
        return Projection(file["mean"], file["components"])
