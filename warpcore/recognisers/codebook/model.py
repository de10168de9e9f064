"""The `codebook` recogniser, and its file."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import files
from warpcore.alignment import model as alignment
from warpcore.alignment.blas import single_threaded
from warpcore.alignment.extraction import Extract, Extractor, extract
from warpcore.errors import InputError
from warpcore.imaging import quality
from warpcore.imaging.face import Face
from warpcore.recognisers import first_format
from warpcore.recognisers.calibrated import Calibrated, Description, Strangers
from warpcore.recognisers.codebook.embedding import LENGTH, SHAPES, Embedding, embed

SHIPPED_MODEL = Path(__file__).with_name("model.npz")


@dataclass(eq=False, repr=False, kw_only=True)
class CodebookModel(Calibrated):
    """Describes a face by learned patterns."""

    extractor: Extractor
    embedding: Embedding
    name: str = "codebook"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "CodebookModel":
        """Read a file that `save` wrote."""
        with files.reading(path) as file:
            arrays = files.widened(file)
            extractor, learned = (
                alignment.read_extractor(arrays),
                files.part(arrays, "embedding", Embedding, SHAPES),
            )
            if arrays["format"] == first_format.FORMAT:
                origin = shipped().embedding.projection if _is_shipped(extractor) else None
                strangers = first_format.of_codebook(arrays, shipped().strangers, origin)
            else:
                strangers = Strangers.read(arrays, LENGTH)
            model = cls(extractor=extractor, embedding=learned, strangers=strangers)
            model.digest = files.digest(arrays)
            return model

    @single_threaded()
    def describe(self, faces: Sequence[Face]) -> list[Description]:
        return [description(self.embedding, *inspect(face, self.extractor)) for face in faces]

    def refusal(self, face: Face) -> InputError | None:
        return quality.blur_problem(face.crop)

    def arrays(self) -> files.Arrays:
        return self.strangers.arrays() | files.flattened(**self.extractor._asdict(), embedding=self.embedding)


@functools.cache
def shipped() -> CodebookModel:
    """Return the model in the package."""
    return CodebookModel.load(SHIPPED_MODEL)


def inspect(face: Face, extractor: Extractor) -> tuple[Extract, NDArray[np.int8]]:
    """Return what an extractor finds in a face, and the photo's conditions."""
    found, conditions = alignment.shipped().inspect(face, rough=False)
    return found if _is_shipped(extractor) else extract(extractor, face), conditions


def description(learned: Embedding, found: Extract, conditions: NDArray[np.int8]) -> Description:
    """Describe a face that was inspected."""
    vector, commonness = embed(learned, found.values)
    # Between two strangers who show a share s of their faces, cosines spread 1 / sqrt(s) times as far.
    return Description(vector * np.float32(found.shown**0.25), conditions, commonness=commonness)


def _is_shipped(extractor: Extractor) -> bool:
    return np.array_equal(extractor.codebook.patterns, alignment.shipped().extractor.codebook.patterns)
