"""From energies to scores, and from a false-match rate to a threshold.

The low energies of strangers follow a normal distribution's tail closely, so two numbers for each
algorithm reach rates far below any that can be counted. `warpcore models fit-papers` measures them.
"""

import functools
import json
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

from warpcore.rates import per_try
from warpcore.warping.options import Options

SHIPPED_CALIBRATION = Path(__file__).with_name("calibration.json")

ONE_CAMERA = 0.87
"""Strangers before one camera have about this share of the energy of strangers in press photos."""

_LEAST_ENERGY = 0.01  # of the centre; identical images match however large the gallery is


class Tail(NamedTuple):
    """The normal distribution that fits the lowest energies of strangers under some options."""

    centre: float
    spread: float
    pairs: int  # that were measured
    options: dict[str, Any]  # every option that the algorithm takes

    def energy(self, false_match_rate: float, faces: int) -> float:
        """Return the energy that a stranger undercuts at this rate, given `faces` independent tries."""
        deviations = NormalDist().inv_cdf(per_try(false_match_rate, faces))
        return max(ONE_CAMERA * (self.centre + self.spread * deviations), _LEAST_ENERGY * self.centre)


def energy_score(energy: float) -> float:
    """Return a score that is 1 for identical images and falls towards 0 as the energy rises."""
    return 1 / (1 + energy)


def energy_threshold(algorithm: str, options: Options, false_match_rate: float, faces: int) -> float | None:
    """Return the score at which a stranger matches any of `faces` references at the given rate.

    Return None if no calibration covers the options.
    """
    tail = _shipped().get(algorithm)
    if tail is None or any(getattr(options, name) != value for name, value in tail.options.items()):
        return None
    return energy_score(tail.energy(false_match_rate, faces))


def save(tails: dict[str, Tail], path: Path) -> None:
    """Write each algorithm's tail on a line of a JSON file."""
    lines = (f"  {json.dumps(name)}: {json.dumps(tail._asdict())}" for name, tail in tails.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@functools.cache
def _shipped() -> dict[str, Tail]:
    return {name: Tail(**tail) for name, tail in json.loads(SHIPPED_CALIBRATION.read_bytes()).items()}
