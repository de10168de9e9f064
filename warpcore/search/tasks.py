"""The one table of tasks that threads and Celery workers run."""

import os
import socket
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from warpcore.errors import UnavailableError
from warpcore.results import Failure
from warpcore.search import neighbours, photo_tasks, scans
from warpcore.search.neighbours import NeighbourRows, NeighbourWork, Rows
from warpcore.search.photo_tasks import Derived, Enrollable, EnrollWork, Probe, ProbeWork, RebuildWork, Upload
from warpcore.search.scans import Context
from warpcore.search.work import CoarseWork, Lane, ShardResult, SignatureWork, Span, WarpWork, Work
from warpcore.stopping import checkpoint
from warpcore.warping.table import ALGORITHMS


class Task(NamedTuple):
    """A function of (context, work, shard), with the types that carry its arguments and result as JSON."""

    function: Callable[[Context, Any, Any], Any]
    work: type[Work]
    shard: TypeAdapter[Any]
    result: TypeAdapter[Any]
    lane: Callable[[Any], Lane] = lambda work: "long"


def _warp_lane(work: WarpWork) -> Lane:
    return "costly" if ALGORITHMS[work.algorithm].is_costly(work.options) else "long"


_SPAN, _SERIALS, _HITS = TypeAdapter(Span), TypeAdapter(list[int]), TypeAdapter(ShardResult)
_UPLOADS = TypeAdapter(list[Upload])

TASKS = {
    row.work.task: row
    for row in (
        Task(scans.scan_signatures, SignatureWork, _SPAN, _HITS, lambda work: "brief"),
        Task(scans.scan_coarse_grids, CoarseWork, _SPAN, _HITS),
        Task(scans.warp_faces, WarpWork, _SERIALS, _HITS, _warp_lane),
        Task(photo_tasks.prepare_faces, EnrollWork, _UPLOADS, TypeAdapter(list[Enrollable | Failure])),
        Task(photo_tasks.describe_probes, ProbeWork, _UPLOADS, TypeAdapter(list[list[Probe] | Failure])),
        Task(neighbours.scan_neighbours, NeighbourWork, TypeAdapter(Rows), TypeAdapter(NeighbourRows)),
        Task(photo_tasks.derive_faces, RebuildWork, _SERIALS, TypeAdapter(list[Derived | None])),
    )
}


def lane_of(work: Work) -> Lane:
    """Return the lane in which a task's shards run."""
    return TASKS[work.task].lane(work)


def perform(context: Context, work: Work, shard: Any) -> Any:
    """Run one shard of a task, unless this process would give another answer than the one that asks."""
    checkpoint()
    if work.database != context.catalog.database.id:
        message = (
            "A worker sees a different database from the API's. Give both the same WARPCORE_DATABASE_URL."
        )
        raise UnavailableError("different_database", message)
    context.catalog.matching_recipe(work.gallery)  # refuses another version or a missing model
    return TASKS[work.task].function(context, work, shard)


def worker_name() -> str:
    """Return a name for the calling thread that no other running one has."""
    return f"{socket.gethostname()}/{os.getpid()}/{threading.get_ident()}"
