"""From calibrated similarities to scores, and from a false-match rate to a threshold."""

import math
from collections.abc import Sequence
from statistics import NormalDist, median

from warpcore.rates import per_try

IDENTICAL = 40.0
"""The similarity of a signature to itself, above the level of any rate that a float can hold."""

RUNNERS_UP = 11
"""How many identities after the best one show whether a gallery is full of the probe's look-alikes."""

_CURVE = 0.0224  # part of the scale of scores, on which users' fixed thresholds rest
_CHANCE = 0.5  # standard errors: so much of the runners-up's excess is put down to chance


def score(similarity: float) -> float:
    """Return a score from 0 to 1. Unlike the logistic function, this is 1 only for identical signatures."""
    if similarity >= IDENTICAL:
        return 1.0
    return 0.5 + math.atan((similarity + _CURVE * max(similarity, 0) ** 2 - 3) / 4) / math.pi


def level(false_match_rate: float, tries: int) -> float:
    """Return the similarity that a stranger reaches at a rate, with any of some faces."""
    return -NormalDist().inv_cdf(per_try(false_match_rate, tries))


def crowding(runners_up: Sequence[float], faces: int) -> float:
    """Return by how much the second, third... identities are more like the probe than strangers should be.

    A calibration cannot foresee all that a gallery's people share, such as a camera or an ancestry. This
    measures it at each search, from all faces alike. The median ignores a person filed under two names.
    """
    if len(runners_up) < 3:
        return 0
    normal, count = NormalDist(), min(len(runners_up), RUNNERS_UP)
    # Blom's approximation to the expected values of the highest of `faces` normal variables.
    expected = [-normal.inv_cdf((rank - 0.375) / (faces + 0.25)) for rank in range(2, count + 2)]
    excess = median(seen - usual for seen, usual in zip(runners_up, expected, strict=False))
    middle = expected[count // 2]
    standard_error = math.sqrt(normal.cdf(middle) * normal.cdf(-middle) / faces) / normal.pdf(middle)
    return max(0, excess - _CHANCE * standard_error)
