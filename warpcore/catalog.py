"""A process's access to the galleries: the database, this host's caches, detectors and models."""

import contextlib
import functools
import os
from collections.abc import Iterator

import sqlalchemy as sa

from warpcore.caches.columns import Columns
from warpcore.caches.host import Caches
from warpcore.detection.detect import Detector, DetectorName
from warpcore.errors import ConflictError, NotFoundError, UnavailableError, invalid_option
from warpcore.recognisers import table
from warpcore.settings import Settings
from warpcore.store import derived, names, rows
from warpcore.store.database import Database
from warpcore.store.derived import Recipe
from warpcore.store.events import Entry
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.transaction import transaction


class Catalog:
    """All the galleries in one database."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.caches = Caches(settings.data_dir / "cache", self.database)
        self.database.purge_caches = self.caches.purge
        self.caches.purge()
        self.database.finish_wipe()

    @staticmethod
    def open(settings: Settings | None = None) -> "Catalog":
        """Return this process's catalog for some settings, by default those of the environment."""
        return _shared(settings or Settings(), os.getpid())

    def columns(self, gallery: GalleryRow) -> Columns:
        """Return this host's copy of a gallery's faces."""
        return self.caches.of(gallery).columns(gallery)

    def find(self, key: str | int) -> GalleryRow:
        """Return the newest version of the gallery with an id or a serial."""
        with self.database.connect() as connection:
            return rows.find(connection, key)

    @contextlib.contextmanager
    def snapshot(self, serial: int) -> Iterator[tuple[sa.Connection, GalleryRow]]:
        """Give a gallery's newest version, and a connection that goes on seeing just that."""
        with self.database.read() as connection:
            yield connection, rows.find(connection, serial)

    def create(
        self,
        name: str,
        detector: DetectorName | None = None,
        recogniser: str | None = None,
        event: Entry | None = None,
    ) -> tuple[GalleryRow, bool]:
        """Return a gallery, and whether it had to be created."""
        names.check_gallery_id(name)
        created = False
        try:
            gallery = self.find(name)
        except NotFoundError:
            recipe = self.newest_recipe(detector, recogniser)
            with (
                contextlib.suppress(sa.exc.IntegrityError),
                transaction(self.database, event=event) as change,
            ):
                rows.insert(change.connection, name, recipe)
                change.gallery = rows.find(change.connection, name)
                created = True
            gallery = self.find(name)
        if detector not in (None, gallery.detector) or recogniser not in (None, gallery.recogniser):
            message = (
                f"The gallery exists and uses {gallery.detector} and {gallery.recogniser}. "
                "Only a rebuild changes that."
            )
            raise ConflictError("gallery_exists", message)
        return gallery, created

    def detector(self, name: DetectorName | None = None) -> Detector:
        """Return the named detector, or the best that is installed."""
        return Detector.open(self.settings.model_dir, name)

    def newest_recipe(self, detector: DetectorName | None = None, recogniser: str | None = None) -> Recipe:
        """Return the recipe for a new or rebuilt gallery."""
        try:
            name = self.detector(detector).name
        except UnavailableError as error:  # here the caller chose it, and can choose another
            raise invalid_option(error.message) from None
        return Recipe(name, table.current(self.settings.model_dir, recogniser), self.settings.model_dir)

    def recipe(self, gallery: GalleryRow) -> Recipe:
        """Return this process's recipe for a gallery. After an upgrade it differs from the stored one."""
        if gallery.format > derived.FORMAT:  # rebuilding it would undo the newer version's work
            raise _different_version()
        digest = None if gallery.shipped else gallery.model
        model_dir = self.settings.model_dir
        return Recipe(gallery.detector, table.pinned(model_dir, gallery.recogniser, digest), model_dir)

    def is_outdated(self, gallery: GalleryRow) -> bool:
        """Say whether a gallery has to be rebuilt after an upgrade."""
        return self.recipe(gallery).key != gallery.recipe

    def matching_recipe(self, gallery: GalleryRow) -> Recipe:
        """Return the recipe that a gallery was built with, or refuse."""
        recipe = self.recipe(gallery)
        if recipe.key != gallery.recipe:
            raise _different_version()
        return recipe


def _different_version() -> UnavailableError:
    message = "The gallery was built by another version of warpcore. Run the same one on every host."
    return UnavailableError("different_version", message)


@functools.lru_cache(8)
def _shared(settings: Settings, _process: int) -> Catalog:
    return Catalog(settings)
