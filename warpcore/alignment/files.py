"""Model files: plain arrays in an npz."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from warpcore.errors import InputError

T = TypeVar("T")
Arrays: TypeAlias = Mapping[str, NDArray[Any]]


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Arrays]:
    """Give a file's arrays. Any failure inside the block becomes an error that names the file."""
    try:
        with Path(path).open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            yield file
    except OSError as error:
        raise InputError("invalid_model", f"Cannot read the model {path}: {error.strerror}.") from None
    except Exception:  # numpy, zipfile and zlib raise many types for a damaged file.
        message = f"The model {path} is damaged, or is not from this version of `warpcore train`."
        raise InputError("invalid_model", message) from None


def widened(file: Arrays) -> Arrays:
    """Undo the narrowing of `save`, and refuse numbers that are not finite."""
    arrays = {name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in file.items()}
    if not all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f"):
        raise ValueError("not finite")
    return arrays


def save(arrays: Arrays, path: str | os.PathLike[str]) -> None:
    """Write arrays, with floats at half their size where that loses nothing."""
    narrowed: dict[str, Any] = {}
    for name, array in arrays.items():
        narrow = array.astype(np.float16) if array.dtype == np.float32 else array
        narrowed[name] = narrow if np.array_equal(narrow, array) else array
    with Path(path).open("wb") as file:
        np.savez(file, **narrowed)


def digest(arrays: Arrays) -> str:
    """Return the SHA-256 of the values, in hex."""
    hashed = hashlib.sha256()
    for array in arrays.values():
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def flattened(**parts: Any) -> dict[str, NDArray[Any]]:
    """Return the fields of some named tuples as arrays, each under the name `part.field`."""
    return {
        f"{name}.{field}": np.asarray(a) for name, own in parts.items() for field, a in own._asdict().items()
    }


def part(arrays: Arrays, name: str, kind: type[T], shapes: Sequence[tuple[int, ...]] | None = None) -> T:
    """Undo `flattened` for one named tuple, and check its shapes."""
    values = [np.asarray(arrays[f"{name}.{field}"], order="C") for field in cast(Any, kind)._fields]
    if shapes and [value.shape for value in values] != list(shapes):
        raise ValueError(name)
    return kind(*values)
