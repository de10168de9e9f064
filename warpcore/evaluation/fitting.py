"""Rebuilding what the papers' algorithms ship with: the PCA of SIFT and the thresholds."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import ndtri

from warpcore.detection.detect import Detector
from warpcore.evaluation.layouts import by_person
from warpcore.evaluation.samples import Sample, data_error, load
from warpcore.evaluation.stages import Stages
from warpcore.features import pca
from warpcore.imaging import quality
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels
from warpcore.kernels.floats import Floats
from warpcore.recognisers.training.degradation import poor_copy
from warpcore.warping import calibration, conditions
from warpcore.warping.calibration import Tail
from warpcore.warping.compare import face_energy, face_grid
from warpcore.warping.table import ALGORITHMS, Algorithm

_FEWEST_PEOPLE = 20
_TAIL, _CLEAN_TAIL = 0.1, 0.2  # the shares of the energies that are fitted
_PAIRS_OF_A_KIND = 10


def fit(folder: Path, detector: Detector | None, stages: Stages, pairs: int) -> dict[str, Tail]:
    """Replace the package's PCA and calibration, learning from the first photo of each person."""
    samples = [Sample(paths[0], name) for name, paths in by_person(folder).items()]
    faces = [
        face for face in stages.map("faces", functools.partial(load, detector=detector), samples) if face
    ]
    if len(faces) < _FEWEST_PEOPLE:
        raise data_error(f"{folder} shows {len(faces)} people, where {_FEWEST_PEOPLE} are needed.")
    pca.save(pca.fit(face.crop for face in faces), pca.SHIPPED_PCA)
    return fit_thresholds(faces, stages, pairs)


def fit_thresholds(faces: list[Face], stages: Stages, pairs: int) -> dict[str, Tail]:
    """Replace the package's calibration, learning from faces of different people and poor copies of them."""
    average = conditions.learn_average([face.crop for face in faces])
    halved: dict[str, Any] = {name: array.astype(np.float16) for name, array in average._asdict().items()}
    np.savez(conditions.SHIPPED_AVERAGE, **halved)
    conditions.shipped_average.cache_clear()
    strangers = stages.map("pairs", functools.partial(_strangers, faces), range(pairs))
    terms = np.array([conditions.pair_conditions(*map(conditions.Conditions.of, pair)) for pair in strangers])
    tails, clean = {}, np.arange(pairs) % 6 < 2
    for name, row in ALGORITHMS.items():
        energies = _energies(row, strangers, stages)
        tails[name] = Tail(
            _normal(energies[clean], _CLEAN_TAIL), *fit_tail(terms, energies), pairs, row.defaults
        )
    calibration.save(tails, calibration.SHIPPED_CALIBRATION)
    return tails


def fit_tail(terms: Floats, energies: NDArray[np.float64]) -> tuple[list[float], list[float]]:
    """Return a `Tail`'s centre and spread, for the energies of strangers under some `pair_conditions`."""
    logarithms, widening, widths = np.log(energies + 1e-6), terms[:, conditions.WIDENING], np.ones(len(terms))
    for _ in range(5):  # the mean and the width each decide how much a pair counts for the other
        centre = np.linalg.lstsq(terms / widths[:, None], logarithms / widths)[0]
        errors = logarithms - terms @ centre
        spread = nnls(widening / widths[:, None], abs(errors) / widths)[0]
        spread[0] = max(spread[0], 0.1 * abs(errors).mean())
        widths = widening @ spread
    offset, factor = _normal(errors / widths, _TAIL)
    centre[conditions.WIDENING] += offset * spread
    return centre.round(5).tolist(), (factor * spread).round(5).tolist()


def _normal(values: NDArray[np.float64], share: float) -> tuple[float, float]:
    """Return the centre and the spread of the normal distribution that fits the lowest values."""
    lowest = np.sort(values)[: round(share * len(values))]
    spread, centre = np.polyfit(ndtri((np.arange(len(lowest)) + 0.5) / len(values)), lowest, 1)
    return round(float(centre), 4), round(float(spread), 4)


def _strangers(faces: list[Face], number: int) -> tuple[Pixels, Pixels]:
    """Two people's crops. Of six pairs two are clean, one has a poor crop, and three share a degradation."""
    random = np.random.default_rng(number)
    poor = [(0, 0), (0, 0), tuple(random.permutation(2).tolist()), (1, 1), (1, 1), (1, 1)][number % 6]
    crops = []
    for face, degraded in zip(random.choice(len(faces), 2, replace=False), poor, strict=True):
        copy = poor_copy(faces[face], number // (2 * _PAIRS_OF_A_KIND)) if degraded else None
        crops.append(copy.crop if copy and not quality.blur_problem(copy.crop) else faces[face].crop)
    return crops[0], crops[1]


def _energies(
    algorithm: Algorithm, pairs: list[tuple[Pixels, Pixels]], stages: Stages
) -> NDArray[np.float64]:
    options = algorithm.options()

    def energy(pair: tuple[Pixels, Pixels]) -> float:
        probe, reference = (face_grid(crop, options) for crop in pair)
        return face_energy(algorithm, probe, reference, options)

    return np.array(stages.map(algorithm.name, energy, pairs))
