"""Enrolling many files: prepared on all cores, stored a batch to a transaction."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from warpcore.errors import InputError
from warpcore.imaging.geometry import Box
from warpcore.imaging.load import load_face
from warpcore.imaging.subject import Pick
from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Signatures
from warpcore.results import FileReport, printable
from warpcore.search.threads import compute_pool
from warpcore.store import names, people, writing
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow
from warpcore.transfer import folders
from warpcore.transfer.archive import Sidecar, read_sidecar, restore
from warpcore.transfer.sources import Entry

BATCH = 32


class Framing(NamedTuple):
    """How to find the face in each photo."""

    detect: bool = True
    pick: Pick | None = None


class Prepared(NamedTuple):
    """A file, ready to be stored or refused."""

    entry: Entry  # with the identity under which to store it
    outcome: writing.NewFace | FileReport | None  # None for an identity without a face
    identity_metadata: dict[str, Any]


def settle(catalog: Catalog, gallery: GalleryRow, entries: Sequence[Entry], framing: Framing) -> list[Entry]:
    """Return the entries with the identities that their faces show, where the paths leave those open."""
    recogniser, detector = catalog.matching_recipe(gallery).recogniser, catalog.detector(gallery.detector)

    @functools.cache
    def signature(entry: Entry) -> Signatures | None:
        try:
            face = load_face(entry.read(), detect=framing.detect, pick=framing.pick, detector=detector)
        except InputError:
            return None
        return None if recogniser.refusal(face) else recogniser.signatures([face])

    def score(first: Entry, second: Entry) -> float | None:
        if (a := signature(first)) is None or (b := signature(second)) is None:
            return None
        return scores.score(float(recogniser.similarities(a[0], b)[0]))

    return folders.settle(entries, score, gallery.recogniser)


def prepare_batches(
    catalog: Catalog, gallery: GalleryRow, entries: Iterable[Entry], framing: Framing
) -> Iterator[list[Prepared]]:
    """Yield the entries in batches. The next batch is prepared while the caller stores one."""
    recipe, detector = catalog.matching_recipe(gallery), catalog.detector(gallery.detector)

    def describe(entry: Entry, saved: Sidecar) -> writing.NewFace:
        if saved.box:
            face = restore(entry.read(), Box(*saved.box), saved.place)
        else:
            face = load_face(
                entry.read(), detect=framing.detect, box=saved.face_at, pick=framing.pick, detector=detector
            )
        return writing.prepare(face, saved.identity, saved.metadata, recipe)

    def prepare(entry: Entry) -> Prepared:
        try:
            saved = (
                read_sidecar(entry.sidecar())
                if entry.sidecar
                else Sidecar.model_construct(identity=entry.identity)
            )
            new = None if saved.faceless else describe(entry, saved)
            named = entry._replace(identity=names.clean_identity(saved.identity))
            return Prepared(named, new, names.clean_metadata(saved.identity_metadata))
        except InputError as error:
            return Prepared(entry, FileReport.refusal(entry.file, entry.identity, error), {})

    pool, waiting = compute_pool(catalog.settings.threads, "bulk"), iter(entries)
    ahead = [pool.submit(prepare, entry) for entry in itertools.islice(waiting, BATCH)]
    while batch := ahead:
        ahead = [pool.submit(prepare, entry) for entry in itertools.islice(waiting, BATCH)]
        yield [future.result() for future in batch]


def store(catalog: Catalog, connection: sa.Connection, gallery: GalleryRow, prepared: Prepared) -> FileReport:
    """Store one prepared file, in a transaction that `rows.change` has begun."""
    entry, outcome, identity_metadata = prepared
    if isinstance(outcome, FileReport):
        return outcome
    fields: dict[str, Any] = {"file": printable(entry.file), "identity": entry.identity}
    if outcome is None or identity_metadata:
        owner, created = people.ensure(connection, gallery, entry.identity)
        people.adopt(connection, owner, identity_metadata)
    if outcome is not None:
        recipe = catalog.matching_recipe(gallery)
        face = writing.add(connection, gallery, recipe, outcome._replace(identity=entry.identity))
        created, fields = face.created, fields | {"face_id": face.face_id, "other_faces": face.other_faces}
    return FileReport(**fields, status="enrolled" if created else "duplicate", notice=entry.notice)


def enroll_all(
    catalog: Catalog, gallery: GalleryRow, entries: Sequence[Entry], framing: Framing
) -> Iterator[FileReport]:
    """Enroll files and report on each, carrying on past bad ones."""
    for batch in prepare_batches(catalog, gallery, settle(catalog, gallery, entries, framing), framing):
        with catalog.change(gallery.serial) as (connection, current):
            reports = [store(catalog, connection, current, prepared) for prepared in batch]
        yield from reports
