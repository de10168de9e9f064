"""Grouping: the people who recur in unlabelled photos."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from warpcore.errors import UnavailableError
from warpcore.execution.executor import Executor
from warpcore.jobs import staging
from warpcore.jobs.photo_tasks import Probe, ProbeWork
from warpcore.jobs.records import DESCRIBED, Jobs
from warpcore.jobs.spreading import each, read_all
from warpcore.results import Failure, Group, GroupedFace, Grouping, SkippedFile
from warpcore.search.neighbours import find_neighbours
from warpcore.stopping import watched
from warpcore.store import rows
from warpcore.store.derived import Recipe
from warpcore.store.reading import Row
from warpcore.transfer.sources import Entry


def group_entries(
    executor: Executor, entries: Sequence[Entry], detect: bool, recogniser: str | None
) -> Grouping:
    """Group the faces in local files."""
    work = _work(executor.catalog.newest_recipe(None, recogniser), detect)
    faces, skipped = list[tuple[str, Probe]](), list[SkippedFile]()
    for done, (file, found) in enumerate(each(executor, lambda: work, read_all(entries)), 1):
        if isinstance(found, Failure):
            skipped.append(SkippedFile(file=file, **dict(found)))
        else:
            faces += [(file, probe) for probe in found]
        executor.control.report(done, len(entries))
    return _grouping(executor, work, faces).model_copy(update={"skipped": skipped})


def stage(jobs: Jobs, entries: Sequence[Entry], detect: bool, recogniser: str | None, key: str | None) -> str:
    """Store files as a grouping job, and return its id."""
    recipe = jobs.catalog.newest_recipe(None, recogniser)
    options = {"detector": recipe.detector, "recogniser": recipe.recogniser.name, "recipe": recipe.key}
    return staging.stage(jobs, "group", None, entries, key, detect=detect, options=options)


def run(jobs: Jobs, executor: Executor, job: Row) -> dict[str, Any]:
    """Describe the files that are still pending, and group all faces."""
    catalog = executor.catalog
    recipe = catalog.newest_recipe(job.options["detector"], job.options["recogniser"])
    if recipe.key != job.options["recipe"]:
        raise UnavailableError("different_version", "The models changed while the job waited. Send it again.")
    work = _work(recipe, job.detect)
    outcomes = (
        (at, found if isinstance(found, Failure) else [probe.model_dump_json() for probe in found])
        for at, found in each(executor, lambda: work, staging.uploads(catalog, job.id))
    )
    staging.store_outcomes(catalog, job.id, outcomes, DESCRIBED)
    described = staging.files(catalog, job.id, DESCRIBED, "file", "found")
    faces = ((row.file, Probe.model_validate_json(probe)) for row in described for probe in row.found)
    return _grouping(executor, work, faces).model_dump(exclude={"skipped"})


def _work(recipe: Recipe, detect: bool) -> ProbeWork:
    return ProbeWork(gallery=rows.unstored(recipe), detect=detect, options={})


def _grouping(executor: Executor, work: ProbeWork, probes: Iterable[tuple[str, Probe]]) -> Grouping:
    from warpcore.jobs.clustering import cluster  # SciPy's import would slow every start

    faces, described = list[GroupedFace](), bytearray()
    for file, probe in probes:
        faces.append(GroupedFace(file=file, box=probe.box))
        described += probe.stored
    if not faces:
        return Grouping(faces=0, total=0, groups=[])
    signatures = np.frombuffer(described, np.int8).reshape(len(faces), -1)
    neighbours = find_neighbours(executor, work.gallery, signatures)
    with watched(executor.control.check):
        people = cluster(executor.catalog.recipe(work.gallery).recogniser, signatures, neighbours)
    groups = [Group(faces=[faces[place] for place in members]) for members in people]
    return Grouping(faces=len(faces), total=len(groups), groups=groups)
