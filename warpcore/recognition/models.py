"""Finding the cascade's model: the shipped one, or one trained into the model folder."""

import functools
from pathlib import Path

from warpcore.cascade import SHIPPED_MODEL, Model
from warpcore.errors import UnavailableError

TRAINED = "model-*.npz"


@functools.lru_cache(8)
def _load(path: Path, _modified: int = 0) -> Model:
    return Model.load(path)


def shipped() -> Model:
    """Return the model in the package."""
    return _load(SHIPPED_MODEL)


def current(model_dir: Path) -> Model:
    """Return the model for new galleries and verify: the last trained one, else the shipped one."""
    trained = max(model_dir.glob(TRAINED), default=None)
    return _load(trained, trained.stat().st_mtime_ns) if trained else shipped()


def pinned(model_dir: Path, digest: str) -> Model:
    """Return the model that a gallery was built with."""
    if shipped().digest == digest:
        return shipped()
    for path in sorted(model_dir.glob(TRAINED), reverse=True):
        if (model := _load(path, path.stat().st_mtime_ns)).digest == digest:
            return model
    raise UnavailableError(
        "missing_model",
        f"The gallery's model {digest[:12]} is not in this process's model folder. "
        "Copy it there, or run `warpcore gallery rebuild`.",
    )
