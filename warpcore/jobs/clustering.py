"""Sorting signatures into people.

Neighbours that strangers would rarely be are linked. Average linkage then cuts up each connected set, so
that one chance link, or one face that resembles two people, does not join them.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster import hierarchy

from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.search.neighbours import Neighbours
from warpcore.stopping import checkpoint

Members = NDArray[np.intp]

# These two gave the best pairwise F1 on 1,050 of LFW's training people.
_LINK_RATE = 0.01  # the chance that a face is linked to any stranger
_SLACK = 0.5  # by how much the mean similarity of two clusters may miss the level of a link
_LARGEST = 3000  # faces in one linkage, which takes 16 bytes for each pair
_STEP, _SURE = 0.5, 2.0  # a larger set is linked more strictly, until its links are so far above the level


def cluster(recogniser: Recogniser, signatures: Signatures, neighbours: Neighbours) -> list[Members]:
    """Return the places of each person's signatures, for those with two or more; the largest first."""
    level, people = scores.level(_LINK_RATE, len(signatures)), list[Members]()
    faces, columns = np.nonzero(neighbours.similarities >= level)
    pairs, kept = np.unique(faces * len(signatures) + neighbours.places[faces, columns], return_index=True)
    strengths, shape = neighbours.similarities[faces, columns][kept], (len(signatures),) * 2
    links = sparse.csr_array((strengths, np.divmod(pairs, len(signatures))), shape=shape)
    waiting = [(np.arange(len(signatures)), level)]
    while waiting:
        among, least = waiting.pop()
        for part in _parts(sparse.csgraph.connected_components(links[among][:, among] >= least, False)[1]):
            if len(members := among[part]) <= _LARGEST:
                people += [members[own] for own in _cut(recogniser, signatures[members], level - _SLACK)]
            elif least < level + _SURE:
                waiting.append((members, least + _STEP))
            else:
                people.append(members)
    return sorted(people, key=lambda members: (-len(members), members[0]))


def _cut(recogniser: Recogniser, signatures: Signatures, least: float) -> Iterator[Members]:
    checkpoint()
    later = [recogniser.similarities(signatures[n], signatures[n + 1 :]) for n in range(len(signatures) - 1)]
    # A copy of a photo is no better evidence than a sure match, and must not outweigh the others.
    ceiling = 2 * max(least, 1)
    tree = hierarchy.linkage(ceiling - np.concatenate(later).clip(max=ceiling), "average")
    return _parts(hierarchy.fcluster(tree, ceiling - least, "distance"))


def _parts(labels: NDArray[np.integer]) -> Iterator[Members]:
    """Yield the places of each label that occurs twice or more."""
    order = np.argsort(labels, kind="stable")
    return (part for part in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(part) > 1)
