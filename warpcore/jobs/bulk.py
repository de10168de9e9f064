"""Enrolling many files: prepared by workers or threads, stored a batch to a transaction."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from warpcore.catalog import Catalog
from warpcore.detection.load import load_face
from warpcore.detection.subject import Pick
from warpcore.errors import InputError
from warpcore.execution.executor import Executor
from warpcore.jobs.photo_tasks import EnrollWork, Staged, Upload
from warpcore.jobs.spreading import batches, each
from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Signatures
from warpcore.results import Failure, FileReport, Layout, printable
from warpcore.store import names, people, reading, writing
from warpcore.store.events import Entry as Event
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.transaction import Change, transaction
from warpcore.transfer import folders
from warpcore.transfer.archive import Sidecar, read_sidecar
from warpcore.transfer.regions import with_regions
from warpcore_client.sources.entries import Entry

T = TypeVar("T")

_ELSEWHERE = "The gallery already has this face under another name. Move it if that name is wrong."


class Framing(NamedTuple):
    """How to find the face in each photo."""

    detect: bool = True
    pick: Pick | None = None


class Prepared(NamedTuple):
    """A file, ready to be stored or refused."""

    entry: Entry  # with the identity under which to store it
    outcome: writing.NewFace | FileReport | None  # None for an identity without a face
    identity_metadata: dict[str, Any]


def named_by_faces(
    catalog: Catalog, gallery: GalleryRow, entries: Sequence[Entry], framing: Framing, layout: Layout | None
) -> list[Entry]:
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

    return folders.settle(entries if layout else with_regions(entries), score, gallery.recogniser, layout)


def prepare(
    executor: Executor, gallery: GalleryRow, files: Iterable[tuple[T, Entry, Staged | None]], framing: Framing
) -> Iterator[tuple[T, Prepared]]:
    """Describe files in order. Each comes with a label, and with its place in SQL if it waits there."""
    executor.catalog.matching_recipe(gallery)
    work = EnrollWork(gallery=gallery, **framing._asdict())

    def uploads() -> Iterator[tuple[tuple[T, Entry, Sidecar | None], Upload | Failure | None]]:
        for label, entry, staged in files:
            try:
                saved = _checked_sidecar(entry)
                framed = saved.model_dump(include={"face_at", "region", "box", "place"})
                upload = None if saved.faceless else Upload(source=staged or entry.read(), **framed)
            except InputError as error:
                yield (label, entry, None), Failure.of(error)
            else:
                yield (label, entry, saved), upload

    for (label, entry, saved), outcome in each(executor, lambda: work, uploads()):
        if saved is None or isinstance(outcome, Failure):
            yield label, Prepared(entry, FileReport.refusal(entry.file, entry.identity, outcome), {})
        else:
            new = outcome and outcome.named(saved.identity, saved.metadata)
            yield label, Prepared(entry._replace(identity=saved.identity), new, saved.identity_metadata)


def _checked_sidecar(entry: Entry) -> Sidecar:
    saved = (
        read_sidecar(entry.sidecar()) if entry.sidecar else Sidecar.model_construct(identity=entry.identity)
    )
    cleaned = {
        "identity": names.clean_identity(saved.identity),
        "metadata": names.clean_metadata(saved.metadata),
        "identity_metadata": names.clean_metadata(saved.identity_metadata),
    }
    return saved.model_copy(update=cleaned)


def newest_face(catalog: Catalog, gallery: GalleryRow) -> int:
    """Return the serial up to which faces are older than an import that begins now."""
    with catalog.database.connect() as connection:
        return reading.newest_face(connection, gallery)


def store(catalog: Catalog, change: Change, prepared: Prepared, earlier: int) -> FileReport:
    """Store one prepared file, unless a face up to the serial `earlier` has its picture.

    That face may have been renamed or moved, which a collection must not undo. But where one collection has
    a photo under two names, neither is known to be right, so both are stored, for a review to find.
    """
    entry, outcome, identity_metadata = prepared
    if isinstance(outcome, FileReport):
        return outcome
    fields: dict[str, Any] = {"file": printable(entry.file), "identity": entry.identity}
    if outcome is not None and earlier:
        holders = reading.with_digest(change.connection, change.gallery, outcome.columns["digest"])
        if entry.identity not in holders and holders and min(holders.values()) <= earlier:
            fields |= {"face_id": names.face_id(min(holders.values())), "other_faces": outcome.others}
            return FileReport(**fields, status="duplicate", notice=_ELSEWHERE)
    if outcome is None or identity_metadata:
        owner, created = people.ensure(change, entry.identity)
        people.adopt(change, owner, identity_metadata)
    if outcome is not None:
        recipe = catalog.matching_recipe(change.gallery)
        face = writing.add(change, recipe, outcome._replace(identity=entry.identity))
        created, fields = face.created, fields | {"face_id": face.face_id, "other_faces": face.other_faces}
    return FileReport(**fields, status="enrolled" if created else "duplicate", notice=entry.notice)


def enroll_all(
    executor: Executor, gallery: GalleryRow, entries: Sequence[Entry], framing: Framing, event: Event
) -> Iterator[FileReport]:
    """Enroll files and report on each, carrying on past bad ones. The event commits with the first batch."""
    catalog, files = executor.catalog, ((None, entry, None) for entry in entries)
    earlier = newest_face(catalog, gallery)
    with batches(prepare(executor, gallery, files, framing)) as prepared:
        for number, batch in enumerate(prepared):
            with transaction(catalog.database, gallery.serial, None if number else event) as change:
                reports = [store(catalog, change, file, earlier) for _, file in batch]
                change.faces.clear()
            yield from reports
