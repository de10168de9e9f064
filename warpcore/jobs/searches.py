"""Batch search: who is in each of many photos, or of a video's frames."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from warpcore.jobs import reports, staging
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import Jobs
from warpcore.jobs.spreading import Crew, read_all
from warpcore.results import Appearance, Failure, Result, SearchedFile
from warpcore.search.attempt import Attempt
from warpcore.search.identify import changed
from warpcore.search.photo_tasks import Probe, ProbeWork, Upload
from warpcore.search.query import IdentifyFields, parse_query
from warpcore.search.threads import ThreadRunner
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.reading import Row
from warpcore.transfer import video
from warpcore.transfer.sources import Entry

T = TypeVar("T")

_MISSED_FRAMES = 2  # in a row, within one appearance: people blink, turn and pass behind each other


class _Search:
    """One batch search. Each photo is ranked on the gallery's newest version."""

    def __init__(self, crew: Crew, serial: int, detect: bool, options: dict[str, Any]) -> None:
        self._crew, self._serial, self._detect, self._options = crew, serial, detect, options
        self._query = parse_query(options, IdentifyFields)
        # A scan of signatures is over before a busy worker could take it.
        self._runner = crew.runner if self._query.warping else ThreadRunner(crew.catalog)
        self._described_for = self._newest()

    def run(self, photos: Iterable[tuple[T, Upload | Failure]]) -> Iterator[tuple[T, list[Result] | Failure]]:
        """Yield each photo's label with its results, in order."""
        labelled = (((label, upload), upload) for label, upload in photos)
        for (label, upload), probes in self._crew.each(self._work, labelled):
            gallery = self._described_for
            while (results := self._ranked(gallery, probes)) is None:
                work = self._work_on(gallery := self._newest())
                ((probes,),) = self._crew.in_order(work, [[upload]])
            yield label, results

    def _ranked(
        self, described_for: GalleryRow, probes: list[Probe] | Failure
    ) -> list[Result] | Failure | None:
        """Return None if a rebuild has outdated the probes."""
        if isinstance(probes, Failure):
            return probes
        catalog, gallery, results = self._crew.catalog, self._newest(), list[Result]()
        method = self._query.method(lambda: catalog.recipe(described_for).recogniser)
        while gallery.recipe == described_for.recipe:
            if len(results) == len(probes):
                return results
            probe, attempt = probes[len(results)], Attempt(catalog, self._runner, gallery, self._crew.control)
            if ranking := attempt.rank(method, method.from_stored(probe.stored), self._query):
                results.append(ranking.as_result(0, probe.box))
            else:
                gallery = changed(gallery, self._newest())
        return None

    def _newest(self) -> GalleryRow:
        return up_to_date(self._crew.catalog, self._serial)

    def _work(self) -> ProbeWork:
        self._described_for = self._newest()
        return self._work_on(self._described_for)

    def _work_on(self, gallery: GalleryRow) -> ProbeWork:
        database = self._crew.catalog.database.id
        return ProbeWork(database=database, gallery=gallery, detect=self._detect, options=self._options)


def search_entries(
    crew: Crew, serial: int, entries: Iterable[Entry], detect: bool, options: dict[str, Any]
) -> Iterator[SearchedFile]:
    """Yield who is in each of some local files."""
    for file, found in _Search(crew, serial, detect, options).run(read_all(entries)):
        if isinstance(found, Failure):
            yield SearchedFile(file=file, results=[], error=found)
        else:
            yield SearchedFile(file=file, results=found)


def search_video(
    crew: Crew, serial: int, path: Path, every: float, options: dict[str, Any]
) -> list[Appearance]:
    """Return who appears in a video from when to when, in the order of their starts."""
    frames = (((n, at), Upload(source=frame)) for n, (at, frame) in enumerate(video.frames(path, every)))
    appearances = list[Appearance]()
    latest: dict[str, tuple[int, int]] = {}  # each identity's last frame, and its place in `appearances`
    for (frame, seconds), found in _Search(crew, serial, True, options).run(frames):
        for result in [] if isinstance(found, Failure) else found:
            if (name := result.match) is None:
                continue
            seen = Appearance(identity=name, start=seconds, end=seconds, score=result.candidates[0].score)
            if name in latest and frame - latest[name][0] <= _MISSED_FRAMES + 1:
                earlier = appearances[place := latest[name][1]]
                longer = {"end": seconds, "score": max(earlier.score, seen.score)}
                appearances[place] = earlier.model_copy(update=longer)
            else:
                place = len(appearances)
                appearances.append(seen)
            latest[name] = frame, place
    return appearances


def stage(
    catalog: Catalog, serial: int, entries: Sequence[Entry], detect: bool, options: dict[str, Any]
) -> str:
    """Store files as a batch search, and return the job's id."""
    parse_query(options, IdentifyFields)
    catalog.detector(up_to_date(catalog, serial).detector)
    return staging.stage(catalog, serial, "search", entries, detect=detect, options=options)


def run(crew: Crew, job: Row) -> None:
    """Search the files that are still pending."""
    searched = _Search(crew, job.gallery, job.detect, job.options).run(staging.uploads(crew.catalog, job.id))
    outcomes = (
        (at, found if isinstance(found, Failure) else reports.nameless(found)) for at, found in searched
    )
    staging.work_off(crew.catalog, job.id, outcomes, "searched")
    Jobs(crew.catalog).complete(job.id)
