"""One comparison under an algorithm's options: its directions, halves and pruning."""

import math
from typing import Literal, NamedTuple

import numpy as np

from warpcore.features.pooling import pool
from warpcore.features.quantise import SCALE, copies
from warpcore.features.table import FEATURES, describe
from warpcore.imaging.geometry import Pixels
from warpcore.kernels.distances import Grid
from warpcore.stopping import checkpoint
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT, Pair, Solution
from warpcore.warping.table import Algorithm

Part = Literal["whole", "left", "right"]


class Outcome(NamedTuple):
    """The best way to align two grids."""

    energy: float  # per pixel of the grid that is mapped
    solution: Solution
    pair: Pair  # as it was solved, after any halving and reversal
    part: Part  # of the reference


def effective_scale(scale: float, depth: int, options: Options) -> float:
    """Return the byte steps per unit of the options' distance, given those per unit of L1."""
    return scale if options.distance == "l1" else scale / math.sqrt(copies(depth))


def face_grid(crop: Pixels, options: Options) -> Grid:
    """Return the descriptors of a face's crop that the options ask for."""
    return pool(describe(crop, options.features), options.grid)


def face_pair(probe: Grid, reference: Grid, options: Options) -> Pair:
    """Pair two grids that were made from faces under the same options."""
    return Pair(probe, reference, effective_scale(SCALE, FEATURES[options.features].depth, options))


def reference_parts(width: int, options: Options) -> dict[Part, slice]:
    """Return the columns of each part of a reference that is tried (paper VII-C)."""
    if not options.halves:
        return {"whole": slice(0, width)}
    return {"whole": slice(0, width), "left": slice(0, (width + 1) // 2), "right": slice(width // 2, width)}


def compare(algorithm: Algorithm, pair: Pair, options: Options, bound: float = math.inf) -> Outcome | None:
    """Align a pair. Return None if its energy is strictly above `bound` and that showed early."""
    best, pruned = None, False
    for part, columns in reference_parts(pair.reference.shape[1], options).items():
        checkpoint()
        variant = pair._replace(reference=np.ascontiguousarray(pair.reference[:, columns]))
        if options.reverse:
            variant = Pair(variant.reference, variant.probe, pair.scale)
        ceiling = min(bound, best.energy) if best else bound
        limit = math.ceil(min(ceiling * variant.unit, NO_LIMIT))
        hopeless = limit < NO_LIMIT and any(b(variant, options, limit) > limit for b in algorithm.bounds)
        solution = None if hopeless else algorithm.solve(variant, options, limit)
        if solution is None:
            pruned = True
        elif best is None or solution.energy / variant.unit < best.energy:
            best = Outcome(solution.energy / variant.unit, solution, variant, part)
    # Above the bound, a part that was given up might have beaten the one that finished.
    return None if best is None or (pruned and best.energy > bound) else best


def face_energy(algorithm: Algorithm, probe: Grid, reference: Grid, options: Options) -> float:
    """Return the energy between two faces' grids."""
    outcome = compare(algorithm, face_pair(probe, reference, options), options)
    assert outcome is not None  # without a bound, nothing is pruned
    return outcome.energy
