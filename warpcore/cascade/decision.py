"""Scores and thresholds."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from warpcore.algorithms.options import Options
from warpcore.algorithms.problem import Pair
from warpcore.algorithms.trees import ctsdp
from warpcore.cascade.model import DETAIL_SHAPE, Model
from warpcore.cascade.templates import Template, similarities

SHORTLIST = 32
CROWD_SAMPLE = 64
_WARP = Options(penalty=0.3, context=1)


class Crowd(NamedTuple):
    """The gallery that a probe is searched in."""

    identities: int
    faces: int
    sample: Sequence[Template]  # one face each of up to CROWD_SAMPLE identities


class Match(NamedTuple):
    """How alike two faces are."""

    score: float  # 0 to 1, higher is more alike
    energy: float  # of the pairwise warp, per node


def measure(probe: Template, reference: Template) -> tuple[float, float, float]:
    """Return the terms of the evidence."""
    pair = Pair(*(np.array(t.detail).reshape(DETAIL_SHAPE) for t in (probe, reference)))
    similarity = float(similarities(probe.signature, reference.signature[None])[0])
    return similarity, ctsdp(pair, _WARP).energy / pair.unit, 1.0


def compare(
    model: Model, probe: Template, references: Sequence[Template], crowd: Crowd | None
) -> list[Match]:
    """Warp each reference onto the probe, and fuse the energy with the signatures' similarity."""
    terms = [measure(probe, reference) for reference in references]
    return [Match(_score(float(model.calibration.fusion @ row)), row[1]) for row in terms]


def threshold(model: Model, false_match_rate: float, probe: Template, crowd: Crowd | None) -> float:
    """Return the score that a stranger reaches at the given rate."""
    rate = max(false_match_rate / max(crowd.faces if crowd else 1, 1), 1e-300)
    mean, deviation = map(float, model.calibration.strangers)
    evidence = mean + deviation * (1.2 - 1.15 * NormalDist().inv_cdf(rate))
    return min(_score(evidence), compare(model, probe, [probe], crowd)[0].score - 1e-9)


def _score(evidence: float) -> float:
    return 0.5 + math.atan(evidence / 8) / math.pi
