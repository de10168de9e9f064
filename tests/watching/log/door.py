"""Visits made to order, with real faces and real searches."""

import contextlib
import uuid
from datetime import UTC, datetime, timedelta

import warpcore
from tests.photos import portrait
from warpcore.results import Visit
from warpcore.store import reading
from warpcore.watching.log import VisitLog
from warpcore.watching.tracker import VisitEvent

PEOPLE = {"Ada": 4, "Bob": 20, "Cy": 9, "Dee": 12, "Eve": 30, "Flo": 35}
_FACES = {}  # each is detected once


class Door:
    """A gallery of Ada, Bob and Cy."""

    def __init__(self, orl, settings):
        self._orl, self.settings = orl, settings
        self.gallery = warpcore.Gallery.open("staff", settings=settings)
        for name in ("Ada", "Bob", "Cy"):
            self.gallery.enroll(self.face(name, 0), name)

    def face(self, name, photo=1):
        if (name, photo) not in _FACES:
            pixels = portrait(self._orl[PEOPLE[name], photo])
            _FACES[name, photo] = warpcore.load_face(pixels, detector=self.gallery.catalog.detector())
        return _FACES[name, photo]

    def events(self, name, start=None, *, seconds=4, camera="door", photo=1, quality=0.9, **options):
        """The events of a visit's decision and of its end."""
        face, options = self.face(name, photo), {"false_match_rate": 1e-4} | options
        (result,) = self.gallery.identify(face, **options).results
        start = datetime.fromisoformat(start) if start else datetime.now(UTC)
        fields = {"decision": result.decision, "identity": result.match, "score": result.candidates[0].score}
        visit = Visit(id=uuid.uuid4().hex, camera=camera, start=start, end=None, **fields)
        with self.gallery.catalog.snapshot(self.gallery.serial) as (connection, row):
            serial = result.match and reading.identity_serial(connection, row, result.match)
        decided = VisitEvent(visit, face, None, result.candidates, serial, quality)
        return decided, decided._replace(
            visit=visit.model_copy(update={"end": start + timedelta(0, seconds)})
        )

    def log(self, **settings):
        """The log of a watcher with further settings."""
        given = warpcore.Settings(**dict(self.settings) | settings)
        gallery = warpcore.Gallery.open("staff", settings=given)
        return contextlib.closing(VisitLog(gallery.catalog, gallery.newest(), "door"))

    def record(self, *visits, **settings):
        """Log whole visits, each a name or its events, and return them."""
        visits = [self.events(visit) if isinstance(visit, str) else visit for visit in visits]
        with self.log(**settings) as log:
            for event in (event for events in visits for event in events):
                log.record(event)
        return [events[-1].visit for events in visits]

    def names(self, **query):
        return [visit.identity for visit in self.gallery.visits(**query).visits]
