"""Enrolling many files: prepared on all cores, stored a batch to a transaction."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sqlalchemy as sa

from warpcore.errors import InputError
from warpcore.imaging.geometry import Box
from warpcore.imaging.load import load_face
from warpcore.results import FileReport, printable
from warpcore.search.threads import compute_pool
from warpcore.store import rows, writing
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow
from warpcore.transfer.archive import Sidecar, read_sidecar, restore
from warpcore.transfer.sources import Entry

BATCH = 32


class Prepared(NamedTuple):
    """A file, ready to be stored or refused."""

    entry: Entry
    outcome: writing.NewFace | FileReport


def prepare_batches(
    catalog: Catalog, gallery: GalleryRow, entries: Iterable[Entry], *, detect: bool
) -> Iterator[list[Prepared]]:
    """Yield the entries in batches. The next batch is prepared while the caller stores one."""
    recipe, detector = catalog.matching_recipe(gallery), catalog.detector(gallery.detector)

    def prepare(entry: Entry) -> Prepared:
        try:
            saved = (
                read_sidecar(entry.sidecar())
                if entry.sidecar
                else Sidecar.model_construct(identity=entry.identity)
            )
            if saved.box:
                face = restore(entry.read(), Box(*saved.box), saved.place)
            else:
                face = load_face(entry.read(), detect=detect, detector=detector)
            return Prepared(entry, writing.prepare(face, saved.identity, saved.metadata, recipe))
        except InputError as error:
            return Prepared(entry, FileReport.refusal(entry.file, entry.identity, error))

    pool, waiting = compute_pool(catalog.settings.threads, "bulk"), iter(entries)
    ahead = [pool.submit(prepare, entry) for entry in itertools.islice(waiting, BATCH)]
    while batch := ahead:
        ahead = [pool.submit(prepare, entry) for entry in itertools.islice(waiting, BATCH)]
        yield [future.result() for future in batch]


def store(catalog: Catalog, connection: sa.Connection, gallery: GalleryRow, prepared: Prepared) -> FileReport:
    """Store one prepared file, in a transaction that `rows.change` has begun."""
    entry, outcome = prepared
    if isinstance(outcome, FileReport):
        return outcome
    face = writing.add(connection, gallery, catalog.matching_recipe(gallery), outcome)
    return FileReport(
        file=printable(entry.file),
        identity=face.identity,
        status="enrolled" if face.created else "duplicate",
        face_id=face.face_id,
    )


def enroll_all(
    catalog: Catalog, gallery: GalleryRow, entries: Iterable[Entry], *, detect: bool
) -> Iterator[FileReport]:
    """Enroll files and report on each, carrying on past bad ones."""
    for batch in prepare_batches(catalog, gallery, entries, detect=detect):
        with catalog.database.write() as connection:
            current = rows.change(connection, gallery.serial)
            reports = [store(catalog, connection, current, prepared) for prepared in batch]
        yield from reports
