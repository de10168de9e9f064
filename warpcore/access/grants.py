"""What the holder of a key may do."""

import time
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple, get_args

from warpcore.errors import forbidden
from warpcore.results import Scope
from warpcore.store.events import Entry

SCOPES: tuple[Scope, ...] = get_args(Scope)


class Grant(NamedTuple):
    """Some scopes on some galleries. By default, all on all."""

    name: str
    key_id: str | None = None
    scopes: Collection[Scope] = SCOPES
    galleries: Collection[str] | None = None
    expires: datetime | None = None

    def sees(self, gallery: str) -> bool:
        """Say whether a gallery is among the grant's."""
        return self.covers([gallery])

    def covers(self, galleries: Collection[str] | None) -> bool:
        """Say whether some galleries are all among the grant's. None stands for every gallery."""
        return self.galleries is None or (galleries is not None and set(galleries) <= set(self.galleries))

    def require(self, *scopes: Scope, gallery: str | None = None) -> None:
        """Refuse unless the grant has one of the scopes, and the gallery if one is named."""
        if not any(scope in self.scopes for scope in scopes):
            raise forbidden(f"This needs a key with the scope {' or '.join(scopes)}.")
        if gallery is not None and not self.sees(gallery):
            raise forbidden("The key is not for this gallery.")

    def event(self, action: str, subject: str | None = None) -> Entry:
        """Return the audit trail's entry for something that the holder does now."""
        return Entry(time.time(), self.name or None, self.key_id, action, subject=subject)


LOCAL = Grant("(local)")
"""Whoever can open the database, or reach a service that has no `WARPCORE_API_KEY`."""
