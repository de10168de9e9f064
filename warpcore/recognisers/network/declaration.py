"""What an embedding network takes and gives, and running one."""

import contextlib
import functools
import hashlib
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from warpcore.downloads import locate
from warpcore.errors import UnavailableError, WarpcoreError, explain_invalid
from warpcore.imaging.geometry import Pixels
from warpcore.inference import Network, load_network
from warpcore.kernels.floats import Floats
from warpcore.recognisers.network.sface import load_sface
from warpcore_client.codes import Code

SUFFIX = ".network.json"
"""Added to a recogniser's name for the file in the model folder that declares its network."""

_BATCH = 4  # with more, the feature maps leave the cache
_Positive = Annotated[float, Field(gt=0)]
_loading = threading.Lock()


class Declaration(BaseModel):
    """An ONNX file that takes a batch of faces, as (pixel - mean) / deviation with pixels from 0 to 255."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    file: str = Field(pattern=r"^[^/\\]+$")  # in the model folder
    size: int = Field(ge=16, le=512)  # of the square input, in pixels
    channels: Literal["rgb", "bgr"]
    layout: Literal["nchw", "nhwc"] = "nchw"
    mean: float | tuple[float, float, float]
    deviation: _Positive | tuple[_Positive, _Positive, _Positive]
    embedding: int = Field(ge=8, le=4096)  # values in the output

    @classmethod
    def read(cls, path: Path) -> "Declaration":
        """Read a JSON file."""
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except (OSError, UnicodeDecodeError):
            raise _unusable(path, "cannot be read as UTF-8 text.") from None
        except ValidationError as error:
            raise _unusable(
                path, f"is not a declaration of a network. {explain_invalid(error.errors())}"
            ) from None


class Embedder:
    """A declared network. Its file is read at first use, which a worker that only scans never reaches."""

    def __init__(
        self, declaration: Declaration, model_dir: Path, sha256: str | None, changes: Path | None = None
    ) -> None:
        self.declaration, self.path = declaration, locate(declaration.file, model_dir)
        self._expected, self._changes = sha256, changes

    @functools.cached_property
    def sha256(self) -> str:
        """The hash that the network and its weights must have; if none was given, the one that they have."""
        return self._expected or _hash(*self._files())

    def __call__(self, views: Sequence[Pixels]) -> Floats:
        """Return the embeddings [face, value] of RGB views."""
        with _loading:
            network = self._network
        parts = [self._run(network, views[at : at + _BATCH]) for at in range(0, len(views), _BATCH)]
        return np.concatenate(parts)

    def _files(self) -> tuple[bytes, dict[str, bytes]]:
        """Return the network's file, and those in which it keeps weights."""
        content = _read(self.path)
        if self._changes:
            return content, {}
        from warpcore.inference.graphs import weight_files

        with self._damage_named():
            names = weight_files(content)
        if any(PurePath(name).anchor or ".." in PurePath(name).parts for name in names):
            raise _unusable(self.path, "keeps weights outside the model folder.")
        return content, {name: _read(self.path.parent / name) for name in names}

    @contextlib.contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except WarpcoreError:
            raise
        except Exception:  # each library has its own types for a file that it cannot load
            raise _unusable(self.path, "is damaged, or is not an ONNX network with one input.") from None

    @functools.cached_property
    def _network(self) -> Network:
        (content, weights), size = self._files(), self.declaration.size
        if _hash(content, weights) != self.sha256:
            remedy = (
                "Run `warpcore models fetch`."
                if self._changes
                else "Restore it, or run `warpcore train` again."
            )
            also = "".join(f"or {name} " for name in weights)
            raise _unusable(self.path, f"{also}is damaged, or is not the one that was calibrated. {remedy}")
        if self._changes:
            return load_sface(content, self._changes)
        from warpcore.inference.graphs import with_weights

        with self._damage_named():
            content = with_weights(content, weights)
        pair = list(np.random.default_rng(0).integers(0, 256, (2, size, size, 3), np.uint8))
        with contextlib.suppress(Exception):  # a graph may work only with the batch that it was exported for
            network = load_network(content, self.path.name)
            for count in (1, 2):
                self._run(network, pair[:count])
            return network
        with self._damage_named():
            return load_network(content, self.path.name, fixed_batch=True)

    def _run(self, network: Network, views: Sequence[Pixels]) -> Floats:
        declared = self.declaration
        batch = np.array(views, np.float32)[..., :: -1 if declared.channels == "bgr" else 1]
        if (declared.mean, declared.deviation) != (0, 1):
            batch -= np.array(declared.mean, np.float32)
            batch /= np.array(declared.deviation, np.float32)
        batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if declared.layout == "nchw" else batch)
        try:
            output = network(batch)[0]
        except Exception:  # as above
            raise _unusable(self.path, f"does not take faces of the declared shape {batch.shape}.") from None
        if output.size != len(views) * declared.embedding or len(output) != len(views):
            raise _unusable(self.path, f"gives shape {output.shape}, not {declared.embedding} values a face.")
        if not np.isfinite(output).all():
            raise _unusable(self.path, "gives values that are not finite.")
        return np.asarray(output, np.float32).reshape(len(views), -1)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _unusable(path, f"cannot be read: {error.strerror}.", "missing_model") from None


def _hash(content: bytes, weights: dict[str, bytes]) -> str:
    digest = hashlib.sha256(content)
    for part in weights.values():
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()


def _unusable(path: Path, reason: str, code: Code = "invalid_model") -> UnavailableError:
    return UnavailableError(code, f"The model file {path} {reason}")
