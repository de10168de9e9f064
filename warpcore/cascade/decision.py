"""Scores, and the threshold that holds a false-match rate.

Strangers photographed under the same conditions look more alike than those in the calibration.
Verify sees both photos, so it discounts such a pair's score. Identify leaves the scores alone, which
keeps the ranking, and raises the threshold by what it sees of the gallery.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpcore.cascade.conditions import stranger_shift
from warpcore.cascade.evidence import Template, conditions_of, measure
from warpcore.cascade.model import Model
from warpcore.cascade.signature import similarities
from warpcore.rates import per_try

SHORTLIST = 16
"""How many of the scan's best faces are warped pairwise."""

CROWD_SAMPLE = 48
"""How many of a gallery's identities stand for it."""

_WIDENING = 0.17  # of the standard deviation of strangers' evidence, per unit that its mean shifts
_TINY = 0.2  # a margin for a gallery of one, whose rate a single look-alike decides


class Crowd(NamedTuple):
    """The gallery that a probe is searched in."""

    identities: int
    faces: int
    sample: Sequence[Template]  # one face each of up to CROWD_SAMPLE identities


class Match(NamedTuple):
    """How alike two faces are."""

    score: float  # from 0 to 1; higher is more alike
    energy: float  # of the pairwise warp, per node


def compare(
    model: Model, probe: Template, references: Sequence[Template], crowd: Crowd | None
) -> list[Match]:
    """Warp each reference onto the probe and fuse the evidence. Without a crowd, this is verify."""
    calibration, matches = model.calibration, []
    shifts = stranger_shift(conditions_of(probe), conditions_of(*references)) - calibration.shift
    for reference, excess in zip(references, shifts.tolist(), strict=True):
        similarity, energy, saving = measure(probe, reference)
        shift = max(excess, 0) if crowd is None else 0
        evidence = (calibration.evidence(similarity, saving) - shift) / (1 + _WIDENING * shift)
        identical = energy == 0 and np.array_equal(probe.signature, reference.signature)
        matches.append(Match(1.0 if identical else _score(evidence), energy))
    return matches


def threshold(model: Model, false_match_rate: float, probe: Template, crowd: Crowd | None) -> float:
    """Return the score that a stranger reaches at the given rate: with anyone in the crowd, if given."""
    # Every face counts as an independent try, which overstates several photos of one person.
    tries, shift = (1, 0.0) if crowd is None else (crowd.faces, _crowd_shift(model, probe, crowd))
    return _score(shift + (1 + _WIDENING * shift) * model.calibration.level(per_try(false_match_rate, tries)))


def _crowd_shift(model: Model, probe: Template, crowd: Crowd) -> float:
    """Return the mean evidence to expect if the probe is a stranger: by conditions or by scan, the higher."""
    # The probe stands for one more face under its own conditions, which matters only in a tiny gallery.
    shifts = stranger_shift(conditions_of(probe), conditions_of(probe, *crowd.sample))
    shift = max(float(shifts.mean()) - model.calibration.shift, 0) * (1 + _TINY / max(crowd.identities, 1))
    if len(crowd.sample) < 3:
        return shift
    signatures = np.array([face.signature for face in crowd.sample])
    others = np.sort(similarities(probe.signature, signatures))[:-1]  # the best may be no stranger
    return max(shift, model.calibration.evidence(float(others.mean())))


def _score(evidence: float) -> float:
    """Unlike the logistic function, this does not round to 1 for any real evidence."""
    return 0.5 + math.atan((evidence - 3) / 4) / math.pi
