"""A `Recogniser` that describes the aligned face with a network, and its file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from warpcore import downloads
from warpcore.alignment import files
from warpcore.alignment import model as alignment
from warpcore.alignment.blas import single_threaded
from warpcore.alignment.linear import unit
from warpcore.alignment.view import views
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers import first_format
from warpcore.recognisers.calibrated import Calibrated, Description, Strangers
from warpcore.recognisers.network.declaration import Declaration, Embedder

SFACE = Declaration(file=downloads.SFACE.name, size=112, channels="rgb", mean=0, deviation=1, embedding=128)
SHIPPED_SFACE = Path(__file__).with_name("sface.npz")
SFACE_CHANGES = Path(__file__).with_name("sface-changes.npz")


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkModel(Calibrated):
    """A network with what was learned about its embeddings. Its file only names the network."""

    embedder: Embedder
    centre: Floats  # of the unit embeddings
    projection: Floats  # damps the directions in which one person's photos differ

    @classmethod
    def load(cls, path: str | os.PathLike[str], model_dir: Path) -> "NetworkModel":
        """Read a file that `save` wrote, for the network in a model folder."""
        with files.reading(path) as file:
            arrays = files.widened(file)
            name, declared = (
                str(arrays["recogniser"]),
                Declaration.model_validate_json(str(arrays["network"])),
            )
            centre, projection, size = arrays["centre"], arrays["projection"], declared.embedding
            if (centre.shape, projection.shape) != ((size,), (size, size)):
                raise ValueError("shape")
            if arrays["format"] == first_format.FORMAT:
                sface = cls.load(SHIPPED_SFACE, model_dir)
                origin = sface.projection if name == sface.name else None
                strangers = first_format.of_network(arrays, sface.strangers, origin)
            else:
                strangers = Strangers.read(arrays, size)
            changes = SFACE_CHANGES if name == "sface" else None
            embedder = Embedder(declared, model_dir, str(arrays["sha256"]), changes)
            model = cls(
                name=name, embedder=embedder, centre=centre, projection=projection, strangers=strangers
            )
            model.digest = files.digest(arrays)
            return model

    @single_threaded()
    def describe(self, faces: Sequence[Face]) -> list[Description]:
        return [self.projected(face) for face in embed(self.embedder, faces)]

    def projected(self, embedded: Description) -> Description:
        """Turn what `embed` gave into a face's description."""
        return embedded._replace(vector=unit((embedded.vector - self.centre) @ self.projection))

    def arrays(self) -> files.Arrays:
        return self.strangers.arrays() | {
            "recogniser": np.array(self.name),
            "network": np.array(self.embedder.declaration.model_dump_json()),
            "sha256": np.array(self.embedder.sha256),
            "centre": self.centre,
            "projection": self.projection,
        }


@single_threaded()
def embed(embedder: Embedder, faces: Sequence[Face]) -> list[Description]:
    """Align each face by the warp of the mean face, and describe it by its unit embedding."""
    inspected, size = (
        [alignment.shipped().inspect(face, rough=True) for face in faces],
        embedder.declaration.size,
    )
    shown = [views(face, found.aligned.pose, size) for face, (found, _) in zip(faces, inspected, strict=True)]
    embeddings = np.split(
        embedder([view for own in shown for view in own]), np.cumsum([*map(len, shown[:-1])], dtype=int)
    )
    return [
        Description(unit(unit(own).sum(axis=0)), conditions, float(np.linalg.norm(own, axis=1).mean()))
        for own, (_, conditions) in zip(embeddings, inspected, strict=True)
    ]
