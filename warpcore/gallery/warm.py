"""Small made-up work that compiles, or loads, the kernels before a request needs them."""

import contextlib
import itertools
from pathlib import Path
from typing import get_args

import cv2
import numpy as np

from warpcore import limits
from warpcore.detection.detect import Detector, DetectorName
from warpcore.detection.load import load_faces
from warpcore.errors import InputError, WarpcoreError
from warpcore.features.quantise import SCALE
from warpcore.features.table import FEATURES
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels
from warpcore.kernels.memory import lanes_for
from warpcore.recognisers import sketch, table
from warpcore.recognisers.protocol import Recogniser
from warpcore.store.derived import Recipe
from warpcore.warping.coarse import COARSE_SHAPE, coarse_energies
from warpcore.warping.compare import compare, face_grid, face_pair
from warpcore.warping.options import Options
from warpcore.warping.table import ALGORITHMS, Algorithm

_WIDTHS = sorted({lanes_for(side) for side in range(1, limits.SERVICE_GRID_SIDE + 1)}, reverse=True)
_STEEP = (1 << 16) / SCALE + 1  # a penalty of which one step overflows a 16-bit lane
_LOOSE = 1e9  # a bound on the energy, which has the lower bounds tried and prunes nothing


def warm_scan(recogniser: Recogniser) -> None:
    """Prepare a worker's part in a default search."""
    signatures = np.zeros((1, recogniser.signature_size), np.int8)
    recogniser.closeness(signatures[0], signatures)
    recogniser.shortlist(signatures[0], signatures, sketch.sketches(signatures), 0.0)


def warm_recipe(recipe: Recipe, detector: Detector) -> None:
    """Prepare all of a default enrollment, search or verification."""
    colour = _portrait()
    for pixels in (colour, np.ascontiguousarray(colour[..., 1])):
        recipe.derive(Face.ready(Photo(pixels)))
        with contextlib.suppress(InputError):  # a detector need not take the drawing for a face
            recipe.derive(load_faces(pixels, detector=detector)[0])
    warm_scan(recipe.recogniser)


def warm_algorithm(algorithm: Algorithm) -> None:
    """Prepare the exact and the fast search of one of the papers' algorithms, with its default options."""
    options = algorithm.options()
    for side in (options.grid, options.grid // 2):
        _compare(algorithm, side, options.warp_range)
    coarse = face_grid(Face.ready(Photo(_portrait())).crop, Options(grid=COARSE_SHAPE[0]))
    coarse_energies(coarse, coarse[None], options, ranged=algorithm.ranged)


def warm_everything(model_dir: Path) -> None:
    """Prepare all that a service can be asked for, the likelier first."""
    for name, detector in itertools.product(table.RECOGNISERS, get_args(DetectorName)):
        with contextlib.suppress(WarpcoreError):  # it is not installed
            warm_recipe(
                Recipe(detector, table.current(model_dir, name), model_dir),
                Detector.open(model_dir, detector),
            )
    for algorithm in (ALGORITHMS["ctsdp"], *ALGORITHMS.values()):
        warm_algorithm(algorithm)
    for features in FEATURES:
        face_grid(Face.ready(Photo(_portrait())).crop, Options(features=features))
    for algorithm, side, window in itertools.product(ALGORITHMS.values(), _WIDTHS, _WIDTHS):
        with contextlib.suppress(InputError):  # the algorithm does not take so large a grid
            _compare(algorithm, side, window // 2 - 1)


def _compare(algorithm: Algorithm, side: int, warp_range: int) -> None:
    """Warp in lanes of 16 bits and of 32. One grid is a little smaller, so some step pays the penalty."""
    crop = Face.ready(Photo(_portrait())).crop
    probe, reference = (face_grid(crop, Options(grid=n)) for n in (side, side - 1))
    for penalty in (0, _STEEP):
        given = {"penalty": penalty, "warp_range": warp_range}
        options = algorithm.options(**{name: given[name] for name in given.keys() & algorithm.defaults})
        compare(algorithm, face_pair(probe, reference, options), options, _LOOSE)


def _portrait() -> Pixels:
    """Draw a face."""
    image = np.full((200, 200, 3), 90, np.uint8)
    hair, skin, shade, white = (50, 35, 30), (220, 175, 150), (165, 115, 100), (235, 235, 235)
    ovals = [((100, 85), (52, 58), hair), ((100, 105), (46, 60), skin)]
    ovals += [((100, 117), (9, 4), shade), ((100, 137), (17, 4), (150, 70, 70))]
    for x in (80, 120):
        ovals += [((x, 90), (14, 8), shade), ((x, 91), (9, 4), white), ((x, 91), (4, 4), hair)]
        ovals += [((x, 79), (13, 2), hair)]
    for centre, axes, colour in ovals:
        cv2.ellipse(image, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA)
    return image
