"""Keeping the best faces and identities."""

import heapq
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.int64]
"""One for each face: its serial, or that of its identity. Identity 0 marks an erased face."""


class Hit(NamedTuple):
    """A face and how far it is from the probe. Hits sort best first; ties go to the earlier face."""

    distance: float
    serial: int
    identity: int


class Reference(NamedTuple):
    """A face that a probe is warped to."""

    serial: int
    identity: int
    descriptors: NDArray[Any]


def nearest_faces(
    distances: NDArray[np.floating], serials: Numbers, identities: Numbers, k: int
) -> list[Hit]:
    """Return the k nearest faces that have not been erased."""
    return _hits(distances, serials, identities, _nearest_places(distances, serials, identities, k))


def nearest_identities(
    distances: NDArray[np.floating], serials: Numbers, identities: Numbers, k: int
) -> list[Hit]:
    """Return the best face of each of the k nearest identities."""
    faces = 4 * k
    while True:
        places = _nearest_places(distances, serials, identities, faces)
        firsts = np.sort(np.unique(identities[places], return_index=True)[1])
        if len(firsts) >= k or faces >= len(distances):
            return _hits(distances, serials, identities, places[firsts[:k]])
        faces *= 16


def _nearest_places(
    distances: NDArray[np.floating], serials: Numbers, identities: Numbers, k: int
) -> NDArray[np.intp]:
    present = identities != 0
    if len(distances) > k:
        present &= distances <= np.partition(np.where(present, distances, np.inf), k - 1)[k - 1]
    places = np.flatnonzero(present)
    return places[np.lexsort((serials[places], distances[places]))[:k]]


def _hits(
    distances: NDArray[np.floating], serials: Numbers, identities: Numbers, places: NDArray[np.intp]
) -> list[Hit]:
    return list(map(Hit, *(values[places].tolist() for values in (distances, serials, identities))))


def best_identities(hits: Iterable[Hit], k: int) -> list[Hit]:
    """Return the best hit of each of the k best identities."""
    best: dict[int, Hit] = {}
    for hit in hits:
        best[hit.identity] = min(hit, best.get(hit.identity, hit))
    return heapq.nsmallest(k, best.values())


def contenders(hits: Sequence[Hit], k: int, margin: float) -> list[Hit]:
    """Return the hits that miss neither the k-th best identity nor their own by more than a share."""
    best = best_identities(hits, len(hits))
    own, kth = {hit.identity: hit.distance for hit in best}, kth_distance(best, k)
    return sorted(hit for hit in hits if hit.distance <= min(kth, own[hit.identity]) * (1 + margin))


def kth_distance(best: Sequence[Hit], k: int) -> float:
    """Return the bound that some `best_identities` set."""
    return best[k - 1].distance if len(best) >= k else math.inf
