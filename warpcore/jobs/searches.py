"""Batch search: who is in each of many photos."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from warpcore.execution.executor import Executor
from warpcore.execution.work import Control
from warpcore.jobs import queue, reports, staging
from warpcore.jobs.photo_tasks import Probe, ProbeWork, Upload
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import POLL, Jobs
from warpcore.jobs.spreading import each, read_all
from warpcore.results import Failure, Identification, Result, SearchedFile
from warpcore.search.method import Method
from warpcore.search.query import IdentifyFields, parse_query
from warpcore.search.stored import Search
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.reading import Row
from warpcore_client.sources.entries import Entry

T = TypeVar("T")


def search_all(
    executor: Executor,
    newest: Callable[[], GalleryRow],
    photos: Iterable[tuple[T, Upload | Failure]],
    detect: bool,
    options: dict[str, Any],
) -> Iterator[tuple[T, list[Result] | Failure]]:
    """Yield each photo's label with its results, in order. Each is ranked on the gallery's newest version."""
    query, works = parse_query(options, IdentifyFields), list[ProbeWork]()
    scans = executor if query.warping else executor.here()  # one is over before a busy worker could take it

    def work() -> ProbeWork:
        works[:] = [ProbeWork(gallery=newest(), detect=detect, options=options)]
        return works[0]

    def ranked(upload: Upload, probes: list[Probe] | Failure) -> list[Result] | Failure:
        described = works[0]

        def describe(gallery: GalleryRow, method: Method[Any]) -> list[Any]:
            nonlocal probes, described
            if gallery.recipe != described.gallery.recipe:
                described = described.model_copy(update={"gallery": gallery})
                ((probes,),) = executor.run(described, [[upload]])
            return [] if isinstance(probes, Failure) else [method.from_stored(p.stored) for p in probes]

        rankings = Search(scans, newest, query).rank(describe)
        if isinstance(probes, Failure):
            return probes
        return [probe.result(ranking) for ranking, probe in zip(rankings, probes, strict=True)]

    for (label, upload), probes in each(executor, work, (((label, photo), photo) for label, photo in photos)):
        yield label, ranked(upload, probes) if isinstance(upload, Upload) else upload


def search_entries(
    executor: Executor,
    newest: Callable[[], GalleryRow],
    entries: Iterable[Entry],
    detect: bool,
    options: dict[str, Any],
) -> Iterator[SearchedFile]:
    """Yield who is in each of some local files."""
    for file, found in search_all(executor, newest, read_all(entries), detect, options):
        if isinstance(found, Failure):
            yield SearchedFile(file=file, results=[], error=found)
        else:
            yield SearchedFile(file=file, results=found)


def run(jobs: Jobs, executor: Executor, job: Row) -> None:
    """Search the files that are still pending."""
    newest = functools.partial(up_to_date, jobs, job.gallery, executor.control)
    searched = search_all(executor, newest, staging.uploads(jobs.catalog, job.id), job.detect, job.options)
    outcomes = (
        (at, found if isinstance(found, Failure) else reports.nameless(found)) for at, found in searched
    )
    staging.store_outcomes(jobs.catalog, job.id, outcomes, "searched")


def follow(
    jobs: Jobs, job: str, search: Future[Identification], control: Control, stop: threading.Event
) -> None:
    """Carry out the job of an identify that is already running."""

    def result() -> dict[str, Any]:
        while not wait([search], POLL).done:
            control.check()
        return search.result().model_dump() | {"results": reports.nameless(search.result().results)}

    queue.carry_out(jobs, job, result, control, stop, resumable=False)
