"""From energies to scores, and from a false-match rate to the threshold of one pair of faces.

The logarithm of the energy between strangers is predicted from the pair's `conditions`. Its low values
then follow a normal distribution's tail closely, which reaches rates far below any that can be counted.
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
from warpcore.warping.conditions import WIDENING, Conditions, pair_conditions, shared_look
from warpcore.warping.options import Options

SHIPPED_CALIBRATION = Path(__file__).with_name("calibration.json")

# Strangers before one laboratory camera have energies this much lower than predicted, and lower still
# where their crops share a look. Both were chosen on the first people of ORL and Pointing'04.
_ONE_CAMERA, _ONE_LOOK = 0.12, 0.05


class Tail(NamedTuple):
    """The normal distribution that fits the logarithms of strangers' lowest energies under some options."""

    centre: list[float]  # a weight for each of the `pair_conditions`
    spread: list[float]  # and for each of those that are `WIDENING`
    pairs: int  # that were measured
    options: dict[str, Any]  # every option that the algorithm takes

    def energy(self, conditions: Floats, false_match_rate: float, faces: int) -> float:
        """Return the energy that a stranger undercuts at this rate, given `faces` independent tries."""
        deviations = NormalDist().inv_cdf(per_try(false_match_rate, faces))
        return math.exp(
            np.dot(conditions, self.centre) + deviations * np.dot(conditions[WIDENING], self.spread)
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
    probe, reference = map(Conditions.of, crops)
    energy = tail.energy(pair_conditions(probe, reference), false_match_rate, faces)
    return energy_score(energy * math.exp(-_ONE_CAMERA - _ONE_LOOK * shared_look(probe, reference)))


def save(tails: dict[str, Tail], path: Path) -> None:
    """Write each algorithm's tail on a line of a JSON file."""
    lines = (f"  {json.dumps(name)}: {json.dumps(tail._asdict())}" for name, tail in tails.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@functools.cache
def _shipped() -> dict[str, Tail]:
    return {name: Tail(**tail) for name, tail in json.loads(SHIPPED_CALIBRATION.read_bytes()).items()}
