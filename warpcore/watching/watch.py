"""A tracker before a stored gallery, which may change or be out of reach while it watches."""

import contextlib
import logging
import time
import unicodedata
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from warpcore import limits
from warpcore.errors import UnavailableError, invalid_option, too_large
from warpcore.execution.executor import Executor
from warpcore.imaging.decode import decoded, pixel_count
from warpcore.results import Prompt
from warpcore.search.method import Method
from warpcore.search.query import Query
from warpcore.search.stored import Search
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import identities
from warpcore.watching.decision import Finding
from warpcore.watching.frames import Frame
from warpcore.watching.log import VisitLog
from warpcore.watching.tracker import Origin, Step, Tracker, VisitEvent
from warpcore.watching.views import Check, View, combined

T = TypeVar("T")

_log = logging.getLogger("warpcore.cameras")
_RETRY = 2  # seconds for which a gallery that could not be read is left alone


def check_camera(name: str) -> None:
    """Refuse a camera's name that could not be shown."""
    if not 0 < len(name) <= limits.CAMERA_CHARACTERS or any(
        unicodedata.category(c) in ("Cc", "Cs") for c in name
    ):
        raise invalid_option(
            f"camera: give 1 to {limits.CAMERA_CHARACTERS} characters, and no control characters."
        )


class Watch:
    """One source's visits to one gallery. It is used by one thread at a time, and has to be closed."""

    def __init__(
        self,
        executor: Executor,
        newest: Callable[[], GalleryRow],
        query: Query,
        origin: Origin,
        liveness: Callable[[], Check] | None = None,
    ) -> None:
        self._executor, self._catalog, self._newest, self._query = executor, executor.catalog, newest, query
        self._origin, self._liveness = origin, liveness
        self._retry_at = 0.0  # while the gallery cannot be read
        self._gallery = self._described_for = newest()
        self._tracker = self._new_tracker()
        # A video that is only searched has no camera, and leaves no trace.
        self._visits = VisitLog(self._catalog, self._gallery, origin.camera) if origin.camera else None

    def see(self, frame: Frame) -> Step:
        """Take in the next frame."""
        self._executor.control.check()
        if self._tracker.is_following:
            self._if_readable(self._follow_gallery)
        elif self._gallery.recipe != self._described_for.recipe:
            self._tracker = self._new_tracker()
        step = self._tracker.see(frame)
        self._emit(step.events)
        return step

    def see_image(self, image: bytes, seconds: float) -> Step:
        """Take in the next frame as an image file."""
        if pixel_count(image) > limits.FRAME_PIXELS:
            raise too_large("A frame", f"{limits.FRAME_PIXELS // 10**6} megapixels")
        with decoded(image) as photo:
            return self.see(Frame(photo.pixels, seconds, photo.scale))

    def wait(self) -> list[VisitEvent]:
        """Let a live source's time pass without a frame."""
        return self._emit(self._tracker.wait(time.monotonic()))

    def close(self) -> list[VisitEvent]:
        """End all visits."""
        self._retry_at = min(self._retry_at, time.monotonic())
        with contextlib.closing(self._visits) if self._visits else contextlib.nullcontext():
            return self._emit(self._tracker.close())

    def events(
        self, frames: Iterable[Frame | None], on_prompt: Callable[[Prompt | None], object] = lambda _: None
    ) -> Generator[VisitEvent, None, None]:
        """Watch a whole source, in which None stands for a while without a frame, and close."""
        shown: Prompt | None = None
        try:
            for frame in frames:
                faces, events = Step([], self.wait()) if frame is None else self.see(frame)
                if (prompt := faces[0].prompt if faces else None) != shown:
                    on_prompt(shown := prompt)
                yield from events
        finally:
            last = self.close()
        yield from last

    def _emit(self, events: list[VisitEvent]) -> list[VisitEvent]:
        if self._visits:
            for event in events:
                self._visits.record(event)
        return events

    def _new_tracker(self) -> Tracker:
        self._described_for = gallery = self._gallery
        detector, recipe = self._catalog.detector(gallery.detector), self._catalog.matching_recipe(gallery)
        return Tracker(detector, recipe.recogniser, self._search, self._origin, self._liveness)

    def _follow_gallery(self) -> None:
        """Let an enrollment, a rename or an erasure show in the visits that are under way."""
        if (gallery := self._newest()) != self._gallery:
            self._tracker.revise(self._name)
            self._gallery = gallery

    def _name(self, identity: int) -> str | None:
        with self._catalog.database.connect() as connection:
            name: str | None = connection.scalar(sa.select(identities.c.name).filter_by(serial=identity))
        return name

    def _search(self, views: Sequence[View], share: float) -> Finding | None:
        strictness = self._query.strictness
        query = self._query._replace(
            strictness=strictness._replace(false_match_rate=share * strictness.false_match_rate)
        )

        def describe(gallery: GalleryRow, method: Method[Any]) -> list[Any]:
            if query.warping or gallery.recipe != self._described_for.recipe:
                return method.templates([view.face for view in views if not method.refusal(view.face)][:1])
            return [combined(views)]

        def find() -> Finding:
            for candidates, judgement, _, hits in Search(self._executor, self._newest, query).rank(describe):
                return Finding(candidates, hits[0].identity if judgement.decision == "match" else None)
            return Finding([], None)

        return self._if_readable(find)

    def _if_readable(self, read: Callable[[], T]) -> T | None:
        """A file could be searched again, so it fails with the database. A camera's visits wait for it."""
        if time.monotonic() < self._retry_at:
            return None
        try:
            result = read()
        except UnavailableError as error:
            if self._origin.is_file or error.code != "database_unavailable":
                raise
            if not self._retry_at:
                _log.warning("Visits will be decided later. %s", error.message)
            self._retry_at = time.monotonic() + _RETRY
            return None
        self._retry_at = 0
        return result
