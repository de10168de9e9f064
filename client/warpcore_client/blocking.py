"""The blocking client. Each method runs the asynchronous client's, on a connection that never suspends."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from warpcore_client.access import AsyncKeys, AsyncTrail
from warpcore_client.client import AsyncClient
from warpcore_client.connection import BlockingConnection
from warpcore_client.gallery import AsyncGallery
from warpcore_client.jobs import AsyncJobs, Progress

P = ParamSpec("P")
T = TypeVar("T")


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that works on a `BlockingConnection`, and so never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("A blocking call tried to wait on an event loop.")


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """Return a method that calls this one on the object's `_twin`."""

    @functools.wraps(method)
    def call(self: Any, /, *arguments: P.args, **named: P.kwargs) -> T:
        return finish(method(self._twin, *arguments, **named))

    return call


def iterating(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    """The same for a method that yields."""

    @functools.wraps(method)
    def call(self: Any, /, *arguments: P.args, **named: P.kwargs) -> Generator[T, None, None]:
        items = method(self._twin, *arguments, **named)
        try:
            while True:
                yield finish(items.asend(None))
        except StopAsyncIteration:
            return
        finally:
            finish(items.aclose())

    return call


class _Twin:
    def __init__(self, twin: Any) -> None:
        self._twin = twin


class Jobs(_Twin):
    """The jobs that a key may see."""

    get = blocking(AsyncJobs.get)
    list = blocking(AsyncJobs.list)
    start = blocking(AsyncJobs.start)
    cancel = blocking(AsyncJobs.cancel)
    wait = blocking(AsyncJobs.wait)


class Keys(_Twin):
    """The keys that the client's own key may manage."""

    create = blocking(AsyncKeys.create)
    list = blocking(AsyncKeys.list)
    revoke = blocking(AsyncKeys.revoke)


class Trail(_Twin):
    """The audit trail."""

    events = blocking(AsyncTrail.events)


class Gallery:
    """Enrolled faces on a server. It may be used from any thread."""

    def __init__(self, twin: AsyncGallery) -> None:
        self._twin, self.id, self.jobs = twin, twin.id, Jobs(twin.jobs)

    def __len__(self) -> int:
        return self.info().faces

    def __bool__(self) -> bool:
        return True

    info = blocking(AsyncGallery.info)
    drop = blocking(AsyncGallery.drop)
    enroll = blocking(AsyncGallery.enroll)
    enroll_from = blocking(AsyncGallery.enroll_from)
    identify = blocking(AsyncGallery.identify)
    verify = blocking(AsyncGallery.verify)
    rebuild = blocking(AsyncGallery.rebuild)
    review = blocking(AsyncGallery.review)
    start_import = blocking(AsyncGallery.start_import)
    start_search = blocking(AsyncGallery.start_search)
    start_review = blocking(AsyncGallery.start_review)
    start_rebuild = blocking(AsyncGallery.start_rebuild)
    wait = blocking(AsyncGallery.wait)
    export_part = blocking(AsyncGallery.export_part)
    faces = blocking(AsyncGallery.faces)
    identities = blocking(AsyncGallery.identities)
    identity_info = blocking(AsyncGallery.identity_info)
    add_identity = blocking(AsyncGallery.add_identity)
    edit_identity = blocking(AsyncGallery.edit_identity)
    edit_face = blocking(AsyncGallery.edit_face)
    dismiss_finding = blocking(AsyncGallery.dismiss_finding)
    face_info = blocking(AsyncGallery.face_info)
    image = blocking(AsyncGallery.image)
    delete = blocking(AsyncGallery.delete)
    visits = blocking(AsyncGallery.visits)
    attendance = blocking(AsyncGallery.attendance)
    cameras = blocking(AsyncGallery.cameras)
    delete_visits = blocking(AsyncGallery.delete_visits)
    unknown_visitors = blocking(AsyncGallery.unknown_visitors)
    visitor_image = blocking(AsyncGallery.visitor_image)
    enroll_visitor = blocking(AsyncGallery.enroll_visitor)
    dismiss_visitor = blocking(AsyncGallery.dismiss_visitor)
    watch = iterating(AsyncGallery.watch)
    all_visits = iterating(AsyncGallery.all_visits)
    enroll_files = iterating(AsyncGallery.enroll_files)
    identify_from = iterating(AsyncGallery.identify_from)
    identify_files = iterating(AsyncGallery.identify_files)
    export = iterating(AsyncGallery.export)
    all_faces = iterating(AsyncGallery.all_faces)
    all_identities = iterating(AsyncGallery.all_identities)


class _Blocking(AsyncClient):
    _CONNECTION = BlockingConnection


class Client:
    """A warpcore server. The arguments are those of `AsyncClient`.

    Example:
        >>> Client("http://127.0.0.1:8000").gallery("staff").identify("door.jpg")  # doctest: +SKIP
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 3,
        progress: Progress | None = None,
    ) -> None:
        self._twin = twin = _Blocking(url, key, timeout=timeout, retries=retries, progress=progress)
        self.jobs, self.keys, self.trail = Jobs(twin.jobs), Keys(twin.keys), Trail(twin.trail)

    def gallery(self, name: str, *, create: bool = True) -> Gallery:
        """Return a gallery, without a request. With `create`, the first enrollment makes a missing one."""
        return Gallery(self._twin.gallery(name, create=create))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    create = blocking(AsyncClient.create)
    list = blocking(AsyncClient.list)
    detect = blocking(AsyncClient.detect)
    verify = blocking(AsyncClient.verify)
    explain = blocking(AsyncClient.explain)
    group = blocking(AsyncClient.group)
    group_files = blocking(AsyncClient.group_files)
    close = blocking(AsyncClient.close)
