"""Compiling, or loading, the kernels that most requests need before the first one arrives."""

import numpy as np

from warpcore import cascade
from warpcore.algorithms.compare import compare, face_pair
from warpcore.algorithms.table import ALGORITHMS
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.gallery.derived import COARSE_SHAPE, Recipe, read_template
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import CROP_SIDE, Face
from warpcore.recognition import models
from warpcore.recognition.coarse import coarse_energies


def _pattern() -> Face:
    return Face.ready(Photo(np.random.default_rng(0).integers(0, 256, (CROP_SIDE, CROP_SIDE), np.uint8)))


def warm_cascade() -> None:
    """Prepare enrollment and the default algorithm."""
    model = models.shipped()
    row = Recipe("viola-jones", model).derive(face := _pattern())
    stored = read_template(row["signature"], row["detail"])
    cascade.similarities(stored.signature, stored.signature[None])
    cascade.compare(model, cascade.template(model, face), [stored], None)


def warm_ctsdp() -> None:
    """Prepare a `ctsdp` search. The other algorithms compile on first use."""
    grid, algorithm = describe(_pattern().crop), ALGORITHMS["ctsdp"]
    options, coarse = algorithm.options(), pool(grid, COARSE_SHAPE[0])
    compare(algorithm, face_pair(grid, grid, options), options, 1.0)
    coarse_energies(coarse, coarse[None], options, ranged=False)


def warm_scans() -> None:
    """Prepare all that a worker runs."""
    models.shipped()  # loaded once, before the fork
    signature = np.frombuffer(bytes(cascade.SIGNATURE_SIZE), np.int8)
    cascade.similarities(signature, signature[None])
    warm_ctsdp()
