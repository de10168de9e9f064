"""A gallery: enrolled faces that can be searched."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from warpcore import limits
from warpcore.errors import InputError, UnavailableError, naming, too_large
from warpcore.gallery import bulk, names, reading, rows, writing
from warpcore.gallery.archive import ExportPart
from warpcore.gallery.catalog import Catalog
from warpcore.gallery.derived import read_crop, read_template
from warpcore.gallery.rebuild import rebuild
from warpcore.gallery.rows import GalleryRow
from warpcore.gallery.sources import open_source
from warpcore.imaging.decode import Source
from warpcore.imaging.detect import Detector, DetectorName
from warpcore.imaging.face import Face
from warpcore.imaging.load import load_face, load_faces
from warpcore.recognition.query import Choice, Query, SearchChoice, decide, parse_query
from warpcore.recognition.search import Search
from warpcore.recognition.threads import ThreadRunner, compute_pool
from warpcore.recognition.verify import verify_by_cascade, verify_by_energy
from warpcore.recognition.work import Control, Runner
from warpcore.results import (
    Enrollment,
    FacePage,
    FileReport,
    GalleryInfo,
    Identification,
    IdentityPage,
    Rectangle,
    Result,
    Stats,
    StoredFace,
    Verdict,
)
from warpcore.settings import Settings

Probe = tuple[int, Face]  # the index of its image, and a face in it


class Gallery:
    """Enrolled faces. Every method sees the newest state, and may be called from any thread."""

    def __init__(self, catalog: Catalog, row: GalleryRow, runner: Runner | None = None) -> None:
        self.catalog, self.serial, self.id = catalog, row.serial, row.id
        self._runner = runner or ThreadRunner(catalog)

    @classmethod
    def open(
        cls,
        name: str,
        *,
        create: bool = True,
        detector: DetectorName | None = None,
        settings: Settings | None = None,
    ) -> "Gallery":
        """Open a gallery in the data folder, creating it if it is missing."""
        catalog = Catalog.open(settings)
        return cls(catalog, catalog.create(name, detector)[0] if create else catalog.find(name))

    def info(self) -> GalleryInfo:
        """Return the gallery's counts, detector and model."""
        return self.catalog.find(self.serial).info()

    def __len__(self) -> int:
        return self.info().faces

    def __bool__(self) -> bool:
        return True

    def enroll(
        self,
        image: Source | Face,
        identity: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        detect: bool = True,
        box: Sequence[float] | None = None,
    ) -> Enrollment:
        """Store the one face in an image. The same image and identity again change nothing."""
        identity, row = names.clean_identity(identity), self.newest()
        face = load_face(image, detect=detect, box=box, detector=self._detector(row))
        new = writing.prepare(face, identity, metadata, self.catalog.matching_recipe(row))
        with self.catalog.database.write() as connection:
            row = rows.change(connection, self.serial)
            return writing.add(connection, row, self.catalog.matching_recipe(row), new)

    def enroll_from(self, source: str | os.PathLike[str], *, detect: bool = True) -> list[FileReport]:
        """Enroll a folder per person, a flat folder, a zip or a CSV file, and report on each file."""
        with open_source(Path(source)) as entries:
            return list(bulk.enroll_all(self.catalog, self.newest(), entries, detect=detect))

    def identify(self, *images: Source | Face, detect: bool = True, **options: Any) -> Identification:
        """Rank the identities for every face in some images.

        `options` are `algorithm` (by default `cascade`), that algorithm's own options, `search`,
        `top_k`, and either `false_match_rate` (by default 0.01) or `threshold`.
        """
        query, control = parse_query(options, SearchChoice), Control()
        return self.search(self.find_probes(images, detect=detect), query, control)

    def find_probes(self, images: Sequence[Source | Face], *, detect: bool) -> list[Probe]:
        """The first half of `identify`."""
        if not images:
            raise InputError("invalid_input", "Give at least one image.")
        if len(images) > limits.REQUEST_IMAGES:
            raise too_large("The number of images", str(limits.REQUEST_IMAGES))
        detector, probes = self._detector(self.newest()), list[Probe]()

        def find(index: int) -> list[Face]:
            with naming(f"Image {index}" if len(images) > 1 else ""):
                return load_faces(images[index], detect=detect, detector=detector)

        for index, found in enumerate(
            compute_pool(self.catalog.settings.threads).map(find, range(len(images)))
        ):
            probes += [(index, face) for face in found]
            if len(probes) > limits.REQUEST_FACES:
                raise too_large("The number of faces", str(limits.REQUEST_FACES))
        return probes

    def search(self, probes: Sequence[Probe], query: Query, control: Control) -> Identification:
        """The second half of `identify`, which `control` follows and can stop."""
        row, results, warped, seen = self.newest(), [], 0, 0
        for number, (index, face) in enumerate(probes):
            while True:
                control.check()
                control.done, control.total = number * row.faces, len(probes) * row.faces
                if ranking := Search(self.catalog, self._runner, row, query, control).rank(face):
                    break
                spoilt, row = row, self.newest()
                if row == spoilt:  # nothing was deleted, so trying again would never end
                    message = "A cache does not match the database. Delete `cache` in each data folder."
                    raise UnavailableError("storage_unavailable", message)
            candidates, threshold = ranking.candidates, ranking.threshold
            decision = decide(candidates[0].score if candidates else None, threshold)
            match = candidates[0].identity if decision == "match" else None
            box = Rectangle.around(face.box)
            results.append(
                Result(
                    image=index,
                    box=box,
                    decision=decision,
                    match=match,
                    threshold=threshold,
                    candidates=candidates,
                )
            )
            warped, seen = warped + ranking.warped, seen + max(row.faces, ranking.warped)
        elapsed = round((time.monotonic() - control.started) * 1000, 1)
        stats = Stats(
            faces=row.faces,
            warped=warped,
            pruned=seen - warped,
            workers=len(control.workers),
            elapsed_ms=elapsed,
        )
        return Identification(results=results, stats=stats)

    def verify(
        self,
        image: Source | Face,
        identity: str,
        *,
        detect: bool = True,
        box: Sequence[float] | None = None,
        **options: Any,
    ) -> Verdict:
        """Say whether an image shows an enrolled identity. `options` are as for `warpcore.verify`."""
        query, row = parse_query(options, Choice), self.newest()
        with self.catalog.database.read() as connection:
            owner = reading.identity_serial(connection, row, identity) or 0
            stored = reading.after(connection, row, 0, None, "signature", "detail", "crop", owner=owner)
        if not stored:
            raise reading.unknown_identity()
        probe = load_face(image, detect=detect, box=box, detector=self._detector(row))
        if query.options:
            return verify_by_energy(
                probe.crop, [read_crop(face.crop) for face in stored], query, query.options
            )
        templates = [read_template(face.signature, face.detail) for face in stored]
        return verify_by_cascade(self.catalog.matching_recipe(row).model, probe, templates, query)

    def faces(self, *, identity: str | None = None, after: str | None = None, limit: int = 100) -> FacePage:
        """List faces, of one identity if it is named."""
        with self.catalog.database.read() as connection:
            return reading.face_page(
                connection, rows.find(connection, self.serial), identity, _start(after), limit
            )

    def identities(self, *, after: str | None = None, limit: int = 100) -> IdentityPage:
        """List identities."""
        with self.catalog.database.read() as connection:
            return reading.identity_page(connection, rows.find(connection, self.serial), _start(after), limit)

    def describe(self, face_id: str) -> StoredFace:
        """Return a face's identity, box and metadata."""
        with self.catalog.database.read() as connection:
            return reading.stored_face(
                connection, rows.find(connection, self.serial), names.serial_of(face_id)
            )

    def face(self, face_id: str) -> Face:
        """Return a stored face, for `warpcore.warp` for example."""
        return reading.as_face(self._read(face_id, *reading.WHOLE))

    def image(self, face_id: str) -> bytes:
        """Return a face's stored pixels as a PNG."""
        return bytes(self._read(face_id, "pixels").pixels)

    def delete(self, face_id: str | None = None, *, identity: str | None = None) -> int:
        """Erase one face, or an identity with all its faces. Return the number of faces erased."""
        if (face_id is None) == (identity is None):
            raise InputError("invalid_input", "Name either a face id or an identity to delete.")
        with self.catalog.database.write() as connection:
            row = rows.change(connection, self.serial)
            if face_id is not None:
                erased = writing.erase_face(connection, row, names.serial_of(face_id))
            else:
                erased = writing.erase_identity(connection, row, names.clean_identity(identity or ""))
        self.catalog.wipe()
        return erased

    def drop(self) -> None:
        """Erase the whole gallery."""
        self.catalog.delete(self.serial)

    def rebuild(
        self, detector: DetectorName | None = None, progress: Callable[[int], object] = int
    ) -> GalleryInfo:
        """Move to the newest model and to a detector, by default the best that is installed."""
        recipe = self.catalog.newest_recipe(detector)
        with self.catalog.upgrade_lock:
            return rebuild(self.catalog, self.catalog.find(self.serial), recipe, progress).info()

    def export_part(self, after: str | None = None) -> ExportPart:
        """Return a zip of up to 10,000 faces; its `next` is the `after` of the following one."""
        return ExportPart(self.catalog.database, self.catalog.find(self.serial), _start(after))

    def export(self) -> Iterator[ExportPart]:
        """Yield zips that together hold the gallery, each as an iterable of bytes."""
        yield (part := self.export_part())
        while part.next:
            yield (part := self.export_part(part.next))

    def newest(self) -> GalleryRow:
        """Return the newest version, first rebuilding a gallery that an upgrade has outdated."""
        row = self.catalog.find(self.serial)
        if self.catalog.recipe(row).key == row.recipe:
            return row
        with self.catalog.upgrade_lock:
            row = self.catalog.find(self.serial)
            recipe = self.catalog.recipe(row)
            return row if recipe.key == row.recipe else rebuild(self.catalog, row, recipe)

    def _detector(self, row: GalleryRow) -> Detector:
        return self.catalog.detector(row.detector)

    def _read(self, face_id: str, *columns: str) -> reading.Row:
        with self.catalog.database.read() as connection:
            return reading.one(
                connection, rows.find(connection, self.serial), names.serial_of(face_id), *columns
            )


def _start(after: str | None) -> int:
    return names.serial_of(after) if after else 0
