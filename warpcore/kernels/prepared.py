"""Keeping what is slow to prepare, such as a network's weights, beside the compiled kernels."""

import contextlib
import hashlib
import pickle
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels import checksums
from warpcore.kernels.jit import cache_folder

Arrays: TypeAlias = dict[str, NDArray[Any]]


def prepared(sources: Iterable[bytes], prepare: Callable[[], Arrays]) -> Arrays:
    """Return what `prepare` returns. `sources` are all that it depends on but the package's code."""
    if not (folder := cache_folder()):
        return prepare()
    key = b"".join(hashlib.sha256(source).digest() for source in (*sources, np.__version__.encode()))
    path = folder / f"prepared-{hashlib.sha256(key).hexdigest()[:16]}"
    with contextlib.suppress(OSError, ValueError):
        # The copies are aligned and writable, as the kernels expect.
        return {name: array.copy("K") for name, array in checksums.unpickled(path.read_bytes()).items()}
    arrays = prepare()
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as partial:
        (whole := Path(partial, path.name)).write_bytes(checksums.added(pickle.dumps(arrays)))
        whole.replace(path)
    return arrays
