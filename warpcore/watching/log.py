"""Writing one camera's visits into the log, without making the camera wait for the database."""

import collections
import contextlib
import logging
import sys
import threading
import time

import sqlalchemy as sa

from warpcore.catalog import Catalog
from warpcore.errors import InputError, NotFoundError, UnavailableError
from warpcore.store import names, reading, rows
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import identities, visits
from warpcore.store.transaction import Change
from warpcore.watching import upkeep, visitors
from warpcore.watching.notices import outbox
from warpcore.watching.notices.sender import start_senders
from warpcore.watching.tracker import VisitEvent

_log = logging.getLogger("warpcore.visits")

_DAY = 86_400
_COMMIT_WAIT = 1.0  # seconds for which a camera waits, so that what it reports is normally in the log
_RETRY = 1.0  # seconds between tries while the database takes no writes
_TRIES = 3  # at an event that fails for another reason
_MOST_WAITING = 2000  # events, of up to 200 KB each; further ones are lost


class VisitLog:
    """Logs a camera's visits in order, on a thread of its own, and has their notices sent."""

    def __init__(self, catalog: Catalog, gallery: GalleryRow, camera: str) -> None:
        self._catalog, self._gallery, self._settings = catalog, gallery.serial, catalog.settings
        self._senders = start_senders(catalog, (gallery.id, camera))
        self._waiting, self._open = collections.deque[VisitEvent](), set[str]()
        self._changed, self._closed, self._trouble = threading.Condition(), False, ""
        self._moved = 0.0  # when the first waiting event took that place
        self._thread = threading.Thread(target=self._run, name="warpcore-visits", daemon=True)
        self._thread.start()

    def record(self, event: VisitEvent) -> None:
        """Log a visit that was decided or has ended. If the database stalls, that happens later."""
        if sys.is_finalizing():  # no other thread runs any more; `upkeep` will end the visit
            return
        with self._changed:
            if len(self._waiting) >= _MOST_WAITING:
                _log.error("A visit is lost, because too many wait for the database.")
                return
            if not self._waiting:
                self._moved = time.monotonic()
            self._waiting.append(event)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._waiting, self._moved + _COMMIT_WAIT - time.monotonic())

    def close(self) -> None:
        """Log what still waits, or raise if the database takes nothing for `shutdown_seconds`."""
        if sys.is_finalizing():
            return
        with self._changed:
            before, patience = 0, max(self._settings.shutdown_seconds, _COMMIT_WAIT)
            while len(self._waiting) not in (0, before):
                before = len(self._waiting)
                self._changed.wait_for(lambda: not self._waiting, patience)
            self._closed, lost = True, {event.visit.id for event in self._waiting}
            self._changed.notify_all()
        for sender in self._senders:
            sender.close()
        if lost:
            message = f"{len(lost)} of the visits could not be logged. {self._trouble}"
            raise UnavailableError("database_unavailable", message.strip())
        self._thread.join(_COMMIT_WAIT)

    def _run(self) -> None:
        chores_due = 0.0
        while not self._closed:
            if self._waiting:
                self._log_first()
            if time.monotonic() >= chores_due and not self._waiting:
                with contextlib.suppress(UnavailableError, sa.exc.SQLAlchemyError):  # until the next round
                    self._show_life()
                    upkeep.tidy(self._catalog.database)
                chores_due = time.monotonic() + upkeep.HEARTBEAT
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed, upkeep.HEARTBEAT)

    def _log_first(self) -> None:
        """Outlast any outage, but give up an event that fails otherwise, since the rest wait behind it."""
        event, surprises = self._waiting[0], 0
        while surprises < _TRIES:
            try:
                self._commit(event)
                break
            except UnavailableError as error:
                if error.message != self._trouble:
                    _log.warning(f"Visits will be logged later. {error}")
                self._trouble = error.message
            except Exception as error:  # its message might hold a name
                _log.error(f"Logging a visit failed with {type(error).__name__}.")
                surprises += 1
            time.sleep(_RETRY)
            if self._closed:
                return
        if event.visit.end:
            self._open.discard(event.visit.id)
        elif surprises < _TRIES:
            self._open.add(event.visit.id)
        for sender in self._senders:
            sender.wake()
        with self._changed:
            self._trouble, self._moved = "", time.monotonic()
            self._waiting.popleft()
            self._changed.notify_all()

    def _commit(self, event: VisitEvent) -> None:
        with contextlib.suppress(NotFoundError):  # the gallery was deleted
            picture = self._picture(event)
            with self._catalog.database.write() as connection:
                # Locked against merges and erasures, but without a new version for the caches to follow.
                change = Change(connection, rows.lock(connection, self._gallery))
                self._write(change, event, picture)
            if change.erased:
                self._catalog.database.wipe()

    def _picture(self, event: VisitEvent) -> visitors.Picture | None:
        has_left_unknown = event.visit.end and event.visit.decision == "no_match"
        if not (has_left_unknown and self._settings.unknown_visitor_days):
            return None
        recipe = self._catalog.recipe(gallery := self._catalog.find(self._gallery))
        visitors.describe_anew(self._catalog.database, gallery, recipe)
        with contextlib.suppress(InputError):  # it could not be enrolled
            return visitors.Picture.of(event.face, recipe, event.quality, good=event.good)
        return None

    def _write(self, change: Change, event: VisitEvent, picture: visitors.Picture | None) -> None:
        """Writing an event again changes nothing, since a commit's reply may be lost."""
        connection, visit, now = change.connection, event.visit, time.time()
        this, expires = visits.c.id == visit.id, now + self._settings.visit_days * _DAY
        before = connection.execute(sa.select(visits.c.decision, visits.c.visitor).where(this)).first()
        if before.visitor if before else visit.id in self._open:  # complete, or erased while in view
            return
        identity = _matched(change, event) if visit.decision == "match" else None
        if visit.decision == "match" and not identity and not before:  # erased since the decision
            return
        ended = visit.end and visit.end.timestamp()
        values: dict[str, object] = {
            "ended": ended,
            "touched": None if ended else now,
            "score": visit.score,
            "expires": expires,
        }
        if identity or visit.decision != "match":
            values |= {"decision": visit.decision, "identity": identity}
        if picture:
            alike = visitors.resembled(event.candidates, change.gallery, good=event.good)
            member = _owner(change, alike[0].face_id) if alike else None
            until = min(now + self._settings.unknown_visitor_days * _DAY, expires)
            values["visitor"] = visitors.keep(change, picture, member, until)
        start = {"camera": visit.camera, "started": visit.start.timestamp(), "position": visit.position}
        add = sa.insert(visits).values(id=visit.id, gallery=self._gallery, **start)
        write = sa.update(visits).where(this) if before else add
        serial = connection.execute(write.values(values).returning(visits.c.serial)).scalar_one()
        if not before or before.decision != visit.decision:
            outbox.post(connection, [sender.address for sender in self._senders], serial, visit.decision)

    def _show_life(self) -> None:
        if self._open:
            with self._catalog.database.write() as connection:
                lasting = sa.update(visits).where(visits.c.id.in_(self._open), visits.c.ended.is_(None))
                connection.execute(lasting.values(touched=time.time()))


def _matched(change: Change, event: VisitEvent) -> int | None:
    """Return the matched identity or, if it has been merged since, its successor."""
    still = change.connection.scalar(
        sa.select(identities.c.serial).where(identities.c.serial == event.identity)
    )
    return still or _owner(change, event.candidates[0].face_id)


def _owner(change: Change, face_id: str) -> int | None:
    found = reading.by_serial(change.connection, change.gallery, [names.serial_of(face_id)], "identity")
    return next((row.identity for row in found.values()), None)
