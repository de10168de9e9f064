"""The `codebook` recogniser, and its file."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import files, mean_face
from warpcore.alignment.blas import single_threaded
from warpcore.errors import InputError
from warpcore.imaging import quality
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers import signature, sketch
from warpcore.recognisers.codebook import embedding, patterns, visibility
from warpcore.recognisers.codebook.embedding import LENGTH, Embedding, embed
from warpcore.recognisers.codebook.extraction import Extract, Extractor, extract
from warpcore.recognisers.look import look, read_usual, relative
from warpcore.recognisers.protocol import Signatures, Sketches
from warpcore.recognisers.signature import Calibration

SHIPPED_MODEL = Path(__file__).with_name("model.npz")

UNFITTED = Calibration(
    steps=400, similarity=0, deviation=1, skew=0, sensitivity=3.9, cast=0.75, shift=0, floor=1
)
"""What all codebook models share, and neutral values for the fields that training measures."""

_FORMAT = 1  # rises when the same arrays would mean something else
_MEASURED = ("similarity", "deviation", "skew", "shift")
_PARTS: dict[str, tuple[Any, tuple[tuple[int, ...], ...]]] = {
    "mean_face": (mean_face.MeanFace, mean_face.SHAPES),
    "codebook": (patterns.Codebook, patterns.SHAPES),
    "visibility": (visibility.Visibility, visibility.SHAPES),
    "embedding": (Embedding, embedding.SHAPES),
}


@dataclass(eq=False, repr=False)
class CodebookModel:
    """A `Recogniser`. It holds statistics over many faces, and no image or signature of any one."""

    extractor: Extractor
    embedding: Embedding
    calibration: Calibration
    usual_look: Floats | None = None
    digest: str = ""  # that of its file
    name: str = "codebook"
    signature_size: int = LENGTH + signature.EXTRA_BYTES

    def __post_init__(self) -> None:
        self.digest = self.digest or files.digest(self._arrays())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "CodebookModel":
        """Read a file that `save` wrote."""
        with files.reading(path) as file:
            arrays = files.widened(file)
            measured = {name: float(arrays[f"calibration.{name}"]) for name in _MEASURED}
            if arrays["format"] != _FORMAT or measured["deviation"] <= 0:
                raise ValueError("format")
            *extractor, learned = (_read_part(arrays, name) for name in _PARTS)
            calibration = UNFITTED._replace(
                **measured, cast=float(arrays.get("calibration.cast", UNFITTED.cast))
            )
            return cls(Extractor(*extractor), learned, calibration, read_usual(arrays), files.digest(arrays))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as an npz file."""
        files.save(self._arrays(), path)

    @single_threaded()
    def signatures(self, faces: Sequence[Face]) -> Signatures:
        return np.array(
            [pack(self.embedding, *inspect(face, self.extractor), self.usual_look) for face in faces]
        )

    def similarities(self, probe: Signatures, references: Signatures) -> Floats:
        return signature.similarities(self.calibration, probe, references)

    def closeness(self, probe: Signatures, references: Signatures) -> Floats:
        return signature.similarities(self.calibration.for_ranking(), probe, references)

    def shortlist(
        self, probe: Signatures, references: Signatures, sketches: Sketches, least: float
    ) -> NDArray[np.intp]:
        return sketch.shortlist(self.calibration.for_ranking(), probe, references, sketches, least)

    def refusal(self, face: Face) -> InputError | None:
        return quality.blur_problem(face.crop)

    def _arrays(self) -> files.Arrays:
        arrays: dict[str, NDArray[Any]] = {"format": np.array(_FORMAT, np.int64)}
        for name, part in zip(_PARTS, (*self.extractor, self.embedding), strict=True):
            arrays |= {
                f"{name}.{field}": value for field, value in zip(_PARTS[name][0]._fields, part, strict=True)
            }
        arrays |= {} if self.usual_look is None else {"look": self.usual_look}
        return arrays | {
            f"calibration.{n}": np.array(getattr(self.calibration, n), float) for n in (*_MEASURED, "cast")
        }


@functools.cache
def shipped() -> CodebookModel:
    """Return the model in the package. Its extractor also aligns faces for the networks."""
    return CodebookModel.load(SHIPPED_MODEL)


def inspect(face: Face, extractor: Extractor | None = None) -> tuple[Extract, NDArray[np.int8]]:
    """Return what an extractor, by default the shipped one, finds in a face; and the face's look."""
    standard = shipped().extractor
    found = extract(standard, face)
    same = extractor is None or np.array_equal(extractor.codebook.patterns, standard.codebook.patterns)
    return found if same else extract(extractor or standard, face), look(face, found)


def pack(
    learned: Embedding, found: Extract, face_look: NDArray[np.int8], usual: Floats | None = None
) -> Signatures:
    """Return the signature of a face that was inspected."""
    vector, commonness = embed(learned, found.values)
    # Between two strangers who show a share s of their faces, cosines spread 1 / sqrt(s) times as far.
    return signature.pack(
        vector * np.float32(found.shown**0.25), commonness, relative(face_look, usual), UNFITTED.steps
    )


def _read_part(arrays: files.Arrays, name: str) -> Any:
    kind, shapes = _PARTS[name]
    values = [arrays[f"{name}.{field}"] for field in kind._fields]
    if tuple(value.shape for value in values) != shapes:
        raise ValueError(name)
    types = (np.uint8 if field == "grid" else np.float32 for field in kind._fields)
    return kind(*map(np.ascontiguousarray, values, types))
