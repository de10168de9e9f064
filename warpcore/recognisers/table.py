"""The one table of recognisers, and finding their models: shipped, or trained into the model folder."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from warpcore import downloads
from warpcore.alignment import files
from warpcore.errors import InputError, UnavailableError, invalid_option
from warpcore.recognisers.codebook import model as codebook
from warpcore.recognisers.network.declaration import SUFFIX
from warpcore.recognisers.network.model import SHIPPED_SFACE, NetworkModel
from warpcore.recognisers.protocol import Recogniser

TRAINED = "model-*.npz"
BUILT_IN = "codebook"


class Row(NamedTuple):
    """A recogniser that comes with the package."""

    shipped: Callable[[Path], Recogniser]  # its model, given the model folder
    needs: downloads.Published | None = None


@functools.lru_cache(8)
def _sface(model_dir: Path) -> Recogniser:
    return NetworkModel.load(SHIPPED_SFACE, model_dir)


RECOGNISERS = {
    "sface": Row(_sface, downloads.SFACE),
    BUILT_IN: Row(lambda _: codebook.shipped()),
}
"""The best comes first. A network in the model folder needs no row."""


def built_in() -> Recogniser:
    """Return the recogniser that needs no model folder."""
    return codebook.shipped()


def installed(name: str, model_dir: Path) -> bool:
    """Say whether a row's files are there, fetching them if that has not been tried lately."""
    needs = RECOGNISERS[name].needs
    return needs is None or downloads.provide(needs, model_dir)


def not_installed(name: str) -> InputError:
    """Return the error for choosing a recogniser whose files are missing."""
    return invalid_option(f"The recogniser {name} is not installed here. Run `warpcore models fetch`.")


def best_installed(model_dir: Path) -> str:
    """Return the default recogniser's name."""
    return next(name for name in RECOGNISERS if installed(name, model_dir))


def current(model_dir: Path, name: str | None = None) -> Recogniser:
    """Return a recogniser, by default the best, with its last trained model or else the shipped one."""
    name = name or best_installed(model_dir)
    if (row := RECOGNISERS.get(name)) and not installed(name, model_dir):
        raise not_installed(name)
    if model := next(_trained(model_dir, name), None) or (row and row.shipped(model_dir)):
        return model
    declaration_path(model_dir, name)
    raise invalid_option(
        f"The network {name} is not calibrated yet. Run `warpcore train --recogniser {name}`."
    )


def pinned(model_dir: Path, name: str, digest: str | None) -> Recogniser:
    """Return the model that a gallery was built with; without a digest, the shipped one of this version."""
    if (row := RECOGNISERS.get(name)) and digest in (None, row.shipped(model_dir).digest):
        return row.shipped(model_dir)
    if model := next((model for model in _trained(model_dir, name) if model.digest == digest), None):
        return model
    raise UnavailableError(
        "missing_model",
        f"The gallery's model {(digest or name)[:12]} is not in this process's model folder. "
        "Copy it there, or run `warpcore gallery rebuild`.",
    )


def is_shipped(recogniser: Recogniser) -> bool:
    """Say whether a model is the one in the package, which an upgrade may replace."""
    row = RECOGNISERS.get(recogniser.name)
    return row is not None and row.shipped(Path()).digest == recogniser.digest


def declaration_path(model_dir: Path, name: str) -> Path:
    """Return the file that declares a user's network, or raise an error that lists the recognisers."""
    declared = {path.name.removesuffix(SUFFIX): path for path in sorted(model_dir.glob(f"*{SUFFIX}"))}
    known = [name for name in declared if re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII)]
    if name not in known:
        raise invalid_option(
            f"There is no recogniser {name[:64]!r}. Choose from {', '.join([*RECOGNISERS, *known])}."
        )
    return declared[name]


def weakness(recogniser: str, detector: str, then: str = "") -> str | None:
    """Return what working without the downloaded models costs, and the remedy."""
    if recogniser == BUILT_IN:
        cost = "The codebook recogniser names under 40% of returning people among 700, where sface names 96%."
    elif detector != "yunet":
        cost = "The Viola-Jones detector misses many turned, covered and small faces that YuNet finds."
    else:
        return None
    return f"{cost} If the better models are missing, run `warpcore models fetch`. {then}".strip()


def _trained(model_dir: Path, name: str) -> Iterator[Recogniser]:
    """Yield a recogniser's trained models, the last by file name first."""
    for path in sorted(model_dir.glob(TRAINED), reverse=True):
        if _owner(path, modified := path.stat().st_mtime_ns) == name:
            yield _load(path, modified)


@functools.lru_cache(256)
def _owner(path: Path, _modified: int) -> str:
    with files.reading(path) as file:
        return str(file.get("recogniser", BUILT_IN))


@functools.lru_cache(8)
def _load(path: Path, modified: int) -> Recogniser:
    if _owner(path, modified) == BUILT_IN:
        return codebook.CodebookModel.load(path)
    return NetworkModel.load(path, path.parent)
