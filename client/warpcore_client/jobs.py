"""Work that outlasts a request."""

import contextlib
import math
import re
import time
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from warpcore_client import limits, names
from warpcore_client.connection import Connection, once
from warpcore_client.errors import ConflictError, UnavailableError, WarpcoreError
from warpcore_client.results import Identification, Job, JobList, JobSummary

T = TypeVar("T")
Progress: TypeAlias = Callable[[int, int], object]
"""Is told how much of a job is done, and how much there is."""


class AsyncJobs:
    """The jobs that a key may see."""

    def __init__(self, connection: Connection, progress: Progress | None) -> None:
        self._connection, self._progress = connection, progress

    async def get(self, job: str, offset: int = 0, limit: int = limits.JOB_PAGE) -> Job:
        """Return a job, with a page of its result's lists."""
        return await self._connection.call(Job, "GET", _path(job), params={"offset": offset, "limit": limit})

    async def list(self, gallery: str | None = None) -> list[JobSummary]:
        """Return the jobs that are running or recent, newest first."""
        return (await self._connection.call(JobList, "GET", "/v1/jobs", params={"gallery": gallery})).jobs

    async def start(self, job: str) -> Job:
        """Let a held import go ahead."""
        return await self._connection.call(Job, "POST", f"{_path(job)}/start")

    async def cancel(self, job: str) -> Job:
        """Stop a job. What an import has enrolled stays."""
        return await self._connection.call(Job, "DELETE", _path(job))

    async def wait(self, job: str, seconds: float = math.inf, progress: Progress | None = None) -> Job:
        """Return a job with its whole result when it is done, or when time is up. Raise its error."""
        started, progress = time.monotonic(), progress or self._progress
        while (found := await self.get(job, limit=0)).state in ("queued", "running"):
            if progress:
                progress(found.progress.done, found.progress.total)
            if (waited := time.monotonic() - started) >= seconds:
                return found
            await self._connection.sleep(min(0.05 + waited / 20, 1, seconds - waited))
        if found.state == "cancelled":
            raise ConflictError("cancelled", "The job was cancelled.")
        if found.error:
            raise UnavailableError(found.error.code, found.error.detail)
        return await self._whole(job)

    async def _submit(self, path: str, key: str | None, **request: Any) -> Job:
        return await self._connection.call(Job, "POST", path, headers=once(key), **request)

    async def _result(self, kind: type[T], job: Job, progress: Progress | None = None) -> T:
        """Wait for a job that the caller does not know of, and so cancel it if they give up."""
        try:
            result = (await self.wait(job.id, progress=progress)).result
        except BaseException as error:
            if not isinstance(error, Exception | GeneratorExit):  # Ctrl-C, or a task's cancellation
                with contextlib.suppress(WarpcoreError):
                    await self.cancel(job.id)
            raise
        assert isinstance(result, kind)
        return result

    async def _whole(self, job: str) -> Job:
        found = await self.get(job, 0, limits.JOB_PAGE)
        if found.result and not isinstance(found.result, Identification):
            lists = {name: value for name, value in found.result if isinstance(value, list)}
            longest = max(found.progress.total, getattr(found.result, "total", 0)) if lists else 0
            for offset in range(limits.JOB_PAGE, longest, limits.JOB_PAGE):
                page = (await self.get(job, offset, limits.JOB_PAGE)).result
                for name, value in lists.items():
                    value += getattr(page, name)
        return found


def _path(job: str) -> str:
    if not re.fullmatch(names.JOB_ID, job):
        raise names.unknown_job()
    return f"/v1/jobs/{job}"
