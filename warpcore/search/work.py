"""The contract between a search and whatever runs its shards."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from warpcore.errors import ConflictError, UnavailableError
from warpcore.kernels.distances import Grid
from warpcore.search.ranking import Hit
from warpcore.store.gallery_row import GalleryRow
from warpcore.warping.options import Options

R = TypeVar("R")

Lane: TypeAlias = Literal["brief", "long", "costly"]
"""How long a shard may take: a tenth of a second, a second or two, or hours. Lanes run side by side."""


class Message(BaseModel):
    """A value that can travel as JSON."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        ser_json_inf_nan="constants",
    )


class Work(Message):
    """What all the shards of one task share. It holds no names."""

    task: ClassVar[str]  # its row in `tasks.TASKS`

    database: str
    gallery: GalleryRow


class SignatureWork(Work):
    """Find the identities nearest to a signature."""

    task = "signature"

    probe: bytes
    keep: int  # identities


class GridWork(Work):
    """A task that compares a probe's descriptors with those of the gallery's faces."""

    probe: bytes  # a square grid of descriptors
    keep: int
    algorithm: str
    options: Options = Options()

    @property
    def grid(self) -> Grid:
        """The probe's descriptors. A copy, because Numba would compile again for a read-only array."""
        side = math.isqrt(len(self.probe) // 32)
        return np.frombuffer(self.probe, np.uint8).reshape(side, side, 32).copy()


class CoarseWork(GridWork):
    """Find the `keep` faces with the lowest estimated energies."""

    task = "coarse"


class WarpWork(GridWork):
    """Find the `keep` identities with the lowest energies."""

    task = "warp"

    margin: float = 0  # the share by which a face may miss the bound and still be kept


class Span(NamedTuple):
    """A shard of all the faces with serials from `first` to `last`."""

    first: int
    last: int


class ShardResult(Message):
    """What a scan found in one shard."""

    hits: list[Hit]
    faces: int
    pruned: int = 0
    bound: float = math.inf  # the lowest shared bound that it relied on


class Finished(NamedTuple, Generic[R]):
    """One shard's result, and who worked it out."""

    shard: int  # its place in the list
    result: R
    worker: str


@dataclass
class Control:
    """A caller's hold on running work."""

    deadline: float = math.inf  # on the monotonic clock
    started: float = field(default_factory=time.monotonic)
    cancelled: bool = False
    done: int = 0  # faces compared
    total: int = 0
    workers: set[str] = field(default_factory=set)

    def check(self) -> None:
        """Raise if the work should stop."""
        if self.cancelled:
            raise ConflictError("cancelled", "The request was cancelled.")
        if time.monotonic() > self.deadline:
            raise UnavailableError(
                "deadline_exceeded",
                "The request passed its deadline. Try search=fast, cheaper options or cascade.",
            )


class Runner(Protocol):
    """Threads, or Celery workers. Either runs any row of the task table."""

    def workers(self) -> int:
        """Return how many shards can run at once."""

    def queue_depth(self) -> int:
        """Return how many tasks wait for a worker."""

    def run(self, work: Work, shards: Sequence[Any], control: Control) -> Iterator[Finished[Any]]:
        """Yield each shard's result exactly once, or raise. Shards start in the order given."""
