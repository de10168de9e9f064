"""The contract between a search and whatever runs its shards."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from warpcore.algorithms.options import Options
from warpcore.errors import ConflictError, UnavailableError
from warpcore.gallery.rows import GalleryRow
from warpcore.kernels.distances import Grid
from warpcore.recognition.ranking import Hit

_AS_JSON = ConfigDict(
    frozen=True, ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants"
)


class Work(BaseModel):
    """One stage of one attempt, for one probe face. It holds no names."""

    model_config = _AS_JSON

    stage: Literal["signature", "coarse", "warp"]
    database: str
    gallery: GalleryRow
    probe: bytes  # a signature in that stage, else a square grid of descriptors
    keep: int  # identities in the warp stage, else faces
    algorithm: str
    options: Options = Options()
    margin: float = 0  # the share by which a face in the warp stage may miss the bound and still be kept

    @property
    def grid(self) -> Grid:
        """The probe's descriptors. A copy, because Numba would compile again for a read-only array."""
        side = math.isqrt(len(self.probe) // 32)
        return np.frombuffer(self.probe, np.uint8).reshape(side, side, 32).copy()


class Span(NamedTuple):
    """A shard of all the faces with serials from `first` to `last`."""

    first: int
    last: int


Shard = Span | list[int]
"""In the warp stage a shard lists its serials, the most promising first."""


class Harvest(BaseModel):
    """What came of one shard."""

    model_config = _AS_JSON

    hits: list[Hit]
    faces: int
    pruned: int = 0
    bound: float = math.inf  # the lowest shared bound that it relied on
    worker: str


@dataclass
class Control:
    """A caller's hold on a running search."""

    deadline: float = math.inf  # on the monotonic clock
    started: float = field(default_factory=time.monotonic)
    cancelled: bool = False
    done: int = 0  # faces compared
    total: int = 0
    workers: set[str] = field(default_factory=set)

    def check(self) -> None:
        """Raise if the search should stop."""
        if self.cancelled:
            raise ConflictError("cancelled", "The search was cancelled.")
        if time.monotonic() > self.deadline:
            raise UnavailableError(
                "deadline_exceeded", "The search passed its deadline. Try search=fast or cascade."
            )


class Runner(Protocol):
    """Threads, or Celery workers."""

    def workers(self) -> int:
        """Return how many shards can run at once."""

    def queue_depth(self) -> int:
        """Return how many tasks wait for a worker."""

    def run(self, work: Work, shards: Sequence[Shard], control: Control) -> Iterator[Harvest]:
        """Yield each shard's harvest exactly once, or raise. Shards start in the order given."""
