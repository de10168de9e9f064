"""Rebuilding what the papers' algorithms ship with: the PCA of SIFT and the calibration."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from warpcore.evaluation.layouts import by_person
from warpcore.evaluation.samples import Sample, data_error, load
from warpcore.evaluation.stages import Stages
from warpcore.features import pca
from warpcore.imaging.detect import Detector
from warpcore.imaging.face import Face
from warpcore.warping import calibration
from warpcore.warping.calibration import Tail
from warpcore.warping.compare import face_grid, least_energy
from warpcore.warping.table import ALGORITHMS, Algorithm

_FEWEST_PEOPLE = 20
_TAIL = 0.2  # the share of the energies that is fitted


def fit(folder: Path, detector: Detector | None, stages: Stages, pairs: int) -> dict[str, Tail]:
    """Replace the package's PCA and calibration, learning from the first photo of each person."""
    samples = [Sample(paths[0], name) for name, paths in by_person(folder).items()]
    faces = [
        face for face in stages.map("faces", functools.partial(load, detector=detector), samples) if face
    ]
    if len(faces) < _FEWEST_PEOPLE:
        raise data_error(f"{folder} shows {len(faces)} people, where {_FEWEST_PEOPLE} are needed.")
    pca.save(pca.fit(face.crop for face in faces), pca.SHIPPED_PCA)
    # Each person meets the next one, then the one after that, so that all take an equal part.
    count = len(faces)
    strangers = [
        (faces[k % count], faces[(k + 1 + k // count) % count])
        for k in range(min(pairs, count * (count - 1)))
    ]
    tails = {name: _measure(row, strangers, stages) for name, row in ALGORITHMS.items()}
    calibration.save(tails, calibration.SHIPPED_CALIBRATION)
    return tails


def fit_tail(energies: NDArray[np.float64]) -> tuple[float, float]:
    """Return the centre and the spread of the normal distribution that fits the lowest energies."""
    lowest = np.sort(energies)[: round(_TAIL * len(energies))]
    spread, centre = np.polyfit(ndtri((np.arange(len(lowest)) + 0.5) / len(energies)), lowest, 1)
    return round(float(centre), 4), round(float(spread), 4)


def _measure(algorithm: Algorithm, strangers: list[tuple[Face, Face]], stages: Stages) -> Tail:
    options = algorithm.options()

    def energy(pair: tuple[Face, Face]) -> float:
        probe, reference = (face_grid(face.crop, options) for face in pair)
        return least_energy(algorithm, probe, [reference], options)

    energies = np.array(stages.map(algorithm.name, energy, strangers))
    return Tail(*fit_tail(energies), len(energies), algorithm.defaults)
