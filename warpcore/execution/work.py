"""The contract between a task and whatever runs its shards."""

import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter

from warpcore.errors import ConflictError, UnavailableError
from warpcore.stopping import checkpoint
from warpcore.store.gallery_row import GalleryRow

if TYPE_CHECKING:  # comparing two photos does not wait for SQLAlchemy to load
    from warpcore.catalog import Catalog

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


class Bound:
    """The k-th lowest of the values that a task's shards have found, each key counting once."""

    def __init__(self, k: int) -> None:
        self._k, self._lock, self._lowest = k, threading.Lock(), dict[int, float]()

    def value(self) -> float:
        """Return the bound, which may be a little out of date. It is infinite until k keys have values."""
        return max(lowest.values()) if len(lowest := self._lowest) == self._k else math.inf

    def offer(self, key: int, value: float) -> None:
        """Publish a value."""
        with self._lock:
            known = self._lowest | {key: min(value, self._lowest.get(key, value))}
            self._lowest = dict(sorted(known.items(), key=lambda item: item[1])[: self._k])


class Context(NamedTuple):
    """What a runner lends to a task."""

    catalog: "Catalog"
    bound: Callable[[int], Bound]  # gives the one that all shards of the work share


class Work(Message):
    """What all the shards of one task share. It holds no names. A subclass that sets `task` joins `TASKS`."""

    task: ClassVar[str]

    gallery: GalleryRow

    def __init_subclass__(cls) -> None:
        if "task" in vars(cls):
            TASKS[cls.task] = cls

    def lane(self) -> Lane:
        """Return the lane in which its shards run."""
        return "long"

    def run(self, context: Context, shard: Any) -> Any:
        """Work on one shard. The annotations say how the shard and its result travel as JSON."""
        raise NotImplementedError

    def for_sending(self, catalog: "Catalog", shard: Any, result: Any) -> Any:
        """Return a worker's result as it may travel. What must not go through Redis can be left in SQL."""
        return result

    def received(self, catalog: "Catalog", result: Any) -> Any:
        """The reverse of `for_sending`. It leaves any other result as it is."""
        return result

    def perform(self, context: Context, shard: Any) -> Any:
        """Run one shard, unless this process would give another answer than the one that asks."""
        checkpoint()
        context.catalog.matching_recipe(self.gallery)  # refuses another version or a missing model
        return self.run(context, shard)


TASKS: dict[str, type[Work]] = {}


@functools.cache
def codec(task: str, part: Literal["shard", "return"]) -> TypeAdapter[Any]:
    """Return what reads and writes the JSON of a task's shards, or of their results."""
    return TypeAdapter(TASKS[task].run.__annotations__[part])


class Finished(NamedTuple, Generic[R]):
    """One shard's result, and who worked it out."""

    shard: int  # its place in the list
    result: R
    worker: str


@dataclass
class Control:
    """Follows running work, and stops it once `cancelled` is set or the deadline has passed."""

    deadline: float = math.inf  # on the monotonic clock
    progress: Callable[[int, int], object] | None = None  # is given `done` and `total` as they change
    started: float = field(default_factory=time.monotonic)
    cancelled: bool = False
    done: int = 0  # files, or faces
    total: int = 0
    workers: set[str] = field(default_factory=set)

    def report(self, done: int, total: int | None = None) -> None:
        """Say how far the work is. That counts for nothing until a total has been given."""
        self.total = self.total if total is None else total
        self.done = min(done, self.total)
        if self.progress and self.total:
            self.progress(self.done, self.total)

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
    """Threads, or Celery workers. Either runs any task."""

    def workers(self) -> int:
        """Return how many shards can run at once."""

    def queue_depth(self) -> int:
        """Return how many tasks wait for a worker."""

    def run(self, work: Work, shards: Sequence[Any], control: Control) -> Iterator[Finished[Any]]:
        """Yield each shard's result exactly once, or raise. Shards start in the order given."""
