"""Choosing between workers and this process's threads, and collecting the shards' results."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from warpcore.catalog import Catalog
from warpcore.errors import UnavailableError
from warpcore.execution.threads import ThreadRunner
from warpcore.execution.work import Control, Finished, Runner, Work

_FINAL = ("deadline_exceeded", "shard_failed")  # what kills workers must not be tried in the API


class Executor(NamedTuple):
    """What a request or a job runs its work with."""

    catalog: Catalog
    control: Control
    runner: Runner | None = None  # without one, this process's threads
    fall_back: bool = True  # whether those do whatever the runner cannot
    count_workers: bool = True  # whether those who run its shards are among the control's `workers`

    def here(self) -> "Executor":
        """Return the same on this process's threads, for work that is quicker than a worker's round trip."""
        return self._replace(runner=None)

    def workers(self) -> int:
        """Return how many shards run at once."""
        return (self.runner and self.runner.workers()) or self.catalog.settings.threads

    def run(self, work: Work, shards: Sequence[Any]) -> Iterator[Any]:
        """Yield the shards' results in the order of the shards."""
        early, due = dict[int, Any](), 0
        for shard, result, worker in self._finished(work, shards):
            if self.count_workers:
                self.control.workers.add(worker)
            early[shard] = work.received(self.catalog, result)
            while due in early:
                yield early.pop(due)
                due += 1

    def _finished(self, work: Work, shards: Sequence[Any]) -> Iterator[Finished[Any]]:
        left = dict(enumerate(shards))
        quick = work.lane() == "brief" and len(shards) == 1  # over before a busy worker could take it
        if self.runner and not quick and (not self.fall_back or self.runner.workers()):
            try:
                for finished in self.runner.run(work, shards, self.control):
                    del left[finished.shard]
                    yield finished
                return
            except UnavailableError as error:
                if not self.fall_back or error.code in _FINAL or isinstance(self.runner, ThreadRunner):
                    raise
        places = list(left)
        for finished in ThreadRunner(self.catalog).run(work, list(left.values()), self.control):
            yield finished._replace(shard=places[finished.shard])
