"""A gallery's log of visits, and its unknown visitors."""

import contextlib
import typing
from collections.abc import Sequence

import sqlalchemy as sa

from warpcore.errors import ConflictError, UnavailableError, invalid_option
from warpcore.gallery.base import GalleryBase
from warpcore.results import Attendance, Enrollment, Resemblance, UnknownVisitorPage, VisitDecision, VisitPage
from warpcore.search.method import Strictness
from warpcore.search.query import IDENTIFY_RATE, Query
from warpcore.search.stored import Search
from warpcore.store import names, reading, writing
from warpcore.store.gallery_row import GalleryRow
from warpcore.watching import upkeep, visitors, visits
from warpcore.watching.periods import Period, When


class Visits(GalleryBase):
    """A part of `Gallery`."""

    def visits(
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
        """List the logged visits, by their start.

        Args:
            since: The earliest start: a time, a day, `today` or `yesterday`. It may be ISO 8601 text.
            until: Likewise the time before which they start, or their last day.
            timezone: For days and for times without an offset, such as `Europe/Berlin`. By default
                this machine's.
            identity: Only this person's.
            camera: Only this camera's.
            decision: Only those with `match`, `no_match` or `not_live`.
            newest_first: Turns the order round.
            after: The `next` of the previous page.
            limit: The most visits on a page.

        Example:
            >>> [visit.identity for visit in gallery.visits(since="today").visits]  # doctest: +SKIP
            ['Ada', None, 'Bob']
        """
        period = Period.of(since, until, timezone)
        if decision not in (None, *typing.get_args(VisitDecision)):
            raise invalid_option("decision: choose match, no_match or not_live.")
        with self._tidied() as (connection, row):
            which = visits.chosen(connection, row, period, identity, camera, decision)
            return visits.page(connection, which, after, _checked(limit), newest_first=newest_first)

    def attendance(
        self,
        *,
        since: When | None = None,
        until: When | None = None,
        timezone: str | None = None,
        identity: str | None = None,
        camera: str | None = None,
    ) -> Attendance:
        """Give each person's first and last time of each day. The arguments are as for `visits`."""
        period = Period.of(since, until, timezone)
        with self._tidied() as (connection, row):
            return visits.attendance(
                connection, visits.chosen(connection, row, period, identity, camera), period
            )

    def cameras(self) -> list[str]:
        """List the cameras that are in the log."""
        with self._tidied() as (connection, row):
            return visits.cameras(connection, row)

    def delete_visits(self, *, until: When, timezone: str | None = None) -> int:
        """Erase the visits up to a time or day, with their pictures and notices. Return their number."""
        if not until:
            raise invalid_option("until: give the time or day up to which visits are erased.")
        period = Period.of(None, until, timezone)
        with self._change("delete_visits") as change:
            deleted = visits.delete(change, period)
            visitors.erase_unvisited(change)
            return deleted

    def unknown_visitors(self, *, after: str | None = None, limit: int = 100) -> UnknownVisitorPage:
        """List the strangers whose pictures are kept, the newest first, and whom they resemble."""
        with self._tidied() as (connection, row):
            found = visitors.newest(connection, row, names.start_of(after), _checked(limit) + 1)
            page, total = (
                [visitors.describe(connection, one) for one in found[:limit]],
                visitors.count(connection, row),
            )
        alike = self._resembled(found[:limit])
        page = [
            visitor.model_copy(update={"resembles": whom}) for visitor, whom in zip(page, alike, strict=True)
        ]
        return UnknownVisitorPage(visitors=page, total=total, next=page[-1].id if found[limit:] else None)

    def visitor_image(self, visitor: str) -> bytes:
        """Return an unknown visitor's best picture as a PNG."""
        return bytes(self._visitor(visitor).pixels)

    def enroll_visitor(self, visitor: str, identity: str, *, confirm: bool = False) -> Enrollment:
        """Enroll an unknown visitor's picture, and put their visits under that name.

        Args:
            visitor: Their id.
            identity: A new name, or a member's.
            confirm: Needed if they resemble some members, and `identity` is none of those.
        """
        identity, found = names.clean_identity(identity), self._visitor(visitor)
        (alike,) = self._resembled([found])
        others = [member for member in alike if member.identity != identity and "read" in self.by.scopes]
        if alike and not confirm and all(member.identity != identity for member in alike):
            whom = " or ".join(member.identity for member in others) or "a member"
            message = f"This may be a poor view of {whom}. Enroll it as them, or confirm that it is not."
            raise ConflictError("resembles_member", message)
        new = writing.prepare(
            reading.as_face(found), identity, None, self.catalog.matching_recipe(self.newest())
        )
        with self._change("enroll_visitor") as change:
            visitors.find(change.connection, change.gallery, visitor)  # nobody has dismissed them meanwhile
            stored = writing.add(change, self.catalog.matching_recipe(change.gallery), new)
            visitors.become(
                change, found.serial, reading.identity_serial(change.connection, change.gallery, identity)
            )
        return stored.model_copy(update={"resembles": others})

    def dismiss_visitor(self, visitor: str) -> None:
        """Erase an unknown visitor's picture. Their visits stay in the log, as those of any stranger."""
        with self.catalog.database.spare_room(), self._change("dismiss_visitor") as change:
            visitors.erase(change, visitors.find(change.connection, change.gallery, visitor).serial)

    def _visitor(self, visitor: str) -> reading.Row:
        with self._snapshot() as (connection, row):
            return visitors.find(connection, row, visitor)

    def _resembled(self, found: Sequence[reading.Row]) -> list[list[Resemblance]]:
        """Searched anew each time, so that someone who has been enrolled since is among them."""
        if not found:
            return []
        query = Query(None, Strictness(IDENTIFY_RATE), visitors.RESEMBLING)
        search = Search(self._executor().here(), self.newest, query)
        rankings = search.rank(
            lambda row, _: [visitors.signature(one, self.catalog.recipe(row)) for one in found]
        )
        return [
            visitors.resembled(ranking.candidates, search.gallery, good=one.good)
            for one, ranking in zip(found, rankings, strict=True)
        ]

    def _tidied(self) -> contextlib.AbstractContextManager[tuple[sa.Connection, GalleryRow]]:
        """Without a service or a watcher, nothing else would do the upkeep."""
        with contextlib.suppress(UnavailableError):  # a full disk can still be read
            upkeep.tidy(self.catalog.database)
        return self._snapshot()


def _checked(limit: int) -> int:
    if not 1 <= limit <= 1000:
        raise invalid_option("limit is from 1 to 1,000.")
    return limit
