"""Rates with their standard errors, thresholds and curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Flags: TypeAlias = NDArray[np.bool_]
Scores: TypeAlias = NDArray[np.float64]
"""Higher is more alike. NaN marks a pair that lacks a face, which is wrong at any threshold."""


@dataclass(frozen=True)
class Rate:
    """A share, from 0 to 1."""

    value: float
    standard_error: float
    count: int  # of the trials

    @classmethod
    def of(cls, hits: Sequence[bool] | Flags) -> "Rate":
        """Return the share of independent trials that hit."""
        share = float(np.mean(hits))
        return cls(share, math.sqrt(share * (1 - share) / len(hits)), len(hits))

    @classmethod
    def over_folds(cls, hits: Flags, folds: NDArray[np.int64]) -> "Rate":
        """Return the folds' mean and its standard error, as LFW prescribes for more than one fold."""
        shares = [hits[folds == fold].mean() for fold in np.unique(folds)]
        return cls.of(hits) if len(shares) == 1 else cls.mean(shares, len(hits))

    @classmethod
    def mean(cls, shares: Sequence[float], count: int) -> "Rate":
        """Return the mean of several folds' shares."""
        return cls(float(np.mean(shares)), float(np.std(shares, ddof=1)) / math.sqrt(len(shares)), count)

    def __str__(self) -> str:
        return f"{100 * self.value:.2f} ± {100 * self.standard_error:.2f}"


def correct(scores: Scores, same: Flags, threshold: float | Scores) -> Flags:
    """Return which pairs a threshold decides rightly."""
    return np.where(same, scores >= threshold, scores < threshold)


def roc(scores: Scores, same: Flags) -> tuple[Scores, Scores, Scores]:
    """Return falling thresholds between the scores, and the false and the true match rate at each."""
    levels = np.unique(scores[~np.isnan(scores)])[::-1] if not np.isnan(scores).all() else np.zeros(1)
    thresholds = np.r_[np.nextafter(levels[0], np.inf), (levels[:-1] + levels[1:]) / 2, levels[-1]]
    filled = np.where(np.isnan(scores), np.where(same, -np.inf, np.inf), scores)
    false, true = (
        1 - np.searchsorted(np.sort(filled[kind]), thresholds) / max(1, kind.sum()) for kind in (~same, same)
    )
    return thresholds, np.asarray(false), np.asarray(true)


def best_threshold(scores: Scores, same: Flags) -> float:
    """Return the threshold with the highest accuracy; of several, the middle one."""
    thresholds, false, true = roc(scores, same)
    gain = np.rint(true * same.sum() - false * (~same).sum())
    best = thresholds[gain == gain.max()]
    return float(best[len(best) // 2])


def cross_validated(scores: Scores, same: Flags, folds: NDArray[np.int64]) -> Scores:
    """Return for each pair the best threshold of the other folds. A single fold is dealt into ten."""
    if len(np.unique(folds)) == 1:
        folds = np.arange(len(folds)) % 10
    thresholds = np.empty(len(scores))
    for fold in np.unique(folds):
        thresholds[folds == fold] = best_threshold(scores[folds != fold], same[folds != fold])
    return thresholds
