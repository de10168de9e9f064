"""The client behind the request in hand."""

from contextvars import ContextVar
from dataclasses import dataclass

from starlette.types import Receive

from warpcore.access.grants import Grant

_NOBODY = Grant("", scopes=(), galleries=())


@dataclass
class Caller:
    """What the gate knows of a request, for the code that serves it."""

    receive: Receive
    gallery: str | None  # this and `face_ids` go on the audit trail
    face_ids: list[str]
    grant: Grant = _NOBODY
    sent_key: bool = False
    http_version: str = "1.1"
    compreface: bool = False  # whether it expects CompreFace's errors
    large_images: bool = False  # whether decoding and searching them may take seconds

    async def departure(self) -> None:
        """Return when the client hangs up. What is left of the body is dropped."""
        while (await self.receive())["type"] != "http.disconnect":
            pass


caller: ContextVar[Caller] = ContextVar("caller")
