"""All the caches of one host."""

import functools
from pathlib import Path

from warpcore.caches import cache
from warpcore.caches.cache import Cache
from warpcore.store import rows
from warpcore.store.database import Database
from warpcore.store.gallery_row import GalleryRow

_MAPPED = 32  # galleries; each keeps four to nine files open, and a process may usually have 1,024


class Caches:
    """Opens the caches, keeping the recently used ones mapped, and wipes what has been erased."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder, self._database = folder, database
        self._recent = functools.lru_cache(_MAPPED)(self._open)
        self._purged: dict[str, str] = {}  # each layout's stamp at the last purge

    def of(self, gallery: GalleryRow) -> Cache:
        """Return a gallery's cache."""
        return self._recent(gallery.layout, gallery.signature_size)

    def purge(self) -> None:
        """Wipe everything that has been erased from the database."""
        # Listed first: a cache that appears later belongs to a gallery that this query might miss.
        layouts, purged = {path.name for path in self._folder.glob("*/")}, self._purged
        with self._database.connect() as connection:
            current = {gallery.layout: gallery for gallery in rows.every(connection)}
        for layout in layouts - current.keys():
            cache.remove(self._folder / layout)
        if (layouts | purged.keys()) - current.keys():
            self._recent.cache_clear()  # a removed file stays on the disk while it is mapped
        for gallery in (current[layout] for layout in layouts & current.keys()):
            if purged.get(gallery.layout) != gallery.stamp:
                self._open(gallery.layout, gallery.signature_size).purge(gallery)
        self._purged = {layout: gallery.stamp for layout, gallery in current.items()}

    def _open(self, layout: str, signature_size: int) -> Cache:
        return Cache(self._folder / layout, self._database, signature_size)
