"""Keys and the audit trail, with the methods of `warpcore.Keys` and `warpcore.AuditTrail`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from warpcore_client.connection import Connection
from warpcore_client.errors import NotFoundError
from warpcore_client.results import EventPage, KeyInfo, KeyList, NewKey, Scope


class AsyncKeys:
    """The keys that the client's own key may manage."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def create(
        self,
        name: str,
        scopes: Sequence[Scope],
        *,
        galleries: Sequence[str] | None = None,
        expires: datetime | str | None = None,
    ) -> NewKey:
        """Make a key. It cannot have more galleries, or live longer, than the key that makes it."""
        fields = {"name": name, "scopes": scopes, "galleries": galleries, "expires": expires}
        return await self._connection.call(NewKey, "POST", "/v1/keys", json=fields, repeatable=False)

    async def list(self) -> list[KeyInfo]:
        """Describe the keys that have not been revoked, oldest first."""
        return (await self._connection.call(KeyList, "GET", "/v1/keys")).keys

    async def revoke(self, key_id: str) -> None:
        """End a key."""
        if not key_id.isalnum():
            raise NotFoundError("unknown_key", "There is no key with that id.")
        await self._connection.send("DELETE", f"/v1/keys/{key_id}")


class AsyncTrail:
    """The audit trail."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def events(self, /, **query: Any) -> EventPage:
        """Return a page of events. `query` has the arguments of `warpcore.AuditTrail.events`."""
        query |= {name: ",".join(query[name] or ()) or None for name in query.keys() & {"action", "without"}}
        return await self._connection.call(EventPage, "GET", "/v1/audit", params=query)
