"""Learning the fusion and the strangers' distribution from people whom the embedding has not seen."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.conditions import stranger_shift
from warpcore.cascade.evidence import Calibration, Template, conditions_of, measure
from warpcore.cascade.signature import similarities

_TYPICAL_PAIRS, _RIVALS = 2000, 5
_TAIL = 0.008  # the share of strangers that is warped; the more alike half of them is fitted
_LEAST_DEVIATION = 0.01


def calibrate(templates: Sequence[Template], people: NDArray[np.intp]) -> Calibration:
    """Return the calibration for some faces of at least two people."""
    signatures = np.array([face.signature for face in templates])
    scanned = np.array([similarities(signature, signatures) for signature in signatures])
    strangers = np.argwhere(people[:, None] < people)
    typical = np.random.default_rng(0).permutation(strangers)[:_TYPICAL_PAIRS]
    similarity, saving = _measured(templates, typical)
    weight = _best_weight(templates, people, scanned, max(similarity.std(), _LEAST_DEVIATION))
    # Few people give a rough deviation and show no tail, so both get a margin.
    margin = 0.5 / len(np.unique(people)) ** 0.5
    deviation = (similarity + weight * saving).std() * (1 + margin)
    every = conditions_of(*templates)
    fitted = Calibration(
        similarity=float(scanned[tuple(strangers.T)].mean()),
        saving=float(saving.mean()),
        weight=weight,
        deviation=max(float(deviation), _LEAST_DEVIATION),
        skew=margin / 2,
        shift=float(stranger_shift(every[typical[:, 0]], every[typical[:, 1]]).mean()),
    )
    closest = strangers[np.argsort(-scanned[tuple(strangers.T)])[: round(_TAIL * len(strangers))]]
    tail = [fitted.evidence(*pair) for pair in _measured(templates, closest).T]
    skew = _skew(sorted(tail, reverse=True)[: len(tail) // 2], len(strangers))
    return fitted._replace(skew=max(skew, fitted.skew))


def _measured(templates: Sequence[Template], pairs: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return the pairs' similarities, and their savings."""
    measures = (measure(templates[probe], templates[reference]) for probe, reference in pairs)
    return np.array([(m.similarity, m.saving) for m in measures]).reshape(-1, 2).T


def _best_weight(
    templates: Sequence[Template], people: NDArray[np.intp], scanned: NDArray[np.float32], spread: float
) -> float:
    """Return the weight of the warp that most often puts a probe's own face above its closest rivals."""
    lists = []
    for probe, person in enumerate(people):
        own, others = np.flatnonzero(people == person), np.flatnonzero(people != person)
        if len(own) > 1:
            rivals = np.resize(others[np.argsort(-scanned[probe, others])], _RIVALS)
            mate = own[np.searchsorted(own, probe) - 1]
            lists.append([(probe, reference) for reference in (mate, *rivals)])
    similarity, saving = _measured(templates, np.array(lists).reshape(-1, 2)).reshape(2, len(lists), -1)
    weights = np.linspace(-1, 1, 41)
    fused = similarity + weights[:, None, None] * saving
    leads = fused[..., 0] - fused[..., 1:].max(axis=-1)
    # A smooth count of the wins. The penalty keeps a few probes from settling on a large weight.
    return float(weights[np.argmax(np.tanh(2 * leads / spread).sum(axis=1) - 10 * weights**2)])


def _skew(highest: Sequence[float], pairs: int) -> float:
    """Fit `Calibration.level` at ranks that double, so that each order of magnitude counts alike."""
    ranks = [2**power for power in range(3, len(highest).bit_length())]
    normal = np.array([-NormalDist().inv_cdf(rank / pairs) for rank in ranks])
    excess = np.array([highest[rank - 1] for rank in ranks]) - normal
    return float(excess @ normal**2 / (normal**4).sum()) if ranks else 0
