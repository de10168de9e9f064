"""A server's galleries, and the calls that need none."""

import os
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from warpcore_client import uploads
from warpcore_client.access import AsyncKeys, AsyncTrail
from warpcore_client.connection import AsyncioConnection, Connection
from warpcore_client.errors import naming
from warpcore_client.gallery import AsyncGallery
from warpcore_client.images import Image, Place, box_field, encoded
from warpcore_client.jobs import AsyncJobs, Progress
from warpcore_client.results import (
    Detections,
    DetectorName,
    GalleryInfo,
    GalleryList,
    Grouping,
    SkippedFile,
    Verdict,
    printable,
)
from warpcore_client.sources.entries import Entry, photos_only


class AsyncClient:
    """A warpcore server, for asyncio.

    Args:
        url: Such as `http://127.0.0.1:8000`, with the path at which a proxy serves it, if any.
        key: An API key, if the server asks for one.
        timeout: Seconds for which the server may stay silent. None waits for ever.
        retries: How often a request is sent again when the server is busy or the connection breaks.
        progress: Is told `(done, total)` while a call waits for a job.
    """

    _CONNECTION: ClassVar[type[Connection]] = AsyncioConnection

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 3,
        progress: Progress | None = None,
    ) -> None:
        self._connection = connection = self._CONNECTION(url, key, timeout, retries)
        self.jobs, self.keys, self.trail = (
            AsyncJobs(connection, progress),
            AsyncKeys(connection),
            AsyncTrail(connection),
        )

    def gallery(self, name: str, *, create: bool = True) -> AsyncGallery:
        """Return a gallery, without a request. With `create`, the first enrollment makes a missing one."""
        return AsyncGallery(self._connection, self.jobs, name, create)

    async def create(
        self, name: str, detector: DetectorName | None = None, recogniser: str | None = None
    ) -> bool:
        """Create a gallery if it is missing, and return whether it was."""
        fields = {"detector": detector, "recogniser": recogniser}
        return (await self._connection.send("PUT", self.gallery(name)._path, json=fields)).status_code == 201

    async def list(self) -> list[GalleryInfo]:
        """Describe the galleries."""
        return (await self._connection.call(GalleryList, "GET", "/v1/galleries")).galleries

    async def detect(
        self, image: Image, *, signatures: bool = False, recogniser: str | None = None
    ) -> Detections:
        """Find the usable faces in an image, largest first. There may be none."""
        files = {"image": await self._connection.offload(lambda: encoded(image))}
        fields = {"signatures": signatures, "recogniser": recogniser}
        return await self._connection.call(Detections, "POST", "/v1/detect", files=files, data=fields)

    async def verify(self, a: Image, b: Image, /, **options: Any) -> Verdict:
        """Say whether two images show the same person. `options` are the fields of `POST /v1/verify`."""
        return await self._connection.call(Verdict, "POST", "/v1/verify", **await self._pair(a, b, **options))

    async def explain(self, a: Image, b: Image, /, **options: Any) -> bytes:
        """Return a PNG that shows how the second face warps onto the first."""
        return (
            await self._connection.send("POST", "/v1/explain", **await self._pair(a, b, **options))
        ).content

    async def group(
        self,
        source: str | os.PathLike[str],
        *,
        detect: bool = True,
        recogniser: str | None = None,
        without: str | None = None,
    ) -> Grouping:
        """Find the people who recur in a folder or a zip, `without` those whom that gallery knows."""
        async with uploads.listed(self._connection, source) as entries:
            return await self.group_files(photos_only(entries), detect, recogniser, without)

    async def group_files(
        self, entries: Sequence[Entry], detect: bool, recogniser: str | None, without: str | None = None
    ) -> Grouping:
        """Do the same for files that are already listed. They go as one job, since any two may match."""
        found, fields = (
            Grouping(faces=0, total=0, groups=[]),
            {"detect": detect, "recogniser": recogniser, "without": without},
        )
        async for upload in uploads.uploads(self._connection, entries, uploads.numbered, uploads.WHOLE):
            if upload.packed:
                job = await self.jobs._submit(
                    "/v1/groups", None, files=uploads.as_field(upload.archive), data=fields
                )
                found = await self.jobs._result(Grouping, job)
            found.skipped.extend(
                SkippedFile(file=str(n), **dict(why)) for n, why in upload.unreadable.items()
            )
        whole = found.model_dump()
        whole["skipped"].sort(key=lambda item: int(item["file"]))
        for item in (*whole["skipped"], *(face for group in whole["groups"] for face in group["faces"])):
            item["file"] = printable(entries[int(item["file"])].file)
        return Grouping(**whole)

    async def close(self) -> None:
        """Close the connections to the server."""
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _pair(
        self, a: Image, b: Image, /, box_a: Place | None = None, box_b: Place | None = None, **options: Any
    ) -> dict[str, Any]:
        with naming("First image"):
            files = {"image_a": await self._connection.offload(lambda: encoded(a))}
        with naming("Second image"):
            files["image_b"] = await self._connection.offload(lambda: encoded(b))
        return {"files": files, "data": options | {"box_a": box_field(box_a), "box_b": box_field(box_b)}}
