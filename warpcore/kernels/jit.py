"""How kernels are compiled and where the machine code is cached."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from filelock import FileLock
from numba.core.caching import IndexDataCacheFile
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from warpcore.kernels import checksums

F = TypeVar("F", bound=Callable[..., Any])

_njit: Any = numba.njit
_config: Any = numba.config


@functools.cache
def cache_folder() -> Path | None:
    """Return the writable folder for this version of the kernels, if there is one.

    Numba misses a change to a callee or a constant in another file, so the folder is named after all sources.
    """
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for source in sorted(package.rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("warpcore")
    folder = Path(root, f"kernels-{digest.hexdigest()[:16]}")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def completion_mark() -> Path | None:
    """Return the file which says that the cache folder holds every kernel for this installation."""
    if not (folder := cache_folder()):
        return None
    sources = sorted((path, path.stat().st_mtime_ns) for path in Path(__file__).parents[1].rglob("*.py"))
    key = sys.version, numba.__version__, cpu_target.target_context.codegen().magic_tuple(), sources
    return folder / f"complete-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """A kernel's files in the cache. A damaged one counts as missing, so the kernel is compiled again.

    Numba trusts its files, and damaged machine code crashes the process or computes something else.
    """

    def _dump(self, content: object) -> bytes:
        return checksums.added(super()._dump(content))

    def _load_index(self) -> Any:
        with contextlib.suppress(OSError, ValueError), Path(self._index_path).open("rb") as file:
            header = pickle.dumps(self._version, protocol=-1)
            if file.read(len(header)) == header:
                stamp, names = checksums.unpickled(file.read())
                return names if stamp == self._source_stamp else {}
        return {}

    def save(self, key: object, compiled: object) -> None:
        super().save(key, (key, compiled))

    def load(self, key: object) -> Any:
        """Once an index is lost its numbers are given out anew, so each file says which variant it holds."""
        with contextlib.suppress(KeyError, OSError, ValueError):
            holds, compiled = checksums.unpickled(Path(self._data_path(self._load_index()[key])).read_bytes())
            return compiled if holds == key else None
        return None


def _save_in_turn(save: Callable[..., None], folder: Path, *compiled: Any) -> None:
    """Two processes that saved variants of a kernel at once could number them alike, and mix them up."""
    with contextlib.suppress(OSError), FileLock(folder / "saving.lock", timeout=10):
        save(*compiled)


def _load_plainly(cache: Any, signature: Any, context: Any) -> Any:
    """Numba would first import all of its compiler, which takes longer than a whole verification."""
    rtsys.initialize(context)
    return cache._load_overload(signature, context)


def _compile(function: F, **options: object) -> F:
    dispatcher = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if folder := cache_folder():
        previous, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        dispatcher.enable_caching()
        _config.CACHE_DIR, cache = previous, dispatcher._cache
        name, stamp = f"{cache._impl.filename_base}.checked", cache._cache_file._source_stamp
        cache._cache_file = _CheckedFiles(cache.cache_path, name, stamp)
        cache.save_overload = functools.partial(_save_in_turn, cache.save_overload, folder)
        cache.load_overload = functools.partial(_load_plainly, cache)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and allocates nothing."""
    return _compile(function, _nrt=False)


def allocating_kernel(function: F) -> F:
    """Compile a function that Python calls and that creates arrays."""
    return _compile(function)


def _internal(function: F, **options: object) -> F:
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, _njit(_nrt=False, error_model="numpy", **wrappers, **options)(function))


def routine(function: F) -> F:
    """Compile a function that only kernels call."""
    return _internal(function)


def inline(function: F) -> F:
    """Compile a small function into each kernel that calls it."""
    return _internal(function, forceinline=True)
