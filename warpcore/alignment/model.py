"""What alignment has learned, and its file."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import conditions, files, mean_face, patterns, visibility
from warpcore.alignment.conditions import Ordinary
from warpcore.alignment.extraction import Extract, Extractor, extract, rough_extract
from warpcore.imaging.face import Face

SHIPPED_ALIGNMENT = Path(__file__).with_name("alignment.npz")


class AlignmentModel(NamedTuple):
    """Statistics over many faces. They hold no image of any one."""

    extractor: Extractor
    ordinary: Ordinary  # of whole extracts
    rough_ordinary: Ordinary

    @property
    def mean_face(self) -> mean_face.MeanFace:
        """The face that is warped onto each photo."""
        return self.extractor.mean_face

    def inspect(self, face: Face, *, rough: bool) -> tuple[Extract, NDArray[np.int8]]:
        """Align a face, and measure its photo's conditions. A `rough` extract takes half the time."""
        found = (rough_extract if rough else extract)(self.extractor, face)
        return found, conditions.measure(face, found, self.rough_ordinary if rough else self.ordinary)

    def save(self, path: Path) -> None:
        """Write the model as an npz file."""
        ordinaries = files.flattened(ordinary=self.ordinary, rough_ordinary=self.rough_ordinary)
        files.save(files.flattened(**self.extractor._asdict()) | ordinaries, path)


@functools.cache
def shipped() -> AlignmentModel:
    """Return the model in the package."""
    with files.reading(SHIPPED_ALIGNMENT) as file:
        arrays = files.widened(file)
        whole, rough = (files.part(arrays, name, Ordinary) for name in ("ordinary", "rough_ordinary"))
        return AlignmentModel(read_extractor(arrays), whole, rough)


def read_extractor(arrays: files.Arrays) -> Extractor:
    """Return the extractor in a model's file."""
    parts: dict[str, Any] = {
        "mean_face": (mean_face.MeanFace, mean_face.SHAPES),
        "codebook": (patterns.Codebook, patterns.SHAPES),
        "visibility": (visibility.Visibility, visibility.SHAPES),
    }
    return Extractor(*(files.part(arrays, name, *parts[name]) for name in Extractor._fields))
