"""Searching and grouping with an index file, which spares the photos that it already knows."""

import importlib.metadata
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pydantic_core
from pydantic import TypeAdapter

from warpcore import downloads
from warpcore.errors import InputError
from warpcore.execution.executor import Executor
from warpcore.jobs import reports
from warpcore.jobs.photo_tasks import Probe, ProbeWork, Upload
from warpcore.jobs.spreading import each
from warpcore.results import Failure, SearchedFile, printable
from warpcore.search.method import Method
from warpcore.search.query import IdentifyFields, Query, parse_query
from warpcore.search.stored import Search
from warpcore.store.gallery_row import GalleryRow
from warpcore.transfer.index import Index, Known
from warpcore_client.sources.entries import Entry

_OUTCOME = TypeAdapter[list[Probe] | Failure](list[Probe] | Failure)
_NAMED_AT_ONCE = 250  # photos whose stored results get their names from one query


class _RebuiltError(Exception):
    """The gallery has moved to other models, so the photos need other descriptions."""


def described(
    executor: Executor, work: ProbeWork, entries: Iterable[Entry], index: Index
) -> Iterator[tuple[str, list[Probe] | Failure]]:
    """Yield each file's faces, or why it has none."""
    for file, known in _known(executor, work, entries, index):
        yield file, _OUTCOME.validate_json(known.faces or "")


def search_indexed(
    executor: Executor,
    newest: Callable[[], GalleryRow],
    entries: Sequence[Entry],
    detect: bool,
    options: dict[str, Any],
    index: Index,
) -> Iterator[SearchedFile]:
    """Yield what `search_entries` would. While the gallery and the options stay, so do the rankings."""
    query, done = parse_query(options, IdentifyFields), 0
    while done < len(entries):
        work = ProbeWork(gallery=newest(), detect=detect, options=options)
        photos = _known(executor, work, entries[done:], index)
        try:
            while batch := _batch(photos):
                for found in _searched(executor, newest, query, work, batch, index):
                    done += 1
                    yield found
        except _RebuiltError:
            continue


def _batch(photos: Iterator[tuple[str, Known]]) -> list[tuple[str, Known]]:
    """Take the next photos, up to one without stored results, since describing more could take long."""
    batch = []
    for photo in photos:
        batch.append(photo)
        if len(batch) == _NAMED_AT_ONCE or not photo[1].results:
            break
    return batch


def _searched(
    executor: Executor,
    newest: Callable[[], GalleryRow],
    query: Query,
    work: ProbeWork,
    batch: list[tuple[str, Known]],
    index: Index,
) -> Iterator[SearchedFile]:
    def ranked_for(gallery: GalleryRow) -> str:
        return json.dumps(
            [executor.catalog.database.id, gallery.serial, gallery.version, gallery.stamp, options]
        )

    def templates(gallery: GalleryRow, method: Method[Any]) -> list[Any]:
        if gallery.recipe != work.gallery.recipe:
            raise _RebuiltError
        return [method.from_stored(probe.stored) for probe in probes]

    options = sorted((name, str(value)) for name, value in (work.options | dict(_fields(work))).items())
    with executor.catalog.snapshot(work.gallery.serial) as (connection, gallery):
        now = ranked_for(gallery)
        kept = [
            pydantic_core.from_json(k.results) if k.results and k.ranked_for == now else None
            for _, k in batch
        ]
        reports.add_names(connection, gallery, [result for results in kept for result in results or ()])
    for (file, known), results in zip(batch, kept, strict=True):
        if results is None:
            if isinstance(outcome := _OUTCOME.validate_json(known.faces or ""), Failure):
                yield SearchedFile(file=file, results=[], error=outcome)
                continue
            probes, search = outcome, Search(executor, newest, query)
            results = [
                probe.result(ranking) for probe, ranking in zip(probes, search.rank(templates), strict=True)
            ]
            nameless = pydantic_core.to_json(reports.nameless(results)).decode()
            index.keep(known._replace(ranked_for=ranked_for(search.gallery), results=nameless))
        yield SearchedFile(file=file, results=results)


def _known(
    executor: Executor, work: ProbeWork, entries: Iterable[Entry], index: Index
) -> Iterator[tuple[str, Known]]:
    """Yield what the index holds of each file, after describing the files that are new to it."""
    fields = _fields(work)
    # All that a description depends on. The options that are left out only rank and judge.
    shaping = fields.model_dump(exclude={"top_k", "false_match_rate", "threshold", "search"})
    if fields.liveness != "off":
        shaping["judge"] = downloads.provide(downloads.MINIFASNET, executor.catalog.settings.model_dir)
    recipe = json.dumps([importlib.metadata.version("warpcore"), work.gallery.recipe, work.detect, shaping])

    def uploads() -> Iterator[tuple[tuple[str, Known], Upload | Failure | None]]:
        for entry in entries:
            try:
                known, data = index.look_up(entry, recipe)
                upload = None if known.faces else Upload(source=data or entry.read())
            except InputError as error:
                yield (printable(entry.file), Known(b"", recipe)), Failure.of(error)
            else:
                yield (printable(entry.file), known), upload

    for (file, known), outcome in each(executor, lambda: work, uploads()):
        if outcome is not None:
            known = known._replace(faces=_OUTCOME.dump_json(outcome).decode())
            if known.digest:  # a file that could not be read is tried again next time
                index.keep(known)
        yield file, known


def _fields(work: ProbeWork) -> IdentifyFields:
    """Return identify's own options with their defaults, so that spelling one out changes nothing."""
    return IdentifyFields(
        **{name: work.options[name] for name in work.options.keys() & IdentifyFields.model_fields}
    )
