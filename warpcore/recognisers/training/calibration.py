"""Fitting a calibration to strangers whom a model has not seen.

In every population, the most alike strangers should lie no higher than the highest values of as many normal
variables. Lying lower only costs true matches, and so counts far less.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import ndtri

from warpcore.kernels.floats import Floats
from warpcore.recognisers.calibration import Calibration, Terms, normalised
from warpcore.recognisers.training.populations import Population

# How much an error counts: too high; too low among clean photos; too low among poor ones, which are rarer.
# At these, FairFace's training groups hold the rate, and LFW's training people are still named.
_TOO_HIGH, _TOO_LOW, _TOO_LOW_IF_POOR = 4, 1, 0.5
_PRIOR = 0.3  # how firmly the numbers keep their starting values, in the units of one band of a tail
_FIRST_RANK, _LEAST_RATE = 4, 2e-4  # pairs above these are too often one person under two names
_SURE_RANK = 64  # from here on, a band's error is no longer mostly chance
_LEAST_DEVIATION = 0.01
# One person's photos have the likest conditions of all, so a higher weight would mostly refuse those.
_MOST_WEIGHTS = Terms(*[np.inf] * len(Terms._fields))._replace(likeness=1.5)
_MOST_SKEW, _MOST_WIDENING = 0.05, 0.2  # more would suit the rates that can be counted, and ruin lower ones
_FAR_TAIL = 0.01  # the most alike share of strangers, which shows the skew
_LEAST_SKEW = (
    0.011  # of SFace's plain cosines between strangers in press photos, which few people cannot show
)


def fit(
    start: Calibration, clean: Sequence[Population], poor: Sequence[Population], least: Calibration
) -> Calibration:
    """Return the calibration near `start` that suits all populations, with no number below the `least`."""
    first, lower = start.numbers(), least._replace(mean=-np.inf, deviation=_LEAST_DEVIATION).numbers()
    upper = Calibration(0, np.inf, np.inf, _MOST_SKEW, _MOST_WIDENING, _MOST_WEIGHTS).numbers()
    free = slice(1, -len(Terms._fields))  # all but the steps and the usual terms
    scale = Calibration(
        1, start.deviation, start.deviation, _MOST_SKEW, _MOST_WIDENING, Terms(*[1] * len(Terms._fields))
    ).numbers()
    costs = [(some, _TOO_LOW) for some in clean] + [(some, _TOO_LOW_IF_POOR) for some in poor]

    def changed(steps: NDArray[np.float64]) -> Calibration:
        numbers = first.copy()
        numbers[free] += (steps - 1) * scale[free]  # from 1, since the solver's differences are relative
        return Calibration.of(numbers)

    def errors(steps: NDArray[np.float64]) -> NDArray[np.float64]:
        calibration = changed(steps)
        excesses = ((_excess(calibration, some) / start.deviation, low) for some, low in costs)
        return np.concatenate(
            [_PRIOR * (steps - 1), *(e * np.where(e > 0, _TOO_HIGH, low) for e, low in excesses)]
        )

    bounds = [1 + (limit - first)[free] / scale[free] for limit in (lower, upper)]
    fitted = least_squares(errors, np.clip(1, *bounds), bounds=bounds, diff_step=0.002, ftol=1e-3)
    return changed(fitted.x)


def measured(known: Calibration, strangers: Population, people: int) -> Calibration:
    """Keep the weights, and measure the rest on one population. Its usual terms then count no more."""
    plain = known._replace(
        mean=float(strangers.cosines.mean()),
        deviation=max(float(strangers.cosines.std()), _LEAST_DEVIATION),
        skew=0,
        usual=Terms(*np.median(strangers.terms, axis=0).tolist()),
    )
    plain, count = with_margin(plain, people), len(strangers.cosines)
    ranks = _bands(count)
    ranks = ranks[ranks < _FAR_TAIL * count]
    normal, highest = -ndtri(ranks / count), -np.sort(-_similarities(plain, strangers)[0])[ranks - 1]
    skew = float((highest - normal) @ normal**2 / max((normal**4).sum(), 1))
    return plain._replace(skew=max(skew, known.skew, _LEAST_SKEW))


def with_margin(calibration: Calibration, people: int) -> Calibration:
    """Allow for the rough deviation that few people give."""
    return calibration._replace(deviation=calibration.deviation * (1 + 0.5 / people**0.5))


def _similarities(calibration: Calibration, strangers: Population) -> tuple[Floats, Floats]:
    """Return the similarity of each pair, and the deviations that its terms took off."""
    terms, numbers = strangers.terms, calibration.numbers().astype(np.float32)
    weights, usual = numbers[-2 * terms.shape[1] :].reshape(2, -1)
    rises = (np.maximum(terms - usual, 0) if usual.any() else terms) @ weights
    return normalised(strangers.cosines, rises, numbers), rises


def _bands(pairs: int) -> NDArray[np.intp]:
    """Return ranks that double, so that each order of magnitude of the rate counts alike."""
    first = max(_FIRST_RANK, round(_LEAST_RATE * pairs))
    return first * 2 ** np.arange((pairs // 8 // first).bit_length())


def _excess(calibration: Calibration, strangers: Population) -> NDArray[np.float64]:
    """Return by how much each band of ranks lies too high, weighted by how well that is known.

    The unit is the cosine. Counted in deviations, every error would shrink with a needlessly wide one.
    """
    if len(ranks := _bands(len(strangers.cosines))) < 2:
        return np.zeros(0)
    (seen, rises), starts, last = _similarities(calibration, strangers), ranks[:-1], ranks[-1]
    means = -np.add.reduceat(np.sort(np.partition(-seen, last)[:last]), starts, dtype=float) / starts
    edges = ndtri(ranks / len(seen))  # and next, the mean of a normal variable between each two of them
    expected = np.diff(np.exp(-edges * edges / 2)) / math.sqrt(2 * math.pi) * len(seen) / starts
    slopes = (
        calibration.deviation
        * (1 + calibration.widening * rises.mean())
        * (1 + 2 * calibration.skew * expected)
    )
    return np.asarray((means - expected) * slopes * np.sqrt(np.minimum(starts / _SURE_RANK, 1)))
