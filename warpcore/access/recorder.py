"""Gathering a process's events, so that a search does not wait for the disk."""

import itertools
import threading

from warpcore.store.database import Database
from warpcore.store.events import Entry, append

_MOST_REFUSALS = 500  # different ones that wait; further ones are counted without their gallery
_MOST_WAITING = 100_000  # while the database takes no writes; then the oldest are lost


class Recorder:
    """Events that wait to be written. It may be used from any thread."""

    def __init__(self, database: Database) -> None:
        self._database, self._numbers = database, itertools.count()
        self.waiting: dict[object, Entry] = {}  # equal refusals share a place
        self._changing, self._writing = threading.Lock(), threading.Lock()

    def add(self, entry: Entry) -> None:
        """Keep an event for the next `flush`."""
        with self._changing:
            self._keep(entry)

    def flush(self) -> None:
        """Write all that waits. If that fails, it goes on waiting."""
        with self._writing:
            with self._changing:
                taken, self.waiting = list(self.waiting.values()), {}
            if not taken:
                return
            try:
                with self._database.write() as connection:
                    append(connection, taken)
            except BaseException:
                with self._changing:
                    newer, self.waiting = self.waiting.values(), {}
                    for entry in [*taken, *newer][-_MOST_WAITING:]:
                        self._keep(entry)
                raise

    def _keep(self, entry: Entry) -> None:
        if entry.outcome == "ok" and entry.action == "show_image":  # a page of thumbnails is one event
            viewer = entry._replace(time=0, face_ids=())
            earlier = self.waiting.get(viewer, entry)
            self.waiting[viewer] = earlier._replace(face_ids=sorted({*earlier.face_ids, *entry.face_ids}))
            return
        if entry.outcome == "ok":
            self.waiting[next(self._numbers)] = entry
            return
        if len(self.waiting) >= _MOST_REFUSALS:
            entry = entry._replace(gallery=None)
        place = entry._replace(time=0, times=0)
        first = self.waiting.get(place, entry._replace(times=0))
        self.waiting[place] = first._replace(times=first.times + entry.times)
