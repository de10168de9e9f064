"""A gallery: enrolled faces that can be searched."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from warpcore.access.grants import LOCAL
from warpcore.catalog import Catalog
from warpcore.detection.detect import DetectorName
from warpcore.detection.load import load_face
from warpcore.detection.subject import Pick
from warpcore.errors import ConflictError, UnavailableError
from warpcore.execution.work import Control
from warpcore.gallery.pairs import Comparer
from warpcore.gallery.people import People
from warpcore.gallery.visits import Visits
from warpcore.gallery.watch import Watching
from warpcore.imaging.decode import Source
from warpcore.imaging.face import Face
from warpcore.jobs import bulk, imports, queue, rebuild, reports, review, searches, staging
from warpcore.jobs.indexed import search_indexed
from warpcore.results import (
    Enrollment,
    FileReport,
    GalleryInfo,
    Identification,
    Job,
    Layout,
    Resemblance,
    Review,
    SearchedFile,
    Size,
    Verdict,
)
from warpcore.search.identify import identify
from warpcore.search.liveness import checked_verdict
from warpcore.search.method import Strictness, usable, verify_against
from warpcore.search.query import IDENTIFY_RATE, IdentifyFields, Query, VerifyFields, parse_query
from warpcore.search.stored import Search
from warpcore.settings import Settings
from warpcore.store import names, reading, rows, writing
from warpcore.store.gallery_row import GalleryRow
from warpcore.transfer.archive import ExportPart
from warpcore.transfer.index import Index, open_photos
from warpcore_client.sources.entries import Entry, open_source, photos_only, zip_entries
from warpcore_client.sources.files import is_video

_RESEMBLING = 5  # the most identities that an enrollment names


class Gallery(People, Visits, Watching):
    """Enrolled faces. Every method sees the newest state, and may be called from any thread."""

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
        catalog, event = Catalog.open(settings), LOCAL.event("create_gallery")
        return cls(
            catalog, catalog.create(name, detector, recogniser, event)[0] if create else catalog.find(name)
        )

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
        face = load_face(
            image, detect=detect, box=box, pick=pick, detector=self.catalog.detector(row.detector)
        )
        new = writing.prepare(face, identity, metadata, self.catalog.matching_recipe(row))
        resembles = self._resemblances(row, new)
        with self._change("enroll") as change:
            stored = writing.add(change, self.catalog.matching_recipe(change.gallery), new)
        return self._shown(stored, metadata=new.columns["metadata"]).model_copy(
            update={"resembles": resembles, "image_size": Size.of(face.image_size)}
        )

    def enroll_from(
        self,
        source: str | os.PathLike[str],
        *,
        detect: bool = True,
        pick: Pick | None = None,
        layout: Layout | None = None,
    ) -> list[FileReport]:
        """Enroll a folder per person, a flat folder, a zip or a CSV file, and report on each file.

        With `layout="folders"` each folder is one person, and with `"files"` each file names its person.
        Without it the faces decide, and files in doubt fail with `unclear_layout`.
        """
        with open_source(Path(source)) as entries:
            return list(self.enroll_files(entries, detect=detect, pick=pick, layout=layout))

    def enroll_files(
        self, entries: Sequence[Entry], *, detect: bool, pick: Pick | None, layout: Layout | None = None
    ) -> Iterator[FileReport]:
        """Do the same for files that are already listed, and yield each report as it comes."""
        framing, row = bulk.Framing(detect, pick), self.newest()
        named = bulk.named_by_faces(self.catalog, row, entries, framing, layout)
        return bulk.enroll_all(self._executor().here(), row, named, framing, self.by.event("import"))

    def identify(self, *images: Source | Face, detect: bool = True, **options: Any) -> Identification:
        """Rank the identities for every face in some images.

        Args:
            images: Each as for `enroll`. Those without a usable face are listed in the reply's `skipped`.
            detect: False takes each whole image as a ready crop.
            options: `algorithm` (by default `cascade`), that algorithm's own options, `search`, `top_k`
                (5), either `false_match_rate` (0.01) or `threshold`, and `liveness` (`off` or `passive`).

        Example:
            >>> [result.match for result in gallery.identify("door.jpg").results]  # doctest: +SKIP
            ['Ada', None]
        """
        query, executor = parse_query(options, IdentifyFields), self._executor()._replace(fall_back=False)
        return identify(executor, self.catalog.find(self.serial), self.newest, images, detect, query)

    def identify_from(
        self,
        source: str | os.PathLike[str],
        *,
        detect: bool = True,
        index: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> Iterator[SearchedFile]:
        """Yield who is in each photo of a folder or a zip. `options` are as for `identify`.

        `index` names a file that keeps the photos' signatures, so that none is described twice.

        Example:
            >>> [found.file for found in gallery.identify_from("party/") if found.results]  # doctest: +SKIP
            ['1.jpg', '3.jpg']
        """
        with open_photos(source, index) as (entries, opened):
            yield from self.identify_files(entries, detect, options, opened)

    def identify_files(
        self, entries: Sequence[Entry], detect: bool, options: dict[str, Any], index: Index | None = None
    ) -> Iterator[SearchedFile]:
        """Do the same for files that are already listed."""
        executor = self._executor().here()
        if index:
            photos = search_indexed(executor, self.newest, entries, detect, options, index)
        else:
            photos = searches.search_entries(executor, self.newest, entries, detect, options)
        for entry, found in zip(entries, photos, strict=True):
            video = entry.path if detect and is_video(entry.file) else None
            yield self._searched_video(found.file, video, options) if video else found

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
        with self._snapshot() as (connection, row):
            method = query.method(lambda: self.catalog.matching_recipe(row).recogniser)
            owner = reading.identity_serial(connection, row, identity) or 0
            stored = reading.after(connection, row, 0, None, method.column, owner=owner)
        if not stored:
            raise reading.unknown_identity()
        face = usable(
            method, load_face(image, detect=detect, box=box, detector=self.catalog.detector(row.detector))
        )
        references = [method.from_stored(value) for _, value in stored]
        verdict = verify_against(method, method.templates([face])[0], references, query.strictness)
        return checked_verdict(verdict, query, self.catalog.settings.model_dir, [image], [face])

    def comparer(self, options: dict[str, Any]) -> Comparer:
        """Return what finds and compares faces with the gallery's models. `options` are those of `verify`."""
        query, row = parse_query(options, VerifyFields), self.newest()
        method = query.method(lambda: self.catalog.recipe(row).recogniser)
        return Comparer(self.catalog.detector(row.detector), method, query, self.catalog.settings.model_dir)

    def rebuild(
        self,
        detector: DetectorName | None = None,
        progress: Callable[[int], object] = lambda _: None,
        *,
        recogniser: str | None = None,
    ) -> GalleryInfo:
        """Describe the stored faces anew, by default with the best installed detector and recogniser.

        `progress` is given the number of faces that are done since it was last called.
        """
        job, counted = self.start_rebuild(detector, recogniser).id, [0]

        def report(done: int, _total: int) -> None:
            progress(done - counted.pop())
            counted.append(done)

        try:
            self.wait(job, control=self.control or Control(progress=report))
        except KeyboardInterrupt:
            self.jobs.cancel(job)
            raise
        return self.info()

    def review(self) -> Review:
        """Find identities that seem one person, and faces that seem filed under the wrong identity."""
        found = review.findings(self.jobs, self._executor(), self.serial)
        with self._snapshot() as (connection, row):
            return reports.named_review(connection, row, found, slice(None))

    def start_import(
        self,
        archive: IO[bytes],
        *,
        detect: bool = True,
        pick: Pick | None = None,
        layout: Layout | None = None,
        unwrap: bool = True,
        hold: bool = False,
        key: str | None = None,
    ) -> Job:
        """Queue the import of a zip. Here and below, the same idempotency `key` gives the same job again."""
        framing = bulk.Framing(detect, pick)
        return self.jobs.get(
            imports.stage(
                self.jobs, self.newest(), zip_entries(archive, unwrap=unwrap), framing, layout, hold, key
            )
        )

    def start_search(
        self, archive: IO[bytes], *, detect: bool = True, key: str | None = None, **options: Any
    ) -> Job:
        """Queue `identify_from` for a zip."""
        parse_query(options, IdentifyFields)
        self.catalog.detector(self.catalog.find(self.serial).detector)
        entries = photos_only(zip_entries(archive))
        return self.jobs.get(
            staging.stage(self.jobs, "search", self.serial, entries, key, detect=detect, options=options)
        )

    def start_review(self, key: str | None = None) -> Job:
        """Queue `review`."""
        return self.jobs.get(self.jobs.create("review", self.serial, key=key, total=len(self))[0])

    def start_rebuild(
        self, detector: DetectorName | None = None, recogniser: str | None = None, key: str | None = None
    ) -> Job:
        """Queue `rebuild`."""
        recipe = self.catalog.newest_recipe(detector, recogniser)
        return self.jobs.get(rebuild.start(self.jobs, self.catalog.find(self.serial), recipe, key))

    def wait(self, job: str, seconds: float = math.inf, control: Control | None = None) -> Job:
        """Run a job unless another process does. Return it once done or out of time, or raise its error."""
        found = queue.wait(self.jobs, job, control or self._executor().control, seconds)
        if found.state == "cancelled":
            raise ConflictError("cancelled", "The job was cancelled.")
        if found.error:
            raise UnavailableError(found.error.code, found.error.detail)
        return found

    def export_part(self, after: str | None = None) -> ExportPart:
        """Return a zip of up to 10,000 faces; its `next` is the `after` of the following one."""
        part = ExportPart(self.catalog, self.serial, names.start_of(after))
        with self._change("export"):  # nothing leaves unless its event is stored
            return part

    def export(self) -> Iterator[ExportPart]:
        """Yield zips that together hold the gallery, each as an iterable of bytes."""
        yield (part := self.export_part())
        while part.next:
            yield (part := self.export_part(part.next))

    def _resemblances(self, row: GalleryRow, new: writing.NewFace) -> list[Resemblance]:
        """Return the other identities that a new face matches. Enrolling needs no worker."""
        query = Query(None, Strictness(IDENTIFY_RATE), 1 + _RESEMBLING)
        (ranking,) = Search(self._executor().here(), self.newest, query, row).rank(
            lambda now, method: [method.from_stored(new.derived_by(self.catalog.recipe(now))["signature"])]
        )
        return [
            Resemblance(identity=found.identity, face_id=found.face_id, score=found.score)
            for found in ranking.candidates
            if found.identity != new.identity and found.score >= (ranking.judgement.threshold or 0)
        ][:_RESEMBLING]
