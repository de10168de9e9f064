"""What some faces say about the folder that holds them: one person, several, or neither clearly."""

import itertools
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from warpcore.recognisers import scores

Score: TypeAlias = Callable[[int, int], float]
"""Compares two faces, given by number."""

_COMPARED = 8  # faces that are all compared with each other; each further one is compared with these
_CHANCE_LINKS = 0.15  # the share of alike pairs that may be look-alikes, or one person under two names


class Bars(NamedTuple):
    """Scores that leave no doubt."""

    sure: float  # strangers almost never reach it, so one pair is proof enough
    alike: float  # strangers rarely reach it
    unlike: float  # one person's photos rarely fall below it
    foreign: float  # they almost never do, so a lower score overrules the clearest paths

    @classmethod
    def of(cls, recogniser: str) -> "Bars":
        """Return the scores that strangers reach at four rates.

        On LFW's training people, under 1% of one person's pairs fall below `unlike`. The weaker `codebook`
        needs lower bars, or most folders would be in doubt.
        """
        rates = (0.001, 0.01, 0.3, 0.7) if recogniser == "codebook" else (0.00005, 0.0005, 0.01, 0.03)
        return cls(*(scores.score(scores.level(rate, 1)) for rate in rates))


def across(faces: Sequence[int], name: Callable[[int], str], score: Score) -> list[float]:
    """Return the scores between the first faces that would have different names."""
    return [score(a, b) for a, b in itertools.combinations(faces[:_COMPARED], 2) if name(a) != name(b)]


def are_strangers(values: Sequence[float], bars: Bars) -> bool:
    """Say whether some pairs clearly show different people."""
    alike = sum(value >= bars.alike for value in values)
    return bool(values) and alike <= _CHANCE_LINKS * len(values) and statistics.median(values) < bars.unlike


def strays(faces: Sequence[int], score: Score, bars: Bars, least: float) -> list[int]:
    """Return the faces whose mean score with the commonest person's faces is below `least`.

    A mean, unlike a chain of alike pairs, does not let one chance resemblance join two people.
    """
    first = faces[:_COMPARED]
    core = max(([b for b in first if a == b or score(a, b) >= bars.alike] for a in first), key=len)
    others = {face: [score(face, other) for other in core if other != face] for face in faces}
    return [face for face, values in others.items() if values and statistics.fmean(values) < least]
