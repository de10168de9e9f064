"""A gallery's log of visits, and its unknown visitors."""

import os
import zoneinfo
from collections.abc import AsyncGenerator
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

from warpcore_client import names
from warpcore_client.base import GalleryBase
from warpcore_client.errors import NotFoundError
from warpcore_client.results import (
    Attendance,
    CameraList,
    Enrollment,
    UnknownVisitorPage,
    Visit,
    VisitDecision,
    VisitPage,
)

When: TypeAlias = date | str
"""A time, a day, either of them as ISO 8601 text, `today` or `yesterday`."""


class Visits(GalleryBase):
    """The part of a gallery that reads the log. `timezone` is by default this machine's, or else UTC."""

    async def visits(
        self,
        *,
        since: When | None = None,
        until: When | None = None,
        timezone: str | None = None,
        identity: str | None = None,
        camera: str | None = None,
        decision: VisitDecision | None = None,
        newest_first: bool = False,
        after: str | None = None,
        limit: int = 100,
    ) -> VisitPage:
        """Return a page of the logged visits, by their start. A day given as `until` is included."""
        period = {"since": since, "until": until, "timezone": timezone or _own_zone()}
        which = {"identity": identity, "camera": camera, "decision": decision}
        return await self._get(
            VisitPage, "/visits", **period, **which, newest_first=newest_first, after=after, limit=limit
        )

    async def all_visits(self, /, **query: Any) -> AsyncGenerator[Visit, None]:
        """Yield the visits on all pages. `query` is as for `visits`."""
        async for page in self._pages(self.visits, **query):
            for visit in page.visits:
                yield visit

    async def attendance(
        self,
        *,
        since: When | None = None,
        until: When | None = None,
        timezone: str | None = None,
        identity: str | None = None,
        camera: str | None = None,
    ) -> Attendance:
        """Give each person's first and last time of each day."""
        period = {"since": since, "until": until, "timezone": timezone or _own_zone()}
        return await self._get(Attendance, "/attendance", **period, identity=identity, camera=camera)

    async def cameras(self) -> list[str]:
        """List the cameras that are in the log."""
        return (await self._get(CameraList, "/cameras")).cameras

    async def delete_visits(self, *, until: When, timezone: str | None = None) -> int:
        """Erase the visits up to a time or day, with their pictures and notices. Return their number."""
        return await self._erase("/visits", until=until, timezone=timezone or _own_zone())

    async def unknown_visitors(self, *, after: str | None = None, limit: int = 100) -> UnknownVisitorPage:
        """List the strangers whose pictures are kept, the newest first, and whom they resemble."""
        return await self._get(UnknownVisitorPage, "/unknown-visitors", after=after, limit=limit)

    async def visitor_image(self, visitor: str) -> bytes:
        """Return an unknown visitor's best picture as a PNG."""
        return (await self._connection.send("GET", f"{self._visitor(visitor)}/image")).content

    async def enroll_visitor(self, visitor: str, identity: str, *, confirm: bool = False) -> Enrollment:
        """Enroll an unknown visitor's picture. `confirm` says that they are no member whom they resemble."""
        path, fields = (
            f"{self._visitor(visitor)}/enroll",
            {"identity": names.clean_identity(identity), "confirm": confirm},
        )
        return await self._connection.call(Enrollment, "POST", path, json=fields, repeatable=False)

    async def dismiss_visitor(self, visitor: str) -> None:
        """Erase an unknown visitor's picture. Their visits stay in the log, as those of any stranger."""
        await self._connection.send("DELETE", self._visitor(visitor))

    def _visitor(self, visitor: str) -> str:
        if not visitor.isalnum():
            raise NotFoundError("unknown_visitor", "There is no such unknown visitor.")
        return f"{self._path}/unknown-visitors/{visitor}"


def _own_zone() -> str | None:
    """Return the name of this machine's time zone, where the system has one."""
    setting = os.environ.get("TZ", "").lstrip(":") or str(Path("/etc/localtime").resolve())
    try:
        return zoneinfo.ZoneInfo(setting.rpartition("zoneinfo/")[2]).key
    except (ValueError, LookupError, OSError):
        return None
