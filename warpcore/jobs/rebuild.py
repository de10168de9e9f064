"""Recomputing a gallery's derived data from its stored pixels.

The new rows are written beside the old ones, so the gallery keeps working until one last
transaction switches over, and an interrupted rebuild carries on where it stopped.
"""

from collections.abc import Callable, Sequence

import sqlalchemy as sa

from warpcore.jobs.spreading import Crew, batches
from warpcore.search.photo_tasks import RebuildWork
from warpcore.store import rows
from warpcore.store.catalog import Catalog
from warpcore.store.derived import Recipe
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import derived, faces

_PAGE = 2048  # serials that are read at once


def up_to_date(catalog: Catalog, key: str | int) -> GalleryRow:
    """Return a gallery's newest version, first rebuilding it if an upgrade has outdated it."""
    gallery = catalog.find(key)
    if catalog.recipe(gallery).key == gallery.recipe:
        return gallery
    with catalog.upgrade_lock:
        gallery = catalog.find(gallery.serial)
        recipe = catalog.recipe(gallery)
        return gallery if recipe.key == gallery.recipe else rebuild(Crew.of(catalog), gallery, recipe)


def rebuild(
    crew: Crew, gallery: GalleryRow, recipe: Recipe, progress: Callable[[int], object] = lambda _: None
) -> GalleryRow:
    """Pin a gallery to a recipe. `progress` is given the number of faces in each batch."""
    catalog, own = crew.catalog, sa.select(faces.c.serial).where(faces.c.gallery == gallery.serial)
    lacking = own.where(~sa.exists().where(derived.c.face == faces.c.serial, derived.c.recipe == recipe.key))
    work = RebuildWork(
        database=catalog.database.id,
        gallery=gallery._replace(**rows.pins(recipe)),
        redetect=recipe.detector != gallery.detector,
    )

    def derive(serials: Sequence[int]) -> None:
        with batches(crew.each(lambda: work, zip(serials, serials, strict=True))) as described:
            for batch in described:
                done = {serial: dict(row) | {"face": serial} for serial, row in batch if row}
                with catalog.change(gallery.serial) as (connection, _):
                    if wanted := connection.scalars(lacking.where(faces.c.serial.in_(done))).all():
                        connection.execute(sa.insert(derived), [done[serial] for serial in wanted])
                progress(len(done))

    start = 0
    while True:
        with catalog.database.connect() as connection:
            page = lacking.where(faces.c.serial > start).order_by(faces.c.serial).limit(_PAGE)
            serials = connection.scalars(page).all()
        if start := serials[-1] if serials else 0:
            derive(serials)
            continue
        with catalog.change(gallery.serial) as (connection, current):
            if not connection.scalar(lacking.limit(1)):
                if current.recipe != recipe.key:
                    current = rows.change(connection, gallery.serial, **rows.pins(recipe))
                connection.execute(
                    sa.delete(derived).where(derived.c.face.in_(own), derived.c.recipe != recipe.key)
                )
                break
    catalog.wipe()
    return current
