"""Cheap estimates of energies: the column bound on 16x16 grids, and an algorithm on half its grid."""

import math

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.distances import Grid, pixels, transpose_into
from warpcore.kernels.jit import kernel
from warpcore.kernels.memory import RowArray
from warpcore.kernels.steps import Steps
from warpcore.kernels.volume import Volume
from warpcore.warping.bounds import row_chains, sum_chains
from warpcore.warping.compare import face_pair, reference_parts
from warpcore.warping.options import Options
from warpcore.warping.problem import NO_LIMIT

COARSE_SHAPE = (16, 16, 32)


def halved(options: Options) -> Options:
    """Return the settings that describe the same comparison on a grid of half the side."""
    return options.model_copy(
        update={
            "grid": options.grid // 2,
            "context": options.context // 2 | 1,
            "warp_range": (options.warp_range + 1) // 2,
            "strip_width": options.strip_width // 2 | 1,
            "iterations": 1,
        }
    )


def coarse_options(options: Options) -> Options:
    """Return the settings whose coarse bound best predicts the energy under `options`."""
    steps = {"penalty": 0.15, "penalty_kind": "euclidean", "constraints": "monotone", "skips": 1}
    reach = math.ceil(options.warp_range * COARSE_SHAPE[0] / options.grid)
    return options.model_copy(update=steps | {"context": 1, "warp_range": reach})


def coarse_energies(
    probe: Grid, references: NDArray[np.uint8], options: Options, *, ranged: bool
) -> NDArray[np.float64]:
    """Return `column_bound` per pixel for each of references[n, rows, columns, 32]."""
    energies, options = np.full(len(references), np.inf), coarse_options(options)
    probe = probe.swapaxes(0, 1).copy()
    for columns in reference_parts(references.shape[2], options).values():
        batch = pixels(references[:, :, columns])
        batch.flags.writeable = False  # as a cache's are; Numba would compile for both kinds
        slot = np.empty((batch.shape[2], *probe.shape[1:]), np.uint8)  # each reference passes through here
        pair = face_pair(slot, probe, options) if options.reverse else face_pair(probe, slot, options)
        totals = np.empty(len(batch), np.int64)
        problem = (*row_chains(pair, options, ranged=ranged), (0, len(pair.probe)), NO_LIMIT)
        _bound_all(problem, batch, pixels(slot), totals)
        energies = np.minimum(energies, totals / pair.unit)
    return energies


@kernel
def _bound_all(
    problem: tuple[Volume, Steps, RowArray, tuple[int, int], int],
    batch: RowArray,
    slot: RowArray,
    totals: NDArray[np.int64],
) -> None:
    for n in range(len(totals)):
        transpose_into(batch[n], slot)
        totals[n] = sum_chains(*problem)
