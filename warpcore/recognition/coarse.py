"""A cheap estimate of many references' energies: CTSDP on 16x16 grids."""

import numpy as np
from numpy.typing import NDArray

from warpcore.algorithms.compare import face_pair, reference_parts
from warpcore.algorithms.options import Options
from warpcore.algorithms.trees import Forest, forest, trace_stems
from warpcore.kernels.distances import Grid, pixels
from warpcore.kernels.energy import local_costs, smoothness
from warpcore.kernels.jit import kernel
from warpcore.kernels.memory import RowArray
from warpcore.kernels.steps import Limits, Steps
from warpcore.kernels.vector import rows
from warpcore.kernels.volume import Mapping, Volume, steps_over, volume


def coarse_options(options: Options) -> Options:
    """Return the settings whose coarse energy best predicts the energy under `options`."""
    return options.model_copy(update={"context": 1, "penalty": 0.1, "penalty_kind": "euclidean"})


def coarse_energies(probe: Grid, references: NDArray[np.uint8], options: Options) -> NDArray[np.float64]:
    """Return an energy per pixel for each of references[n, rows, columns, 32]."""
    energies, options = np.full(len(references), np.inf), coarse_options(options)
    for columns in reference_parts(references.shape[2], options).values():
        batch = np.array(references[:, :, columns])
        slot = np.empty(batch.shape[1:], np.uint8)  # each reference passes through here
        pair = face_pair(slot, probe, options) if options.reverse else face_pair(probe, slot, options)
        costs = volume(*pair.pixels, pair.metric(options))
        steps = steps_over(costs, Limits(), pair.penalty(options))
        totals, local = np.empty(len(batch), np.int64), np.empty(pair.probe.shape[:2], np.int64)
        _align_all(
            (costs, steps, forest(costs)), pixels(batch), pixels(slot), (pair.empty_mapping(), local), totals
        )
        energies = np.minimum(energies, totals / pair.unit)
    return energies


@kernel
def _align_all(
    problem: tuple[Volume, Steps, Forest],
    batch: RowArray,
    slot: RowArray,
    spare: tuple[Mapping, NDArray[np.int64]],
    totals: NDArray[np.int64],
) -> None:
    (costs, s, trees), (mapping, local), d = problem, spare, problem[0].distances
    for n in range(len(totals)):
        for pixel in range(slot.size):
            rows(slot)[pixel] = rows(batch)[n * slot.size + pixel]
        totals[n] = 0  # if it saturated, which puts it on the shortlist
        if trace_stems(costs, s, trees, mapping):
            totals[n] = local_costs(d.probe, d.reference, d.metric, mapping, local) + smoothness(
                mapping, s.penalties
            )
