"""A gallery: enrolled faces that can be searched."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from warpcore.detection.detect import Detector, DetectorName
from warpcore.detection.load import load_face
from warpcore.detection.subject import Pick
from warpcore.errors import InputError, invalid_option
from warpcore.imaging.decode import Source
from warpcore.imaging.face import Face
from warpcore.jobs import bulk, review, searches
from warpcore.jobs.rebuild import rebuild, up_to_date
from warpcore.jobs.spreading import Crew
from warpcore.results import (
    AddedIdentity,
    Appearance,
    Enrollment,
    FacePage,
    FileReport,
    GalleryInfo,
    Identification,
    IdentityInfo,
    IdentityPage,
    Review,
    SearchedFile,
    StoredFace,
    Verdict,
)
from warpcore.search.identify import Probes, find_probes, identify, resemblances
from warpcore.search.method import usable, verify_against
from warpcore.search.query import IdentifyFields, Query, VerifyFields, parse_query
from warpcore.search.threads import ThreadRunner
from warpcore.search.work import Control, Runner
from warpcore.settings import Settings
from warpcore.store import names, people, reading, rows, writing
from warpcore.store.catalog import Catalog
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.name_index import Order
from warpcore.transfer.archive import ExportPart
from warpcore.transfer.sources import open_source, photos_only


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
        recogniser: str | None = None,
        settings: Settings | None = None,
    ) -> "Gallery":
        """Open a gallery in the data folder.

        Args:
            name: 1 to 64 of `A-Z a-z 0-9 . _ -`.
            create: Whether to create a missing gallery, or to raise.
            detector: For a new gallery, `yunet` or `viola-jones`; by default the best that is installed.
            recogniser: Likewise `sface`, `codebook` or the name of a network in the model folder.
            settings: By default those of the environment.

        Example:
            >>> gallery = warpcore.Gallery.open("staff")  # doctest: +SKIP
        """
        catalog = Catalog.open(settings)
        return cls(catalog, catalog.create(name, detector, recogniser)[0] if create else catalog.find(name))

    def info(self) -> GalleryInfo:
        """Return the gallery's counts, detector, recogniser and model."""
        return rows.info(self.catalog.find(self.serial))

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
        pick: Pick | None = None,
    ) -> Enrollment:
        """Store the one face in an image. The same image and identity again change nothing.

        Args:
            image: A `Face`, a path, bytes, or an array of shape (rows, columns) or (rows, columns, 3).
            identity: The person's name.
            metadata: Anything that JSON can hold.
            detect: False takes the whole image, or the box, as the face.
            box: (x, y, width, height) of the face, to pick it among several.
            pick: "largest" takes the largest of several faces.

        Example:
            >>> gallery.enroll("ada.jpg", "Ada", metadata={"desk": 4}).created  # doctest: +SKIP
            True
        """
        identity, row = names.clean_identity(identity), self.newest()
        face = load_face(image, detect=detect, box=box, pick=pick, detector=self._detector(row))
        new = writing.prepare(face, identity, metadata, self.catalog.matching_recipe(row))
        resembles = resemblances(self.catalog, row, new)
        with self.catalog.change(self.serial) as (connection, row):
            stored = writing.add(connection, row, self.catalog.matching_recipe(row), new)
        return stored.model_copy(update={"resembles": resembles})

    def enroll_from(
        self, source: str | os.PathLike[str], *, detect: bool = True, pick: Pick | None = None
    ) -> list[FileReport]:
        """Enroll a folder per person, a flat folder, a zip or a CSV file, and report on each file."""
        with open_source(Path(source)) as entries:
            return list(bulk.enroll_all(self._crew(), self.newest(), entries, bulk.Framing(detect, pick)))

    def identify(self, *images: Source | Face, detect: bool = True, **options: Any) -> Identification:
        """Rank the identities for every face in some images.

        Args:
            images: Each as for `enroll`. Those without a usable face are listed in the reply's `skipped`.
            detect: False takes each whole image as a ready crop.
            options: `algorithm` (by default `cascade`), that algorithm's own options, `search`, `top_k`
                (5), and either `false_match_rate` (0.01) or `threshold`.

        Example:
            >>> [result.match for result in gallery.identify("door.jpg").results]  # doctest: +SKIP
            ['Ada', None]
        """
        query, control = parse_query(options, IdentifyFields), Control()
        return self.search(self.find_probes(images, query, detect=detect), query, control)

    def identify_from(
        self, source: str | os.PathLike[str], *, detect: bool = True, **options: Any
    ) -> Iterator[SearchedFile]:
        """Yield who is in each photo of a folder or a zip. `options` are as for `identify`.

        Example:
            >>> [found.file for found in gallery.identify_from("party/") if found.results]  # doctest: +SKIP
            ['1.jpg', '3.jpg']
        """
        with open_source(Path(source)) as entries:
            yield from searches.search_entries(
                self._crew(), self.serial, photos_only(entries), detect, options
            )

    def identify_video(
        self, video: str | os.PathLike[str], *, every: float = 0.5, **options: Any
    ) -> list[Appearance]:
        """Say who appears in a video file from when to when, from one frame in `every` seconds."""
        return searches.search_video(self._crew(), self.serial, Path(video), every, options)

    def find_probes(self, images: Sequence[Source | Face], query: Query, *, detect: bool) -> Probes:
        """The first half of `identify`."""
        return find_probes(self.catalog, self.newest(), images, query, detect=detect)

    def search(self, probes: Probes, query: Query, control: Control) -> Identification:
        """The second half of `identify`, which `control` follows and can stop."""
        return identify(self.catalog, self._runner, self.newest, probes, query, control)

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
        query = parse_query(options, VerifyFields)
        self.newest()
        with self.catalog.snapshot(self.serial) as (connection, row):
            method = query.method(lambda: self.catalog.matching_recipe(row).recogniser)
            owner = reading.identity_serial(connection, row, identity) or 0
            stored = reading.after(connection, row, 0, None, method.column, owner=owner)
        if not stored:
            raise reading.unknown_identity()
        face = usable(method, load_face(image, detect=detect, box=box, detector=self._detector(row)))
        references = [method.from_stored(value) for _, value in stored]
        return verify_against(method, method.templates([face])[0], references, query.strictness)

    def faces(self, *, identity: str | None = None, after: str | None = None, limit: int = 100) -> FacePage:
        """List faces, of one identity if it is named."""
        with self.catalog.snapshot(self.serial) as (connection, row):
            return reading.face_page(connection, row, identity, names.start_of(after), limit)

    def identities(
        self, *, q: str | None = None, order: Order = "enrollment", after: str | None = None, limit: int = 100
    ) -> IdentityPage:
        """List identities.

        Args:
            q: Part of a name. Case, accents and the difference between `_` and a space are ignored.
            order: `enrollment` or `name`.
            after: The `next` of the previous page.
            limit: The most identities on a page.
        """
        if order not in ("enrollment", "name"):
            raise invalid_option("order: choose enrollment or name.")
        with self.catalog.snapshot(self.serial) as (connection, row):
            return reading.identity_page(connection, row, q or "", order, after, limit)

    def identity_info(self, identity: str) -> IdentityInfo:
        """Return an identity's metadata and number of faces."""
        with self.catalog.snapshot(self.serial) as (connection, row):
            if not (serial := reading.identity_serial(connection, row, identity)):
                raise reading.unknown_identity()
            return reading.identity_infos(connection, [serial])[0]

    def add_identity(self, identity: str, *, metadata: Mapping[str, Any] | None = None) -> AddedIdentity:
        """Make an identity exist, with or without faces, until it is deleted, and set its metadata."""
        identity, cleaned = names.clean_identity(identity), _cleaned(metadata)
        with self.catalog.change(self.serial) as (connection, row):
            serial, created = people.ensure(connection, row, identity)
            people.keep(connection, serial, cleaned)
            info = reading.identity_infos(connection, [serial])[0]
        if cleaned is not None and not created:
            self.catalog.wipe()
        return AddedIdentity(**dict(info), created=created)

    def edit_identity(
        self,
        identity: str,
        *,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        merge: bool = False,
    ) -> IdentityInfo:
        """Rename an identity, merge it into another, or replace its metadata. Faces keep their ids.

        Args:
            identity: Its present name.
            name: Its new name. The old one is erased.
            metadata: Replaces the identity's own.
            merge: If another identity has the new name, give it the faces instead of raising. It also
                gains the keys of the metadata that it lacks.

        Example:
            >>> gallery.edit_identity("Adda", name="Ada", merge=True).faces  # doctest: +SKIP
            3
        """
        if name is None and metadata is None:
            raise invalid_option("Give a name or metadata.")
        name, cleaned = None if name is None else names.clean_identity(name), _cleaned(metadata)
        with self.catalog.change(self.serial) as (connection, row):
            serial = people.edit(connection, row, identity, name, cleaned, merge=merge)
            info = reading.identity_infos(connection, [serial])[0]
        self.catalog.wipe()
        return info

    def edit_face(
        self, face_id: str, *, identity: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> StoredFace:
        """Move a face to an identity, which may be new, or replace the face's metadata. It keeps its id."""
        if identity is None and metadata is None:
            raise invalid_option("Give an identity or metadata.")
        identity, cleaned = None if identity is None else names.clean_identity(identity), _cleaned(metadata)
        with self.catalog.change(self.serial) as (connection, row):
            writing.edit_face(connection, row, serial := names.serial_of(face_id), identity, cleaned)
            face = reading.stored_face(connection, row, serial)
        self.catalog.wipe()
        return face

    def face_info(self, face_id: str) -> StoredFace:
        """Return a face's identity, box and metadata."""
        with self.catalog.snapshot(self.serial) as (connection, row):
            return reading.stored_face(connection, row, names.serial_of(face_id))

    def face(self, face_id: str) -> Face:
        """Return a stored face, for `warpcore.warp` for example."""
        return reading.as_face(self._read(face_id, *reading.FACE_COLUMNS))

    def image(self, face_id: str) -> bytes:
        """Return a face's stored pixels as a PNG."""
        return bytes(self._read(face_id, "pixels").pixels)

    def delete(self, face_id: str | None = None, *, identity: str | None = None) -> int:
        """Erase one face, or an identity with all its faces. Return the number of faces erased."""
        if (face_id is None) == (identity is None):
            raise InputError("invalid_input", "Name either a face id or an identity to delete.")
        with self.catalog.change(self.serial) as (connection, row):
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
        self,
        detector: DetectorName | None = None,
        progress: Callable[[int], object] = lambda _: None,
        *,
        recogniser: str | None = None,
    ) -> GalleryInfo:
        """Describe the stored faces anew, by default with the best installed detector and recogniser.

        `progress` is given the number of faces in each finished batch.
        """
        recipe = self.catalog.newest_recipe(detector, recogniser)
        with self.catalog.upgrade_lock:
            return rows.info(rebuild(self._crew(), self.catalog.find(self.serial), recipe, progress))

    def review(self) -> Review:
        """Find identities that seem one person, and faces that seem filed under the wrong identity."""
        return review.review(self._crew(), self.serial)

    def export_part(self, after: str | None = None) -> ExportPart:
        """Return a zip of up to 10,000 faces; its `next` is the `after` of the following one."""
        return ExportPart(self.catalog, self.serial, names.start_of(after))

    def export(self) -> Iterator[ExportPart]:
        """Yield zips that together hold the gallery, each as an iterable of bytes."""
        yield (part := self.export_part())
        while part.next:
            yield (part := self.export_part(part.next))

    def newest(self) -> GalleryRow:
        """Return the newest version, first rebuilding a gallery that an upgrade has outdated."""
        return up_to_date(self.catalog, self.serial)

    def _crew(self) -> Crew:
        return Crew.of(self.catalog, self._runner)

    def _detector(self, row: GalleryRow) -> Detector:
        return self.catalog.detector(row.detector)

    def _read(self, face_id: str, *columns: str) -> reading.Row:
        with self.catalog.snapshot(self.serial) as (connection, row):
            return reading.one(connection, row, names.serial_of(face_id), *columns)


def _cleaned(metadata: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """None leaves the stored metadata alone."""
    return None if metadata is None else names.clean_metadata(metadata)
