"""`Keys` and `AuditTrail` on a server."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from warpcore.results import EventPage, KeyInfo, NewKey
from warpcore_cli.backend import without_none
from warpcore_cli.remote import Remote


class RemoteAccess:
    """A client of /v1/keys and /v1/audit, with the methods of the local classes."""

    def __init__(self, url: str) -> None:
        self._send = Remote(url).send

    def create(self, name: str, scopes: Sequence[str], **limits: Any) -> NewKey:
        return NewKey(
            **self._send("POST", "/v1/keys", json={"name": name, "scopes": scopes, **limits}).json()
        )

    def list(self) -> list[KeyInfo]:
        return [KeyInfo(**key) for key in self._send("GET", "/v1/keys").json()["keys"]]

    def revoke(self, key_id: str) -> None:
        self._send("DELETE", f"/v1/keys/{quote(key_id, safe='')}")

    def events(self, **query: Any) -> EventPage:
        return EventPage(**self._send("GET", "/v1/audit", params=without_none(query)).json())
