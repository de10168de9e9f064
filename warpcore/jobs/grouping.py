"""Grouping: the people who recur in unlabelled photos."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from warpcore.errors import UnavailableError
from warpcore.jobs import staging
from warpcore.jobs.neighbour_search import find_neighbours
from warpcore.jobs.records import DESCRIBED, Jobs
from warpcore.jobs.spreading import Crew, read_all
from warpcore.results import Failure, Group, GroupedFace, Grouping, SkippedFile
from warpcore.search.photo_tasks import Probe, ProbeWork
from warpcore.settings import Settings
from warpcore.stopping import watched
from warpcore.store import rows
from warpcore.store.catalog import Catalog
from warpcore.store.derived import Recipe
from warpcore.store.reading import Row
from warpcore.transfer.sources import Entry, open_source, photos_only


def group(
    source: str | os.PathLike[str],
    *,
    detect: bool = True,
    recogniser: str | None = None,
    settings: Settings | None = None,
) -> Grouping:
    """Find the people who recur in the photos of a folder or a zip. Nothing is stored.

    Args:
        source: The folder or the zip. Its files' names say nothing about who is in them.
        detect: False takes each whole image as a ready crop.
        recogniser: By default the best one that is installed.
        settings: By default those of the environment.

    Example:
        >>> [len(found.faces) for found in warpcore.group("party/").groups]  # doctest: +SKIP
        [12, 5, 2]
    """
    with open_source(Path(source)) as entries:
        return group_entries(Crew.of(Catalog.open(settings)), photos_only(entries), detect, recogniser)


def group_entries(
    crew: Crew,
    entries: Sequence[Entry],
    detect: bool,
    recogniser: str | None,
    progress: Callable[[int], object] = lambda _: None,
) -> Grouping:
    """Group the faces in local files. `progress` is told how many files are done."""
    work = _work(crew.catalog, crew.catalog.newest_recipe(None, recogniser), detect)
    faces, skipped = list[tuple[str, Probe]](), list[SkippedFile]()
    for done, (file, found) in enumerate(crew.each(lambda: work, read_all(entries)), 1):
        if isinstance(found, Failure):
            skipped.append(SkippedFile(file=file, **dict(found)))
        else:
            faces += [(file, probe) for probe in found]
        progress(done)
    return _grouping(crew, work, faces).model_copy(update={"skipped": skipped})


def stage(
    catalog: Catalog, entries: Sequence[Entry], detect: bool, recogniser: str | None, key_id: str | None
) -> str:
    """Store files as a grouping job for the holder of a key, and return the job's id."""
    recipe = catalog.newest_recipe(None, recogniser)
    options = {"detector": recipe.detector, "recogniser": recipe.recogniser.name, "recipe": recipe.key}
    return staging.stage(catalog, None, "group", entries, detect=detect, options=options, key_id=key_id)


def run(crew: Crew, job: Row) -> None:
    """Describe the files that are still pending, group all faces, and erase their signatures."""
    catalog = crew.catalog
    recipe = catalog.newest_recipe(job.options["detector"], job.options["recogniser"])
    if recipe.key != job.options["recipe"]:
        raise UnavailableError("different_version", "The models changed while the job waited. Send it again.")
    work = _work(catalog, recipe, job.detect)
    outcomes = (
        (at, found if isinstance(found, Failure) else [probe.model_dump_json() for probe in found])
        for at, found in crew.each(lambda: work, staging.uploads(catalog, job.id))
    )
    staging.work_off(catalog, job.id, outcomes, DESCRIBED)
    described = staging.files(catalog, job.id, DESCRIBED, "file", "found")
    faces = ((row.file, Probe.model_validate_json(probe)) for row in described for probe in row.found)
    Jobs(catalog).complete(job.id, _grouping(crew, work, faces).model_dump(exclude={"skipped"}))


def _work(catalog: Catalog, recipe: Recipe, detect: bool) -> ProbeWork:
    return ProbeWork(database=catalog.database.id, gallery=rows.unstored(recipe), detect=detect, options={})


def _grouping(crew: Crew, work: ProbeWork, probes: Iterable[tuple[str, Probe]]) -> Grouping:
    from warpcore.jobs.clustering import cluster  # SciPy's import would slow every start

    faces, described = list[GroupedFace](), bytearray()
    for file, probe in probes:
        faces.append(GroupedFace(file=file, box=probe.box))
        described += probe.stored
    if not faces:
        return Grouping(faces=0, total=0, groups=[])
    signatures = np.frombuffer(described, np.int8).reshape(len(faces), -1)
    neighbours = find_neighbours(crew, work.gallery, signatures)
    with watched(crew.control.check):
        people = cluster(crew.catalog.recipe(work.gallery).recogniser, signatures, neighbours)
    groups = [Group(faces=[faces[place] for place in members]) for members in people]
    return Grouping(faces=len(faces), total=len(groups), groups=groups)
