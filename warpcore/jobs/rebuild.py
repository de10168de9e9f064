"""Recomputing a gallery's derived data from its stored pixels.

The new rows are written beside the old ones, so the gallery keeps working until one last
transaction switches over, and an interrupted rebuild carries on where it stopped.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from warpcore.imaging.load import nearest
from warpcore.search.threads import compute_pool
from warpcore.store import reading, rows
from warpcore.store.catalog import Catalog
from warpcore.store.derived import Recipe
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import derived, faces

_BATCH = 64


def up_to_date(catalog: Catalog, serial: int) -> GalleryRow:
    """Return a gallery's newest version, first rebuilding it if an upgrade has outdated it."""
    gallery = catalog.find(serial)
    if catalog.recipe(gallery).key == gallery.recipe:
        return gallery
    with catalog.upgrade_lock:
        gallery = catalog.find(serial)
        recipe = catalog.recipe(gallery)
        return gallery if recipe.key == gallery.recipe else rebuild(catalog, gallery, recipe)


def rebuild(
    catalog: Catalog, gallery: GalleryRow, recipe: Recipe, progress: Callable[[int], object] = lambda _: None
) -> GalleryRow:
    """Pin a gallery to a recipe. `progress` is given the number of faces in each batch."""
    detector = catalog.detector(recipe.detector) if recipe.detector != gallery.detector else None
    lacking = ~sa.exists().where(derived.c.face == faces.c.serial, derived.c.recipe == recipe.key)

    def waiting(connection: sa.Connection, start: int) -> Sequence[int]:
        query = sa.select(faces.c.serial).where(
            faces.c.gallery == gallery.serial, faces.c.serial > start, lacking
        )
        return connection.scalars(query.order_by(faces.c.serial).limit(_BATCH)).all()

    def derive(row: reading.Row) -> dict[str, Any]:
        face = reading.as_face(row)
        if detector and face.place and len(face.place.landmarks) != 2:  # two are eyes that the user gave
            face = dataclasses.replace(face, place=nearest(detector(face.pixels), face.place))
        return recipe.derive(face) | {"face": row.serial}

    start = 0
    while True:
        with catalog.database.read() as connection:
            serials = waiting(connection, start)
            batch = reading.by_serial(
                connection, rows.find(connection, gallery.serial), serials, *reading.WHOLE
            )
        done = list(compute_pool(catalog.settings.threads, "bulk").map(derive, batch.values()))
        with catalog.database.write() as connection:
            current = rows.change(connection, gallery.serial)
            still_waiting = set(waiting(connection, start))
            if kept := [row for row in done if row["face"] in still_waiting]:
                connection.execute(sa.insert(derived), kept)
            if not serials and not waiting(connection, 0):
                if current.recipe != recipe.key:
                    current = rows.change(connection, gallery.serial, **rows.pins(recipe))
                own = sa.select(faces.c.serial).where(faces.c.gallery == gallery.serial)
                connection.execute(
                    sa.delete(derived).where(derived.c.face.in_(own), derived.c.recipe != recipe.key)
                )
                break
        start = serials[-1] if serials else 0
        progress(len(batch))
    catalog.wipe()
    return current
