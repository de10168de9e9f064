"""From a level of liveness to the checks that a tracker runs."""

import logging
import random
from collections.abc import Callable, Hashable
from pathlib import Path

from warpcore.alignment.model import shipped
from warpcore.detection import copies
from warpcore.imaging.geometry import Box, Pixels
from warpcore.results import Failure, Liveness
from warpcore.watching.liveness.challenge import Challenge
from warpcore.watching.liveness.passive import Passive
from warpcore.watching.liveness.slowing import Attempts
from warpcore.watching.views import Check

_log = logging.getLogger("warpcore.liveness")
_attempts = Attempts()  # of this process


def checks(level: Liveness, model_dir: Path, who: Hashable) -> Callable[[], Check] | None:
    """Return what makes the check of each visit from one source. Failed challenges slow `who` down."""
    if level == "challenge":
        mean = shipped().mean_face
        return lambda: Challenge(mean, _attempts, who, random.SystemRandom())
    if level == "passive":
        realness = _saying_why_not(copies.Judge(model_dir))
        return lambda: Passive(realness)
    return None


def _saying_why_not(judge: copies.Judge) -> Callable[[Pixels, Box], float | Failure]:
    """Log each reason for which a source's faces cannot be judged, once. A missing model is logged now."""
    said = set()

    def say(found: float | Failure) -> float | Failure:
        if isinstance(found, Failure) and found.code not in said:
            said.add(found.code)
            _log.warning(found.detail)
        return found

    if isinstance(judge.network, Failure):
        say(judge.network)
    return lambda pixels, box: say(judge.realness(pixels, box))
