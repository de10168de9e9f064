"""A gallery on a server, with the methods of `warpcore.Gallery`."""

import collections
import json
import math
import os
import tempfile
import weakref
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from typing import IO, Any

import httpx

from warpcore_client import limits, names, uploads
from warpcore_client.connection import once
from warpcore_client.errors import InputError
from warpcore_client.images import Image, Place, box_field, encoded, encoded_all
from warpcore_client.people import People
from warpcore_client.results import (
    DetectorName,
    Enrollment,
    Failure,
    FileReport,
    GalleryInfo,
    Identification,
    ImportReport,
    Job,
    Layout,
    Pick,
    Review,
    SearchedFile,
    SearchReport,
    Verdict,
    printable,
)
from warpcore_client.sources.entries import Entry, photos_only
from warpcore_client.visits import Visits
from warpcore_client.watching import Watching

_NO_IMAGE = Failure(code="unreadable_image", detail="The file is not an image.")
_WAIT = 1  # seconds after which work goes on as a job, which a lost connection does not end


class ExportPart:
    """One zip of an export, in a temporary file. Iterating gives its bytes."""

    def __init__(self, file: IO[bytes], next: str | None) -> None:
        self._file, self.next = file, next
        weakref.finalize(self, file.close)

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        while chunk := self._file.read(limits.MB):
            yield chunk


class AsyncGallery(People, Visits, Watching):
    """Enrolled faces on a server. An image is a path, bytes, a file, a Pillow image or an array."""

    async def info(self) -> GalleryInfo:
        """Return the gallery's counts, detector, recogniser and model."""
        return await self._get(GalleryInfo, "")

    async def drop(self) -> None:
        """Erase the whole gallery."""
        await self._connection.send("DELETE", self._path)
        self._may_create = False

    async def enroll(
        self,
        image: Image,
        identity: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        detect: bool = True,
        box: Place | None = None,
        pick: Pick | None = None,
    ) -> Enrollment:
        """Store the one face in an image. The same image and identity again change nothing.

        Args:
            image: The photo.
            identity: The person's name.
            metadata: Anything that JSON can hold.
            detect: False takes the whole image, or the box, as the face.
            box: (x, y, width, height) of the face, to pick it among several.
            pick: "largest" takes the largest of several faces.
        """
        fields = {
            "identity": names.clean_identity(identity),
            "metadata": json.dumps(names.clean_metadata(metadata)),
            "detect": detect,
            "box": box_field(box),
            "pick": pick,
        }
        return await self._add(Enrollment, "/faces", files=await self._photo(image), data=fields)

    async def enroll_from(
        self,
        source: str | os.PathLike[str],
        *,
        detect: bool = True,
        pick: Pick | None = None,
        layout: Layout | None = None,
    ) -> list[FileReport]:
        """Enroll a folder per person, a flat folder, a zip or a CSV file, and report on each file."""
        async with uploads.listed(self._connection, source) as entries:
            return [
                report async for report in self.enroll_files(entries, detect=detect, pick=pick, layout=layout)
            ]

    async def enroll_files(
        self, entries: Sequence[Entry], *, detect: bool, pick: Pick | None, layout: Layout | None = None
    ) -> AsyncGenerator[FileReport, None]:
        """Do the same for files that are already listed."""
        fields = {"detect": detect, "pick": pick, "layout": layout, "unwrap": False}
        async for upload in uploads.uploads(self._connection, entries, uploads.labelled, uploads.LARGE):
            reports = collections.defaultdict[str, list[FileReport]](list)
            if upload.packed:
                job = await self._add(
                    Job, "/imports", headers=once(), files=uploads.as_field(upload.archive), data=fields
                )
                for report in (await self.jobs._result(ImportReport, job)).files:
                    reports[report.file].append(report)
            for number in sorted([*upload.packed, *upload.unreadable]):
                entry, failure = entries[number], upload.unreadable.get(number, _NO_IMAGE)
                own = reports[upload.packed.get(number, "")]  # a photo with named regions has several
                for report in own or [FileReport.refusal(entry.file, entry.identity, failure)]:
                    yield report.model_copy(update={"file": printable(entry.file)})

    async def identify(self, /, *images: Image, detect: bool = True, **options: Any) -> Identification:
        """Rank the identities for every face in some images.

        Args:
            images: Those without a usable face are listed in the reply's `skipped`.
            detect: False takes each whole image as a ready crop.
            options: `algorithm` (by default `cascade`), that algorithm's own options, `search`, `top_k`
                (5), and either `false_match_rate` (0.01) or `threshold`.
        """
        if not images:
            raise InputError("invalid_input", "Give at least one image.")
        files = [("image", data) for data in await self._connection.offload(lambda: encoded_all(images))]
        fields = {"wait": _WAIT, "detect": detect} | options
        reply = await self._connection.send(
            "POST", f"{self._path}/identify", headers=once(), files=files, data=fields
        )
        if reply.status_code == 202:
            return await self.jobs._result(Identification, self._connection.read(Job, reply))
        return self._connection.read(Identification, reply)

    async def identify_from(
        self, /, source: str | os.PathLike[str], *, detect: bool = True, **options: Any
    ) -> AsyncGenerator[SearchedFile, None]:
        """Yield who is in each photo of a folder or a zip. `options` are as for `identify`."""
        async with uploads.listed(self._connection, source) as entries:
            async for found in self.identify_files(photos_only(entries), detect, options):
                yield found

    async def identify_files(
        self, entries: Sequence[Entry], detect: bool, options: dict[str, Any]
    ) -> AsyncGenerator[SearchedFile, None]:
        """Do the same for files that are already listed."""
        async for upload in uploads.uploads(self._connection, entries, uploads.numbered, uploads.SMALL):
            found = {
                n: SearchedFile(file="", results=[], error=error) for n, error in upload.unreadable.items()
            }
            if upload.packed:
                job = await self.start_search(upload.archive, detect=detect, **options)
                found |= {int(one.file): one for one in (await self.jobs._result(SearchReport, job)).files}
            for number in sorted(found):
                yield found[number].model_copy(update={"file": printable(entries[number].file)})

    async def verify(
        self, /, image: Image, identity: str, *, detect: bool = True, box: Place | None = None, **options: Any
    ) -> Verdict:
        """Say whether an image shows an enrolled identity. `options` are as for `identify`."""
        fields = options | {"identity": identity, "detect": detect, "box": box_field(box)}
        files = await self._photo(image)
        return await self._connection.call(Verdict, "POST", f"{self._path}/verify", files=files, data=fields)

    async def rebuild(
        self,
        detector: DetectorName | None = None,
        progress: Callable[[int], object] = lambda _: None,
        *,
        recogniser: str | None = None,
    ) -> GalleryInfo:
        """Describe the stored faces anew, by default with the best installed detector and recogniser.

        `progress` is given the number of faces that are done since it was last called.
        """
        counted = [0]

        def report(done: int, _total: int) -> None:
            progress(done - counted.pop())
            counted.append(done)

        info = await self.jobs._result(GalleryInfo, await self.start_rebuild(detector, recogniser), report)
        report(max(info.faces, counted[0]), info.faces)
        return info

    async def review(self) -> Review:
        """Find identities that seem one person, and faces that seem filed under the wrong identity."""
        return await self.jobs._result(Review, await self.start_review())

    async def start_import(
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
        fields = {"detect": detect, "pick": pick, "layout": layout, "unwrap": unwrap, "hold": hold}
        return await self._add(
            Job, "/imports", headers=once(key), files=uploads.as_field(archive), data=fields
        )

    async def start_search(
        self, /, archive: IO[bytes], *, detect: bool = True, key: str | None = None, **options: Any
    ) -> Job:
        """Queue `identify_from` for a zip."""
        fields = options | {"detect": detect}
        return await self.jobs._submit(
            f"{self._path}/searches", key, files=uploads.as_field(archive), data=fields
        )

    async def start_review(self, key: str | None = None) -> Job:
        """Queue `review`."""
        return await self.jobs._submit(f"{self._path}/review", key)

    async def start_rebuild(
        self, detector: DetectorName | None = None, recogniser: str | None = None, key: str | None = None
    ) -> Job:
        """Queue `rebuild`."""
        fields = {"detector": detector, "recogniser": recogniser, "wait": 0}
        return await self.jobs._submit(f"{self._path}/rebuild", key, json=fields)

    async def wait(self, job: str, seconds: float = math.inf) -> Job:
        """Return a job when it is done or time is up, or raise its error."""
        return await self.jobs.wait(job, seconds)

    async def export_part(self, after: str | None = None) -> ExportPart:
        """Return a zip of up to 10,000 faces; its `next` is the `after` of the following one."""
        part = ExportPart(file := tempfile.TemporaryFile(), None)  # noqa: SIM115
        reply = await self._connection.send("GET", f"{self._path}/export", params={"after": after}, into=file)
        if link := reply.links.get("next"):
            part.next = httpx.URL(link["url"]).params["after"]
        return part

    async def export(self) -> AsyncGenerator[ExportPart, None]:
        """Yield zips that together hold the gallery, each as an iterable of bytes."""
        yield (part := await self.export_part())
        while part.next:
            yield (part := await self.export_part(part.next))

    async def _photo(self, image: Image) -> dict[str, bytes]:
        return {"image": await self._connection.offload(lambda: encoded(image))}
