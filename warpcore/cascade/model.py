"""Everything that is learned, and its file."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade import codebook, embedding, mean_face, visibility
from warpcore.cascade.embedding import Embedding
from warpcore.cascade.evidence import Calibration
from warpcore.cascade.observation import Observer
from warpcore.errors import InputError

SHIPPED_MODEL = Path(__file__).with_name("model.npz")

_FORMAT = 1  # rises when the same arrays would give other templates
_PARTS: dict[str, tuple[Any, tuple[tuple[int, ...], ...]]] = {
    "mean_face": (mean_face.MeanFace, mean_face.SHAPES),
    "codebook": (codebook.Codebook, codebook.SHAPES),
    "visibility": (visibility.Visibility, visibility.SHAPES),
    "embedding": (Embedding, embedding.SHAPES),
    "calibration": (Calibration, ((),) * len(Calibration._fields)),
}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained cascade. It holds statistics over many faces, and no image or template of any one."""

    observer: Observer
    embedding: Embedding
    calibration: Calibration

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a file that `save` wrote."""
        try:
            with Path(path).open("rb") as stream, np.load(stream, allow_pickle=False) as file:
                if file["format"] != _FORMAT:
                    raise ValueError("format")
                *observer, learned, calibration = (_read_part(file, name) for name in _PARTS)
            if calibration.deviation <= 0:
                raise ValueError("deviation")
        except OSError as error:
            raise InputError("invalid_model", f"Cannot read the model {path}: {error.strerror}.") from None
        except Exception:  # numpy, zipfile and zlib raise many types for a damaged file.
            message = f"The model {path} is damaged, or is not from this version of `warpcore train`."
            raise InputError("invalid_model", message) from None
        return cls(Observer(*observer), learned, calibration)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as an npz file."""
        arrays: dict[str, Any] = {name: _narrowed(array) for name, array in self._arrays().items()}
        with Path(path).open("wb") as file:
            np.savez(file, **arrays)

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of the content, in hex."""
        digest = hashlib.sha256()
        for array in self._arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def _arrays(self) -> dict[str, NDArray[Any]]:
        parts = zip(_PARTS, (*self.observer, self.embedding, self.calibration), strict=True)
        return {"format": np.array(_FORMAT, np.int64)} | {
            f"{name}.{field}": np.asarray(value)
            for name, part in parts
            for field, value in zip(_PARTS[name][0]._fields, part, strict=True)
        }


def _read_part(file: Any, name: str) -> Any:
    kind, shapes = _PARTS[name]
    values = []
    for field, shape in zip(kind._fields, shapes, strict=True):
        array = file[f"{name}.{field}"]
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(field)
        dtype = np.uint8 if field == "grid" else np.float32
        values.append(np.ascontiguousarray(array, dtype) if shape else float(array))
    return kind(*values)


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Halve the size of floats if that loses nothing."""
    narrow = array.astype(np.float16) if array.dtype == np.float32 else array
    return narrow if np.array_equal(narrow, array) else array
