"""Compiling, or loading, the kernels that most requests need before the first one arrives."""

import numpy as np

from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import CROP_SIDE, Face
from warpcore.recognisers import table
from warpcore.store.derived import Recipe
from warpcore.warping.coarse import COARSE_SHAPE, coarse_energies
from warpcore.warping.compare import compare, face_pair
from warpcore.warping.table import ALGORITHMS


def _pattern() -> Face:
    return Face.ready(Photo(np.random.default_rng(0).integers(0, 256, (CROP_SIDE, CROP_SIDE), np.uint8)))


def warm_recipe(recipe: Recipe) -> None:
    """Prepare enrollment and the default algorithm."""
    signature = np.frombuffer(recipe.derive(_pattern())["signature"], np.int8)
    recipe.recogniser.similarities(signature, signature[None])


def warm_ctsdp() -> None:
    """Prepare a `ctsdp` search. The other algorithms compile on first use."""
    grid, algorithm = describe(_pattern().crop), ALGORITHMS["ctsdp"]
    options, coarse = algorithm.options(), pool(grid, COARSE_SHAPE[0])
    compare(algorithm, face_pair(grid, grid, options), options, 1.0)
    coarse_energies(coarse, coarse[None], options, ranged=False)


def warm_scans() -> None:
    """Prepare all that a worker runs."""
    recogniser = table.built_in()  # loaded once, before the fork
    signature = np.frombuffer(bytes(recogniser.signature_size), np.int8)
    recogniser.similarities(signature, signature[None])
    warm_ctsdp()
