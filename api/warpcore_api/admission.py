"""Limits on the requests that one process takes on, and on how long it waits for their clients.

A request that waits for its client uses no thread, so it does not count against `max_requests`.
When room for such requests or their bodies runs out, the longest silent one is dropped.
"""

import asyncio
import contextlib
import gc
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from warpcore import limits
from warpcore.errors import UnavailableError, WarpcoreError, too_large
from warpcore.imaging.memory import return_freed_memory
from warpcore.settings import Settings

T = TypeVar("T")

_HELD_BYTES = 250 * limits.MB  # of all request bodies together; archives go to disk instead
_UNCOLLECTED_BYTES = 20 * limits.MB  # of ended requests' bodies, after which garbage is collected
_WAITING_SHARE = 3  # waiting requests for each of `max_requests`; by default their sockets fit 1,024 files
_SLOWEST = 1000  # bytes a second; a slower body falls behind until it counts as silent
_STALLED = 2.0  # seconds behind, after which a body's memory goes to another


class Allowance(NamedTuple):
    """What a request may take."""

    body_bytes: int
    spooled: bool = False  # whether its body goes to disk
    counts: bool = True  # against `max_requests`


@dataclass(eq=False)
class _Transfer:
    """One request's traffic with its client."""

    counts: bool
    received: int = 0
    held: int = 0  # bytes of memory
    complete: bool = False
    lag: float = 0  # seconds by which the body has fallen behind the slowest pace
    waiting_since: float = 0

    def silence(self) -> float:
        return self.lag + time.monotonic() - self.waiting_since


class Admission:
    """The requests in progress."""

    def __init__(self, settings: Settings) -> None:
        self._most, self._patience = settings.max_requests, settings.silence_seconds
        self._uncollected = 0
        self._sockets = 0
        self._open: set[_Transfer] = set()
        self._waiting: dict[_Transfer, asyncio.Timeout] = {}

    def working(self) -> int:
        """Return how many requests count against `max_requests`."""
        return sum(transfer.counts and transfer not in self._waiting for transfer in self._open)

    def waiting(self) -> int:
        """Return how many requests wait for their clients to send or to read."""
        return len(self._waiting)

    async def serve(
        self, app: ASGIApp, scope: Scope, receive: Receive, send: Send, allowance: Allowance
    ) -> None:
        """Serve a request if there is room for it, counting its body as it arrives."""
        limit, spooled, counts = allowance
        transfer, refusal = (
            _Transfer(counts),
            too_large("The request", "4 GB" if spooled else f"{limit // limits.MB} MB"),
        )

        async def counted() -> Message:
            if transfer.complete:
                return await receive()
            async with self._client_turn(transfer, self._patience - transfer.lag):
                message = await receive()
            size, transfer.complete = len(message.get("body", b"")), not message.get("more_body")
            transfer.lag = max(0, transfer.silence() - size / _SLOWEST)
            transfer.received += size
            if not spooled:  # a body of several large images is partly copied while it is read
                transfer.held = transfer.received + max(0, transfer.received - limits.IMAGE_BYTES)
            if transfer.received > limit:
                raise refusal
            if transfer.held > limits.MB:
                self._make_room()
            if transfer.complete and transfer.received and counts and self.working() > self._most:
                raise _busy()
            return message

        async def paced(message: Message) -> None:
            async with (
                self._client_turn(transfer, None) if message.get("more_body") else contextlib.nullcontext()
            ):
                await send(message)

        headers = Headers(scope=scope)
        if (declared := int(headers.get("content-length", 0))) > limit:
            raise refusal
        if counts and self.working() >= self._most:
            raise _busy()
        transfer.complete = not declared and "transfer-encoding" not in headers
        self._open.add(transfer)
        try:
            await app(scope, counted, paced)
        finally:
            self._open.discard(transfer)
            self._uncollected += transfer.held
            if self._uncollected > _UNCOLLECTED_BYTES:
                self._uncollected = 0
                asyncio.get_running_loop().call_soon(_collect)

    @contextlib.contextmanager
    def socket(self, receive: Receive, send: Send) -> Iterator[tuple[Receive, Send]]:
        """Admit a WebSocket. It counts as a request while a frame of it is worked on."""
        if max(self._sockets, self.working()) >= self._most:
            raise _busy()
        transfer = _Transfer(counts=True)

        async def turn(step: Awaitable[T]) -> T:
            try:
                async with self._client_turn(transfer, self._patience - transfer.lag):
                    return await step
            except HTTPException:
                raise WarpcoreError("request_timeout", "The client fell silent.") from None

        async def counted() -> Message:
            message = await turn(receive())
            transfer.lag = 0 if message["type"] == "websocket.receive" else transfer.silence()
            return message

        self._sockets += 1
        self._open.add(transfer)
        try:
            yield counted, lambda message: turn(send(message))
        finally:
            self._sockets -= 1
            self._open.discard(transfer)

    @contextlib.asynccontextmanager
    async def _client_turn(self, transfer: _Transfer, seconds: float | None) -> AsyncIterator[None]:
        if len(self._waiting) >= _WAITING_SHARE * self._most:
            self._drop(max(self._waiting, key=_Transfer.silence))
        transfer.waiting_since = time.monotonic()
        try:
            async with asyncio.timeout(seconds) as self._waiting[transfer]:
                yield
            if transfer not in self._open:  # dropped just as its client answered
                raise TimeoutError
        except TimeoutError:
            if transfer not in self._open:
                raise _busy() from None
            raise HTTPException(
                408, "The request's body stopped arriving.", {"connection": "close"}
            ) from None
        finally:
            self._waiting.pop(transfer, None)

    def _make_room(self) -> None:
        while sum(transfer.held for transfer in self._open) > _HELD_BYTES:
            stalled = [t for t in self._waiting if t.held and t.silence() > _STALLED]
            if not stalled:
                raise _busy()
            self._drop(max(stalled, key=lambda transfer: transfer.held))

    def _drop(self, transfer: _Transfer) -> None:
        self._open.discard(transfer)
        if not (timeout := self._waiting.pop(transfer)).expired():
            timeout.reschedule(0)


def _collect() -> None:
    """A refusal's traceback keeps the body in a cycle, and the collector counts objects, not bytes."""
    gc.collect()
    return_freed_memory()


def _busy() -> UnavailableError:
    return UnavailableError("overloaded", "The service is at its limit. Try again shortly.")
