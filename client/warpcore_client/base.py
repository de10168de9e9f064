"""What all parts of a gallery on a server share."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Protocol, TypeVar

from warpcore_client import names
from warpcore_client.connection import Connection, Model
from warpcore_client.errors import NotFoundError
from warpcore_client.jobs import AsyncJobs
from warpcore_client.results import Erased

_PAGE = 1000  # the most that a list gives at once


class _Paged(Protocol):
    @property
    def next(self) -> str | None: ...


Page = TypeVar("Page", bound=_Paged)


class GalleryBase:
    """One gallery. With `create`, the first call that adds something makes it if it is missing."""

    def __init__(self, connection: Connection, jobs: AsyncJobs, name: str, create: bool) -> None:
        names.check_gallery_id(name)
        self.id, self.jobs = name, jobs
        self._connection, self._path, self._may_create = connection, f"/v1/galleries/{name}", create

    async def _get(self, model: type[Model], path: str, **query: Any) -> Model:
        return await self._connection.call(model, "GET", self._path + path, params=query)

    async def _erase(self, path: str, **query: Any) -> int:
        return (await self._connection.call(Erased, "DELETE", self._path + path, params=query)).deleted

    async def _add(self, model: type[Model], path: str, **request: Any) -> Model:
        create = self._may_create
        try:
            added = await self._connection.call(model, "POST", self._path + path, **request)
        except NotFoundError as error:
            if error.code != "unknown_gallery" or not create:
                raise
            await self._connection.send("PUT", self._path)
            added = await self._connection.call(model, "POST", self._path + path, **request)
        self._may_create = False  # a gallery that someone erases is not brought back
        return added

    @staticmethod
    async def _pages(fetch: Callable[..., Awaitable[Page]], **query: Any) -> AsyncGenerator[Page, None]:
        yield (page := await fetch(limit=_PAGE, **query))
        while page.next:
            yield (page := await fetch(limit=_PAGE, after=page.next, **query))
