"""Recomputing a gallery's derived data from its stored pixels.

The new rows are written beside the old ones, so the gallery keeps working until one last
transaction switches over, and an interrupted rebuild carries on where it stopped.
"""

import dataclasses
import math

import sqlalchemy as sa

from warpcore.access.grants import Grant
from warpcore.detection.load import redetected
from warpcore.errors import UnavailableError
from warpcore.execution.executor import Executor
from warpcore.execution.work import Context, Control, Work
from warpcore.jobs import queue
from warpcore.jobs.records import ACTIVE, Jobs, touch
from warpcore.stopping import checkpoint
from warpcore.store import reading, rows
from warpcore.store.derived import Recipe
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import derived, faces
from warpcore.store.schema import jobs as table
from warpcore.store.transaction import transaction

_PAGE = 2048  # serials that are read at once
_SHARD = 16  # faces, which share a transaction
_UPGRADE = Grant("(upgrade)")


class RebuildWork(Work):
    """Store some faces' new derived data. `gallery` is pinned to the recipe that they move to."""

    task = "rebuild"

    redetect: bool

    def run(self, context: Context, shard: list[int]) -> int:
        catalog, recipe, made = context.catalog, context.catalog.recipe(self.gallery), {}
        with catalog.snapshot(self.gallery.serial) as (connection, current):
            stored = reading.by_serial(connection, current, shard, *reading.FACE_COLUMNS)
        for serial, row in stored.items():
            checkpoint()
            face = reading.as_face(row)
            if (
                self.redetect and face.place and len(face.place.landmarks) != 2
            ):  # two are eyes that the user gave
                found = catalog.detector(recipe.detector)(face.pixels)
                face = dataclasses.replace(face, place=redetected(found, face.place))
            made[serial] = recipe.derive(face) | {"face": serial}
        with transaction(catalog.database, self.gallery.serial) as change:
            if wanted := change.connection.scalars(
                _lacking(self.gallery).where(faces.c.serial.in_(made))
            ).all():
                change.connection.execute(sa.insert(derived), [made[serial] for serial in wanted])
        return len(shard)


def start(jobs: Jobs, gallery: GalleryRow, recipe: Recipe, key: str | None = None) -> str:
    """Queue a rebuild, and return the job's id. It replaces any that is under way to another recipe."""
    options = rows.pins(recipe) | {"layout": ""}
    for other in _under_way(jobs, gallery):
        if other.options == options:
            return str(other.id)
        jobs.cancel(other.id)
    return jobs.create(
        "rebuild", gallery.serial, key=key, request=options, options=options, total=gallery.faces
    )[0]


def upgrade(jobs: Jobs, gallery: GalleryRow) -> str:
    """Return the id of a job that brings an outdated gallery up to date."""
    if under_way := _under_way(jobs, gallery):
        return str(under_way[0].id)
    return start(dataclasses.replace(jobs, by=_UPGRADE), gallery, jobs.catalog.recipe(gallery))


def up_to_date(jobs: Jobs, key: str | int, control: Control) -> GalleryRow:
    """Return a gallery's newest version. If an upgrade has outdated it, wait for its rebuild."""
    while jobs.catalog.is_outdated(gallery := jobs.catalog.find(key)):
        job = queue.wait(dataclasses.replace(jobs, by=_UPGRADE), upgrade(jobs, gallery), control, math.inf)
        if job.error:
            raise UnavailableError(job.error.code, job.error.detail)
    return gallery


def run(jobs: Jobs, executor: Executor, job: reading.Row) -> None:
    """Describe the faces that lack the job's recipe, and pin the gallery to it."""
    catalog, control, gallery = jobs.catalog, executor.control, jobs.catalog.find(job.gallery)
    recipe = catalog.matching_recipe(target := gallery._replace(**job.options))
    work, last = RebuildWork(gallery=target, redetect=target.detector != gallery.detector), 0
    control.report(job.done, gallery.faces)
    while True:
        with catalog.database.connect() as connection:
            page = _lacking(target).where(faces.c.serial > last).order_by(faces.c.serial).limit(_PAGE)
            serials = connection.scalars(page).all()
        if last := serials[-1] if serials else 0:
            size = min(_SHARD, math.ceil(len(serials) / executor.workers()))
            for count in executor.run(work, [serials[at : at + size] for at in range(0, len(serials), size)]):
                control.report(control.done + count)
            continue
        with transaction(catalog.database, gallery.serial) as change:
            if not change.connection.scalar(_lacking(target).limit(1)):
                touch(change.connection, job.id, or_raise=True)
                if change.gallery.recipe != recipe.key:
                    rows.change(change.connection, gallery.serial, **rows.pins(recipe))
                own = sa.select(faces.c.serial).where(faces.c.gallery == gallery.serial)
                change.connection.execute(
                    sa.delete(derived).where(derived.c.face.in_(own), derived.c.recipe != recipe.key)
                )
                change.erased = True
                return


def _lacking(target: GalleryRow) -> "sa.Select[int]":
    made = sa.exists().where(derived.c.face == faces.c.serial, derived.c.recipe == target.recipe)
    return sa.select(faces.c.serial).where(faces.c.gallery == target.serial, ~made)


def _under_way(jobs: Jobs, gallery: GalleryRow) -> list[reading.Row]:
    query = sa.select(table.c.id, table.c.options).filter_by(gallery=gallery.serial, kind="rebuild")
    with jobs.catalog.database.connect() as connection:
        return list(connection.execute(query.where(table.c.state.in_(ACTIVE))))
