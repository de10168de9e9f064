"""What an experiment found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpcore.evaluation import metrics
from warpcore.evaluation.lfw import PhotoPair
from warpcore.evaluation.metrics import Rate, Scores
from warpcore.evaluation.samples import Sample

_CURVE_POINTS = 400


@dataclass(frozen=True)
class PairScore:
    """One tested pair."""

    probe: str
    reference: str
    same: bool
    fold: int  # from 0
    score: float | None  # None if a photo has no usable face

    @classmethod
    def listed(cls, pairs: Sequence[PhotoPair], scores: Scores) -> list["PairScore"]:
        """Put each score beside its pair."""
        return [
            cls(str(p.probe.path), str(p.reference.path), p.same, p.fold, None if np.isnan(score) else score)
            for p, score in zip(pairs, scores.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Verification:
    """How well pairs were told apart."""

    accuracy: Rate
    without_face: int  # pairs
    pairs: list[PairScore]
    # The rest needs all scores on one scale, which a model for each fold does not give.
    threshold: float | None = None  # a score; the mean, where each fold has its own
    auc: float | None = None
    equal_error_rate: float | None = None
    false_match_rates: Sequence[float] = ()
    true_match_rates: Sequence[float] = ()

    @classmethod
    def of(
        cls, pairs: Sequence[PhotoPair], scores: Scores, threshold: float | Scores | None
    ) -> "Verification":
        """Judge scores at a threshold; without one, each fold takes the other folds' best."""
        same, folds = np.array([pair.same for pair in pairs]), np.array([pair.fold for pair in pairs])
        if threshold is None:
            threshold = metrics.cross_validated(scores, same, folds)
        _, false, true = metrics.roc(scores, same)
        # Points crowd towards the start, where a DET plot stretches the axis.
        kept = np.unique(np.rint(np.linspace(0, 1, _CURVE_POINTS) ** 2 * (len(false) - 1)).astype(int))
        return cls(
            Rate.over_folds(metrics.correct(scores, same, threshold), folds),
            int(np.isnan(scores).sum()),
            PairScore.listed(pairs, scores),
            float(np.mean(threshold)),
            float(np.trapezoid(np.r_[true, true[-1]], np.r_[false, 1])),
            float(np.maximum(false, 1 - true).min()),
            false[kept].round(6).tolist(),
            true[kept].round(6).tolist(),
        )


@dataclass(frozen=True)
class Identification:
    """Where the probes' identities ranked."""

    error: Rate
    identities: int
    without_face: int  # probes
    cmc: list[Rate]  # found within rank 1, 2...
    groups: dict[str, dict[str, Rate]]  # errors by pan, condition and so on
    errors: list[str]  # the probes that were not ranked first

    @classmethod
    def of(
        cls, probes: Sequence[Sample], ranks: Sequence[int | None], identities: int, depth: int
    ) -> "Identification":
        """Count ranks, in which 0 stands for a probe without a face and None for one beyond the depth."""
        wrong: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for probe, rank in zip(probes, ranks, strict=True):
            for axis, value in probe.groups:
                wrong[axis][value].append(rank != 1)
        return cls(
            Rate.of([rank != 1 for rank in ranks]),
            identities,
            ranks.count(0),
            [Rate.of([0 < (rank or 0) <= k for rank in ranks]) for k in range(1, min(depth, identities) + 1)],
            {
                axis: {v: Rate.of(values[v]) for v in sorted(values, key=_order)}
                for axis, values in wrong.items()
            },
            [str(probe.path) for probe, rank in zip(probes, ranks, strict=True) if rank != 1],
        )


@dataclass(frozen=True)
class Decisions:
    """How verify and identify decided among some photos. A rate is None where nothing could be tried."""

    photos: int
    people: int
    without_face: int  # photos
    true_accepts: Rate | None  # of pairs of one person, in verify
    false_matches: Rate | None  # of pairs of strangers
    named: Rate | None  # of returning people, in identify among half the people
    strangers_named: Rate | None


@dataclass(frozen=True)
class ErrorRates:
    """Both errors, at the thresholds that the stated false-match rates give."""

    verify_rate: float
    identify_rate: float
    overall: Decisions
    groups: dict[str, dict[str, Decisions]]  # by each column of the labels, and each value in it


@dataclass(frozen=True)
class Report:
    """One experiment's settings and result."""

    label: str  # the algorithm, or what sets this experiment apart in a sweep
    settings: dict[str, Any]
    result: Verification | Identification | ErrorRates


def _order(value: str) -> tuple[int, str]:
    return (int(value), "") if value.lstrip("-").isdecimal() else (0, value)
