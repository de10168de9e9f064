"""Grouping: the people who recur in unlabelled photos."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from warpcore.catalog import Catalog
from warpcore.errors import UnavailableError, invalid_option
from warpcore.execution.executor import Executor
from warpcore.execution.work import Control
from warpcore.jobs import staging
from warpcore.jobs.copies import are_copies
from warpcore.jobs.indexed import described
from warpcore.jobs.photo_tasks import Probe, ProbeWork
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import DESCRIBED, Jobs
from warpcore.jobs.spreading import each, read_all
from warpcore.recognisers.protocol import Signatures
from warpcore.results import Failure, Group, GroupedFace, Grouping, SkippedFile
from warpcore.search.neighbours import find_neighbours
from warpcore.search.query import IdentifyFields, parse_query
from warpcore.search.stored import Search
from warpcore.stopping import watched
from warpcore.store import rows
from warpcore.store.derived import Recipe
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.reading import Row
from warpcore.transfer.index import Index
from warpcore_client.sources.entries import Entry

Newest: TypeAlias = Callable[[], GalleryRow]


def group_entries(
    executor: Executor,
    entries: Sequence[Entry],
    detect: bool,
    recogniser: str | None,
    without: Newest | None,
    index: Index | None,
) -> Grouping:
    """Group the faces in local files, leaving out the people of the gallery that `without` gives."""
    work = _work(_recipe(executor.catalog, recogniser, without), detect)
    outcomes = (
        described(executor, work, entries, index)
        if index
        else each(executor, lambda: work, read_all(entries))
    )
    faces, skipped = list[tuple[str, Probe]](), list[SkippedFile]()
    for done, (file, found) in enumerate(outcomes, 1):
        if isinstance(found, Failure):
            skipped.append(SkippedFile(file=file, **dict(found)))
        else:
            faces += [(file, probe) for probe in found]
        executor.control.report(done, len(entries))
    return _grouping(executor, work, faces, without).model_copy(update={"skipped": skipped})


def stage(
    jobs: Jobs,
    entries: Sequence[Entry],
    detect: bool,
    recogniser: str | None,
    key: str | None,
    without: Newest | None = None,
) -> str:
    """Store files as a grouping job, and return its id."""
    recipe = _recipe(jobs.catalog, recogniser, without)
    options = {"detector": recipe.detector, "recogniser": recipe.recogniser.name, "recipe": recipe.key}
    known = {"without": without().serial} if without else {}
    return staging.stage(jobs, "group", None, entries, key, detect=detect, options=options | known)


def run(jobs: Jobs, executor: Executor, job: Row) -> dict[str, Any]:
    """Describe the files that are still pending, and group all faces."""
    catalog, serial = executor.catalog, job.options.get("without")
    without = functools.partial(up_to_date, jobs, serial, executor.control) if serial else None
    recipe = (
        catalog.matching_recipe(without())
        if without
        else catalog.newest_recipe(job.options["detector"], job.options["recogniser"])
    )
    if recipe.key != job.options["recipe"]:
        raise _other_models()
    work = _work(recipe, job.detect)
    outcomes = (
        (at, found if isinstance(found, Failure) else [probe.model_dump_json() for probe in found])
        for at, found in each(executor, lambda: work, staging.uploads(catalog, job.id))
    )
    staging.store_outcomes(catalog, job.id, outcomes, DESCRIBED)
    stored = staging.files(catalog, job.id, DESCRIBED, "file", "found")
    faces = ((row.file, Probe.model_validate_json(probe)) for row in stored for probe in row.found)
    return _grouping(executor, work, faces, without).model_dump(exclude={"skipped"})


def _recipe(catalog: Catalog, recogniser: str | None, without: Newest | None) -> Recipe:
    if not without:
        return catalog.newest_recipe(None, recogniser)
    if recogniser not in (None, (gallery := without()).recogniser):
        raise invalid_option("With `without`, that gallery's own recogniser is used.")
    return catalog.matching_recipe(gallery)


def _other_models() -> UnavailableError:
    return UnavailableError("different_version", "The models changed during the grouping. Start it again.")


def _work(recipe: Recipe, detect: bool) -> ProbeWork:
    return ProbeWork(gallery=rows.unstored(recipe), detect=detect, options={})


def _grouping(
    executor: Executor, work: ProbeWork, probes: Iterable[tuple[str, Probe]], without: Newest | None
) -> Grouping:
    from warpcore.jobs.clustering import cluster  # SciPy's import would slow every start

    faces, stored = list[GroupedFace](), bytearray()
    for file, probe in probes:
        faces.append(GroupedFace(file=file, box=probe.box, image_size=probe.image_size))
        stored += probe.stored
    if not faces:
        return Grouping(faces=0, total=0, groups=[])
    signatures = np.frombuffer(stored, np.int8).reshape(len(faces), -1)
    neighbours = find_neighbours(executor, work.gallery, signatures)
    with watched(executor.control.check):
        people = cluster(executor.catalog.recipe(work.gallery).recogniser, signatures, neighbours)
    name = work.gallery.recogniser
    people = [own for own in people if not are_copies([faces[at] for at in own], signatures[own], name)]
    known = _known(executor, work, signatures, people, without) if without else set()
    strangers = ([faces[place] for place in members if place not in known] for members in people)
    groups = [Group(faces=own) for own in sorted(strangers, key=len, reverse=True) if len(own) > 1]
    return Grouping(faces=len(faces), total=len(groups), groups=groups, known=len(known))


def _known(
    executor: Executor,
    work: ProbeWork,
    signatures: Signatures,
    people: Sequence[Any],
    without: Newest,
) -> set[int]:
    """Return the faces that match someone in a gallery, and the poorer views in a group that mostly does."""

    def matches(signature: Signatures) -> bool:
        def describe(gallery: GalleryRow, _: object) -> list[Signatures]:
            if gallery.recipe != work.gallery.recipe:
                raise _other_models()
            return [signature]

        judgement = search.rank(describe)[0].judgement
        return judgement.decision == "match" or judgement.reason is not None  # or one of two look-alikes

    quiet = executor.here()._replace(control=Control())
    search, known = Search(quiet, without, parse_query({"top_k": 1}, IdentifyFields)), set[int]()
    for place, signature in enumerate(signatures):
        executor.control.check()
        known |= {place} if matches(signature) else set()
    return known.union(*(own for own in people if 2 * len(known.intersection(own)) >= len(own)))
