"""How densely other people lie around a face.

Faces that were rare in a network's training photos get vectors that lie close together. That shows without
any label: such a face has high cosines with some clusters of a varied cohort. Only their centres are kept.
"""

from typing import NamedTuple

import numpy as np

from warpcore.kernels.floats import Floats

_SHARPNESS = 5  # per deviation: the nearest few clusters decide. Lower values left groups less even.


class Cohort(NamedTuple):
    """A summary of many faces' vectors."""

    centres: Floats  # [cluster, value], over the deviation of strangers' cosines
    shares: Floats  # of the faces in each cluster
    length: Floats  # one number: the median length of the raw embeddings

    @classmethod
    def unknown(cls, size: int) -> "Cohort":
        """Return a cohort in which no face is dense, and no embedding weak."""
        return cls(np.zeros((1, size), np.float32), np.ones(1, np.float32), np.zeros((), np.float32))

    def density(self, vector: Floats) -> float:
        """Return a face's cosine with its nearest clusters, in deviations."""
        likeness = _SHARPNESS * (self.centres @ vector)
        highest = likeness.max()
        return float(highest + np.log(self.shares @ np.exp(likeness - highest))) / _SHARPNESS

    def weakness(self, length: float) -> float:
        """Return how much shorter than usual an embedding is. It is short where little can be seen."""
        return max(1 - length / float(self.length), 0) if self.length else 0

    def moved(self, matrix: Floats) -> "Cohort":
        """Return the cohort of vectors that are multiplied by a matrix and scaled to length 1 again."""
        gain = np.linalg.norm(matrix) / len(matrix) ** 0.5
        return self._replace(centres=np.asarray(self.centres @ matrix / gain, np.float32))

    def joined(self, other: "Cohort") -> "Cohort":
        """Return a cohort in which both count alike."""
        shares = np.concatenate([self.shares, other.shares]) / 2
        return self._replace(centres=np.concatenate([self.centres, other.centres]), shares=shares)
