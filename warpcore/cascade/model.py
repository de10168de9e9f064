"""Everything that is learned, and its file."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade import codebook
from warpcore.cascade.codebook import Codebook
from warpcore.cascade.embedding import Embedding
from warpcore.cascade.mean_face import MeanFace
from warpcore.errors import InputError
from warpcore.features.sift import Floats

SHIPPED_MODEL = Path(__file__).with_name("model.npz")
DETAIL_SHAPE = (codebook.ROWS, codebook.COLUMNS, codebook.DEPTH)


class Calibration(NamedTuple):
    """What held-out people showed."""

    fusion: Floats  # weights of the similarity, the energy and 1
    strangers: Floats  # mean and deviation of the evidence


@dataclass(frozen=True, eq=False)
class Model:
    """A trained cascade."""

    mean_face: MeanFace
    codebook: Codebook
    embedding: Embedding
    calibration: Calibration

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a model that `save` wrote."""
        try:
            with np.load(path, allow_pickle=False) as file:
                return cls(
                    **{
                        name: part(*(_widened(file[f"{name}.{field}"]) for field in part._fields))
                        for name, part in get_type_hints(cls).items()
                    }
                )
        except Exception:
            raise InputError("invalid_model", f"{path} is not a model from `warpcore train`.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as an npz file."""
        arrays: dict[str, Any] = {name: _narrowed(array) for name, array in self._arrays().items()}
        with Path(path).open("wb") as file:
            np.savez(file, **arrays)

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the content."""
        digest = hashlib.sha256()
        for array in self._arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @property
    def signature_size(self) -> int:
        return int(self.embedding.projection.shape[1])

    @property
    def detail_size(self) -> int:
        return int(np.prod(DETAIL_SHAPE))

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {
            f"{name}.{field}": array
            for name in self.__dataclass_fields__
            for field, array in getattr(self, name)._asdict().items()
        }


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    narrow = array.astype(np.float16) if array.dtype == np.float32 else array
    return narrow if np.array_equal(narrow, array) else array


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(array, np.float32 if array.dtype == np.float16 else array.dtype)
