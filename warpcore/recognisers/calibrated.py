"""What `codebook` and the networks share: from a face's vector to its signature and its similarities."""

import abc
import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import conditions, files
from warpcore.alignment.blas import single_threaded
from warpcore.errors import InputError
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers import signature, sketch
from warpcore.recognisers.calibration import Calibration, similarities
from warpcore.recognisers.cohort import Cohort
from warpcore.recognisers.protocol import Signatures, Sketches

FORMAT = 2
"""Of a model's file. It rises when the same arrays would mean something else."""


class Description(NamedTuple):
    """What a recogniser finds in a face."""

    vector: Floats
    conditions: NDArray[np.int8]
    length: float = 1  # of a network's raw embedding
    commonness: float = 0


class Strangers(NamedTuple):
    """All that a model knows of how alike strangers are."""

    calibration: Calibration
    cohort: Cohort
    usual_conditions: Floats | None = None  # of a user's cameras; only an adapted model has them

    @classmethod
    def read(cls, arrays: files.Arrays, size: int) -> "Strangers":
        """Undo `arrays`, for vectors of a size."""
        calibration, clusters = Calibration.of(arrays["calibration"]), len(arrays["cohort.shares"])
        if arrays["format"] != FORMAT or calibration.deviation <= 0 or min(calibration.numbers()[3:]) < 0:
            raise ValueError("format")
        cohort = files.part(arrays, "cohort", Cohort, [(clusters, size), (clusters,), ()])
        return cls(calibration, cohort, conditions.read_usual(arrays, "conditions"))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return a model file's entries."""
        usual = {} if self.usual_conditions is None else {"conditions": self.usual_conditions}
        own = {"format": np.array(FORMAT, np.int64), "calibration": self.calibration.numbers()}
        return own | files.flattened(cohort=self.cohort) | usual

    @single_threaded()
    def signatures(self, described: Sequence[Description]) -> Signatures:
        """Return the signatures of faces that were described."""
        return np.array(
            [
                signature.pack(
                    face.vector,
                    face.commonness,
                    self.cohort.density(face.vector),
                    self.cohort.weakness(face.length),
                    conditions.relative(face.conditions, self.usual_conditions),
                    self.calibration.steps,
                )
                for face in described
            ]
        )


@dataclass(eq=False, repr=False, kw_only=True)
class Calibrated(abc.ABC):
    """A `Recogniser` that compares vectors. Its file holds no image or signature of any one person."""

    name: str
    strangers: Strangers

    @abc.abstractmethod
    def describe(self, faces: Sequence[Face]) -> list[Description]:
        """Describe some faces."""

    @abc.abstractmethod
    def arrays(self) -> files.Arrays:
        """Return the entries of the model's file."""

    @functools.cached_property
    def digest(self) -> str:
        """The hash of those entries. A model that was read from a file is given that file's."""
        return files.digest(self.arrays())

    @property
    def signature_size(self) -> int:
        return int(self.strangers.cohort.centres.shape[1]) + signature.EXTRA_BYTES

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as an npz file."""
        files.save(self.arrays(), path)

    def signatures(self, faces: Sequence[Face]) -> Signatures:
        return self.strangers.signatures(self.describe(faces))

    def similarities(self, probe: Signatures, references: Signatures) -> Floats:
        return similarities(self.strangers.calibration, probe, references)

    def closeness(self, probe: Signatures, references: Signatures) -> Floats:
        return similarities(self._ranking, probe, references)

    def shortlist(
        self, probe: Signatures, references: Signatures, sketches: Sketches, least: float
    ) -> NDArray[np.intp]:
        return sketch.shortlist(self._ranking, probe, references, sketches, least)

    def combined(self, views: Signatures) -> Signatures:
        # The mean is shorter than its parts. At their length, strangers' cosines spread as for one view.
        length, steps = self.signature_size - signature.EXTRA_BYTES, self.strangers.calibration.steps
        mean, norms = views[:, : length + 1].mean(axis=0), np.linalg.norm(views[:, :length], axis=1)
        mean = np.asarray(mean * (norms.mean() / max(np.linalg.norm(mean[:length]), 1) / steps), np.float32)
        density, best = self.strangers.cohort.density(mean[:length]), views[0, length:]
        weakness = best[signature.WEAKNESS] / signature.WEAKNESS_STEPS
        return signature.pack(
            mean[:length], mean[length], density, weakness, best[signature.CONDITIONS :], steps
        )

    def refusal(self, face: Face) -> InputError | None:
        return None

    @functools.cached_property
    def _ranking(self) -> Calibration:
        return self.strangers.calibration.for_ranking()
