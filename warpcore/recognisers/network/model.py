"""A `Recogniser` that describes the aligned face with a network, and its file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warpcore import downloads
from warpcore.alignment import files
from warpcore.alignment.blas import single_threaded
from warpcore.alignment.linear import unit
from warpcore.alignment.view import views
from warpcore.errors import InputError
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers import signature, sketch
from warpcore.recognisers.codebook.extraction import rough_extract
from warpcore.recognisers.codebook.model import shipped
from warpcore.recognisers.look import look, read_usual, relative
from warpcore.recognisers.network.declaration import Declaration, Embedder
from warpcore.recognisers.protocol import Signatures, Sketches
from warpcore.recognisers.signature import Calibration

SFACE = Declaration(file=downloads.SFACE.name, size=112, channels="rgb", mean=0, deviation=1, embedding=128)
SHIPPED_SFACE = Path(__file__).with_name("sface.npz")
SFACE_CHANGES = Path(__file__).with_name("sface-changes.npz")

_FORMAT = 1  # rises when the same arrays would mean something else


@dataclass(eq=False, repr=False)
class NetworkModel:
    """A network with what was learned about its embeddings."""

    name: str
    embedder: Embedder
    centre: Floats  # of the unit embeddings
    projection: Floats  # damps the directions in which one person's photos differ
    calibration: Calibration
    usual_look: Floats | None = None

    def __post_init__(self) -> None:
        self.digest = files.digest(self._arrays())
        self.signature_size = self.projection.shape[1] + signature.EXTRA_BYTES

    @classmethod
    def load(cls, path: str | os.PathLike[str], model_dir: Path) -> "NetworkModel":
        """Read a file that `save` wrote, for the network in a model folder."""
        with files.reading(path) as file:
            arrays = files.widened(file)
            name, declaration = (
                str(arrays["recogniser"]),
                Declaration.model_validate_json(str(arrays["network"])),
            )
            centre, projection = arrays["centre"], arrays["projection"]
            calibration, size = Calibration(*arrays["calibration"].tolist()), declaration.embedding
            shapes = int(arrays["format"]), centre.shape, projection.shape
            if shapes != (_FORMAT, (size,), (size, size)) or calibration.deviation <= 0:
                raise ValueError("format")
            changes = SFACE_CHANGES if name == "sface" else None
            embedder = Embedder(declaration, model_dir, str(arrays["sha256"]), changes)
            return cls(name, embedder, centre, projection, calibration, read_usual(arrays))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as an npz file, which names the network and does not hold it."""
        files.save(self._arrays(), path)

    def signatures(self, faces: Sequence[Face]) -> Signatures:
        return self.pack(*embed(self.embedder, faces))

    def similarities(self, probe: Signatures, references: Signatures) -> Floats:
        return signature.similarities(self.calibration, probe, references)

    def closeness(self, probe: Signatures, references: Signatures) -> Floats:
        return signature.similarities(self.calibration.for_ranking(), probe, references)

    def shortlist(
        self, probe: Signatures, references: Signatures, sketches: Sketches, least: float
    ) -> NDArray[np.intp]:
        return sketch.shortlist(self.calibration.for_ranking(), probe, references, sketches, least)

    def refusal(self, face: Face) -> InputError | None:
        return None

    @single_threaded()
    def pack(self, embeddings: Floats, looks: NDArray[np.int8]) -> Signatures:
        """Return the signatures of faces that were embedded."""
        vectors = (unit((embedding - self.centre) @ self.projection) for embedding in embeddings)
        steps = self.calibration.steps
        return np.array(
            [
                signature.pack(v, 0, relative(own, self.usual_look), steps)
                for v, own in zip(vectors, looks, strict=True)
            ]
        )

    def _arrays(self) -> files.Arrays:
        return {
            "format": np.array(_FORMAT, np.int64),
            "recogniser": np.array(self.name),
            "network": np.array(self.embedder.declaration.model_dump_json()),
            "sha256": np.array(self.embedder.sha256),
            "centre": self.centre,
            "projection": self.projection,
            "calibration": np.array(self.calibration, float),
        } | ({} if self.usual_look is None else {"look": self.usual_look})


@single_threaded()
def embed(embedder: Embedder, faces: Sequence[Face]) -> tuple[Floats, NDArray[np.int8]]:
    """Align each face by the warp of the mean face. Return the unit embeddings, and the looks."""
    extracts = [rough_extract(shipped().extractor, face) for face in faces]
    looks = np.array(list(map(look, faces, extracts)))
    size = embedder.declaration.size
    shown = [views(face, found.aligned.pose, size) for face, found in zip(faces, extracts, strict=True)]
    firsts = np.cumsum([0, *map(len, shown[:-1])])
    return unit(np.add.reduceat(unit(embedder([view for own in shown for view in own])), firsts)), looks
