"""Sending requests: the key, proxies, retries, and refusals as typed errors."""

import abc
import contextlib
import email.utils
import itertools
import time
import urllib.request
import uuid
from collections.abc import Callable, Mapping
from datetime import date
from typing import IO, Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from warpcore_client import errors
from warpcore_client.results import Problem

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

_BY_STATUS: dict[int, type[errors.WarpcoreError]] = {
    401: errors.AccessError,
    403: errors.AccessError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
    415: errors.InputError,
    422: errors.InputError,
}
_FINAL = ("deadline_exceeded", "shard_failed", "missing_detector", "missing_model", "invalid_model")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 60  # seconds; a server that asks for a longer one is not waited for
_CONNECT_SECONDS = 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Connection(abc.ABC):
    """Requests to one server. A subclass says how to wait: by blocking, or on asyncio's loop."""

    def __init__(self, url: str, key: str | None, timeout: float | None, retries: int) -> None:
        self.timeout, self._retries = timeout, retries
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise errors.UnavailableError("unreachable", f"The server's URL is not valid: {error}") from None
        self.url, self.key = str(address.copy_with(userinfo=b"")).rstrip("/"), key and key.strip()
        if self.key and not self.key.isprintable():
            raise errors.AccessError("unauthorized", "The key holds a control character.")
        options = {
            "base_url": address,
            "headers": {b"authorization": f"Bearer {self.key}".encode()} if self.key else {},
            "timeout": httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
        }
        self.proxy = _proxy(address)
        try:
            # Loading the certificates takes as long as a search, so plain HTTP goes without.
            self._open({"proxy": self.proxy, "verify": address.scheme != "http"}, options)
        except (ImportError, ValueError):
            message = (
                "The proxy in the environment cannot be used. For SOCKS 5, run `pip install socksio`; "
                f"or go without it, with NO_PROXY={address.host}."
            )
            raise errors.UnavailableError("unreachable", message) from None

    async def send(
        self,
        method: str,
        path: str,
        *,
        into: IO[bytes] | None = None,
        repeatable: bool = True,
        **request: Any,
    ) -> httpx.Response:
        """Make a request, again if the server asks for that or a repeat does no harm.

        A reply's body goes `into` a file, if one is given. Fields that are None are left out.
        """
        for part in request.keys() & {"params", "data", "json"}:
            request[part] = {
                name: _plain(value) for name, value in request[part].items() if value is not None
            }
        repeatable = repeatable and method not in ("PATCH", "DELETE")
        for attempt in itertools.count():
            pause = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)
            try:
                reply = await self._exchange(method, path, request, into)
            except UnicodeEncodeError:
                raise errors.invalid_option("A name or an option is not valid text.") from None
            except httpx.HTTPError as cause:
                error = self.unreachable(str(cause) or type(cause).__name__)
                lost = isinstance(cause, httpx.NetworkError | httpx.RemoteProtocolError)
                again = isinstance(cause, httpx.ConnectError) or (lost and repeatable)
            else:
                if reply.is_success:
                    return reply
                error, status = (
                    self.refusal(reply.status_code, reply.headers, reply.content),
                    reply.status_code,
                )
                again = error.code not in _FINAL and (
                    status in (429, 503) or (status in (502, 504) and repeatable)
                )
                pause = error.retry_after or pause
            if not again or attempt >= self._retries or pause > _LONGEST_PAUSE:
                break
            await self.sleep(pause)
        raise error

    async def call(self, model: type[Model], method: str, path: str, **request: Any) -> Model:
        """Make a request, and read the reply as a model."""
        return self.read(model, await self.send(method, path, **request))

    def read(self, model: type[Model], reply: httpx.Response) -> Model:
        """Read a reply as a model."""
        try:
            return model.model_validate_json(reply.content)
        except ValidationError:
            raise self.unreachable(f"its reply is no {model.__name__} that this client knows.") from None

    def refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> errors.WarpcoreError:
        """Return the error that a reply stands for."""
        error: errors.WarpcoreError
        try:
            problem = Problem.model_validate_json(body)
        except ValidationError:  # a proxy answers, or another program
            error = self.unreachable(f"the reply was {status} {httpx.codes.get_reason_phrase(status)}.")
            if status == 413:
                error = errors.TooLargeError("too_large", "A proxy refused the request as too large.")
        else:
            error = error_class(status)(problem.code, problem.detail)
            if problem.boxes:
                error = errors.SeveralFacesError(problem.code, problem.detail, problem.boxes)
        error.status, error.retry_after = status, _seconds(headers.get("retry-after", ""))
        return error

    def unreachable(self, reason: str) -> errors.WarpcoreError:
        """Return the error for a server that is absent, or is no warpcore."""
        message = f"No warpcore server answers at {self.url}: {reason.splitlines()[0]}"
        return errors.UnavailableError("unreachable", message)

    @abc.abstractmethod
    def _open(self, transport: dict[str, Any], options: dict[str, Any]) -> None: ...

    @abc.abstractmethod
    async def _exchange(
        self, method: str, path: str, request: dict[str, Any], into: IO[bytes] | None
    ) -> httpx.Response: ...

    @abc.abstractmethod
    async def sleep(self, seconds: float) -> None:
        """Wait."""

    @abc.abstractmethod
    async def offload(self, work: Callable[[], T]) -> T:
        """Do work that blocks, such as reading files."""

    @abc.abstractmethod
    async def close(self) -> None:
        """Close the open connections."""


class BlockingConnection(Connection):
    """A connection whose coroutines never suspend, so that they need no event loop."""

    def _open(self, transport: dict[str, Any], options: dict[str, Any]) -> None:
        self._http = httpx.Client(transport=httpx.HTTPTransport(**transport), **options)

    async def _exchange(
        self, method: str, path: str, request: dict[str, Any], into: IO[bytes] | None
    ) -> httpx.Response:
        with self._http.stream(method, path, **request) as reply:
            if into and reply.is_success:
                into.truncate(into.seek(0))
                into.writelines(reply.iter_bytes())
            else:
                reply.read()
        return reply

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    async def close(self) -> None:
        self._http.close()


class AsyncioConnection(Connection):
    """A connection for asyncio. That is imported late, so that the blocking client starts faster."""

    def _open(self, transport: dict[str, Any], options: dict[str, Any]) -> None:
        self._http = httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(**transport), **options)

    async def _exchange(
        self, method: str, path: str, request: dict[str, Any], into: IO[bytes] | None
    ) -> httpx.Response:
        async with self._http.stream(method, path, **request) as reply:
            if into and reply.is_success:
                into.truncate(into.seek(0))
                async for chunk in reply.aiter_bytes():
                    into.write(chunk)
            else:
                await reply.aread()
        return reply

    async def sleep(self, seconds: float) -> None:
        import asyncio

        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        import asyncio

        return await asyncio.to_thread(work)

    async def close(self) -> None:
        await self._http.aclose()


def error_class(status: int) -> type[errors.WarpcoreError]:
    """Return the kind of error for an HTTP status."""
    return errors.UnavailableError if status >= 500 else _BY_STATUS.get(status, errors.WarpcoreError)


def once(key: str | None = None) -> dict[str, str]:
    """Return the header with which a request starts one job, however often it is sent."""
    return {"idempotency-key": key or uuid.uuid4().hex}


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


def _proxy(server: httpx.URL) -> str | None:
    """Return the environment's proxy for this server alone. httpx would fail on any that it cannot use."""
    if server.host in _LOOPBACK or urllib.request.proxy_bypass(server.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(server.scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def _seconds(retry_after: str) -> float | None:
    """The header holds a number of seconds, or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with contextlib.suppress(ValueError):
        return max(email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return None
