"""From energies to scores, and from a false-match rate to the threshold of one pair of faces.

The low energies of strangers follow a normal distribution's tail closely, which reaches rates far below
any that can be counted. One tail is that of clean photos. Another, of the energy's logarithm, is predicted
from the pair's `conditions`, such as a cover on both faces. The stricter one holds.
`warpcore models fit-papers` measures this for each algorithm.
"""

import functools
import json
import math
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from warpcore.imaging.geometry import Pixels
from warpcore.kernels.floats import Floats
from warpcore.rates import per_try
from warpcore.warping.conditions import WIDENING, Conditions, pair_conditions
from warpcore.warping.options import Options

SHIPPED_CALIBRATION = Path(__file__).with_name("calibration.json")

ONE_CAMERA = 0.85
"""Strangers before one camera have about this share of the energy of strangers in press photos."""

_LEAST_ENERGY = 0.01  # of the centre; identical images match however large the gallery is


class Tail(NamedTuple):
    """The normal distributions that fit strangers' lowest energies under some options."""

    clean: tuple[float, float]  # the centre and the spread
    centre: list[float]  # of the logarithm: a weight for each of the `pair_conditions`
    spread: list[float]  # and for each of those that are `WIDENING`
    pairs: int  # that were measured
    options: dict[str, Any]  # every option that the algorithm takes

    def energy(self, conditions: Floats, false_match_rate: float, faces: int) -> float:
        """Return the energy that a stranger undercuts at this rate, given `faces` independent tries."""
        deviations = NormalDist().inv_cdf(per_try(false_match_rate, faces))
        predicted = np.dot(conditions, self.centre) + deviations * np.dot(conditions[WIDENING], self.spread)
        centre, spread = self.clean
        return ONE_CAMERA * min(
            math.exp(predicted), max(centre + deviations * spread, _LEAST_ENERGY * centre)
        )


def energy_score(energy: float) -> float:
    """Return a score that is 1 for identical images and falls towards 0 as the energy rises."""
    return 1 / (1 + energy)


def energy_threshold(
    algorithm: str, options: Options, crops: tuple[Pixels, Pixels], false_match_rate: float, faces: int
) -> float | None:
    """Return the score at which a stranger in such crops matches any of `faces` references at a rate.

    Return None if no calibration covers the options.
    """
    tail = _shipped().get(algorithm)
    if tail is None or any(getattr(options, name) != value for name, value in tail.options.items()):
        return None
    return energy_score(tail.energy(pair_conditions(*map(Conditions.of, crops)), false_match_rate, faces))


def save(tails: dict[str, Tail], path: Path) -> None:
    """Write each algorithm's tail on a line of a JSON file."""
    lines = (f"  {json.dumps(name)}: {json.dumps(tail._asdict())}" for name, tail in tails.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@functools.cache
def _shipped() -> dict[str, Tail]:
    return {name: Tail(**tail) for name, tail in json.loads(SHIPPED_CALIBRATION.read_bytes()).items()}
