"""What is sent, and what carries it."""

import contextlib
import hashlib
import json
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol
from urllib.parse import SplitResult

from warpcore.results import Visit

PATIENCE = 10.0
"""Seconds to wait for a receiver."""


class Notice(NamedTuple):
    """A visit was decided or, if it has an end, is over."""

    gallery: str
    visit: Visit

    @property
    def stage(self) -> str:
        return "ended" if self.visit.end else "decided"

    @property
    def id(self) -> str:
        """The same at every attempt. A visit that is decided anew gives another notice."""
        return f"{self.visit.id}-{self.stage}-{self.visit.decision}"

    def encode(self, **more: Any) -> bytes:
        """Return the JSON that a receiver gets."""
        data = {"gallery": self.gallery} | self.visit.model_dump(mode="json")
        head = {"id": self.id, "type": f"visit.{self.stage}", "timestamp": data["end"] or data["start"]}
        return json.dumps(head | more | {"data": data}, separators=(",", ":")).encode()


class RefusedError(Exception):
    """The receiver is there, but did not take this notice. It may take others."""


class Channel(Protocol):
    """A way to a receiver. It raises `OSError` if the receiver cannot be reached."""

    name: str  # for messages
    address: str  # see `address_of`

    def connect(self) -> contextlib.AbstractContextManager[Callable[[Notice], None]]:
        """Give a function that returns once the receiver has taken a notice."""

    def announce(self, gallery: str, camera: str) -> None:
        """Prepare the receiver for a camera's notices."""


def address_of(url: SplitResult) -> str:
    """Return what stands for a receiver in the outbox. A new password does not change it."""
    parts = url.scheme, url.hostname, url.port, url.path, url.query
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
