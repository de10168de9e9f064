"""Keeping what is slow to prepare, such as a network's weights, beside the compiled kernels."""

import contextlib
import hashlib
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.jit import cache_folder

Arrays: TypeAlias = dict[str, NDArray[Any]]


def prepared(sources: Iterable[bytes], prepare: Callable[[], Arrays]) -> Arrays:
    """Return what `prepare` returns. `sources` are all that it depends on but the package's code."""
    if not (folder := cache_folder()):
        return prepare()
    key = b"".join(hashlib.sha256(source).digest() for source in sources)
    path = folder / f"prepared-{hashlib.sha256(key).hexdigest()[:16]}.npz"
    unusable = OSError, ValueError, EOFError, zipfile.BadZipFile
    with contextlib.suppress(*unusable), path.open("rb") as file:
        return dict(np.load(file))
    arrays = prepare()
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as partial:
        np.savez(whole := Path(partial, path.name), **arrays)  # type: ignore[arg-type]
        whole.replace(path)
    return arrays
