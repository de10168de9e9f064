"""Watching a camera or a video file."""

import contextlib
import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, get_args

from warpcore.errors import InputError, invalid_option
from warpcore.gallery.base import GalleryBase
from warpcore.results import Appearance, Failure, Liveness, Prompt, Rectangle, Result, SearchedFile, Visit
from warpcore.search.query import IdentifyFields, parse_query
from warpcore.watching.frames import Frame
from warpcore.watching.liveness.levels import checks
from warpcore.watching.tracker import Origin, VisitEvent
from warpcore.watching.watch import Watch, check_camera

_SEARCH_EVERY = 0.5  # seconds between the frames of a video that is searched


class Watching(GalleryBase):
    """The part of `Gallery` that follows faces through video."""

    def watch(
        self,
        source: str | int | os.PathLike[str],
        *,
        camera: str | None = None,
        liveness: Liveness = "passive",
        every: float = 0.2,
        stop: threading.Event | None = None,
        on_prompt: Callable[[Prompt | None], object] = lambda _: None,
        **options: Any,
    ) -> Iterator[Visit]:
        """Yield each visit when it is decided, with no `end`, and again when it ends.

        Args:
            source: A video file, a device's path or number, or an `rtsp://` or `http://` address.
            camera: The name in the visits; by default that of the file, the device or the host.
            liveness: `off`, `passive` or `challenge`.
            every: Seconds between the frames that are looked at.
            stop: Once it is set, the open visits end and so does the iteration.
            on_prompt: Under `challenge`, it is given each new prompt for the largest face, to show it.
            options: As for `identify`. The false-match rate holds for a whole visit.

        Example:
            >>> for visit in gallery.watch("rtsp://door.example/live", camera="door"):  # doctest: +SKIP
            ...     if visit.identity and not visit.end:
            ...         print("Hello,", visit.identity)
        """
        from warpcore_client.sources.cameras import Camera, sampling, shown  # FFmpeg is slow to load

        every = sampling(every, liveness)
        frames: Generator[Frame | None, None, None]
        if live := Camera.at(source):
            origin = Origin.live(shown(live.name) if camera is None else camera, every)
            frames = (sample and Frame(sample[1], sample[0]) for sample in live.samples(every))
        else:
            path = Path(str(source) if isinstance(source, int) else source)
            origin, frames = (
                Origin.file(shown(path.name) if camera is None else camera, every),
                _frames(path, every),
            )
        watch = self._watch(origin, liveness, options)
        wanted = itertools.takewhile(lambda _: not (stop and stop.is_set()), frames)
        with contextlib.closing(frames), contextlib.closing(watch.events(wanted, on_prompt)) as events:
            for event in events:
                yield event.visit

    def start_watch(self, camera: str, liveness: Liveness, options: dict[str, Any]) -> Watch:
        """Return what follows the frames that a caller brings, on the clock of `time.monotonic`."""
        return self._watch(Origin.live(camera), liveness, options)

    def identify_video(
        self, video: str | os.PathLike[str], *, every: float = _SEARCH_EVERY, **options: Any
    ) -> list[Appearance]:
        """List a video file's named visits, from one frame in `every` seconds. Nothing is logged."""
        found = []
        for visit in (event.visit for event in self._visits_in(Path(video), every, options)):
            if visit.identity and visit.end:
                start, lasted = visit.position or 0, (visit.end - visit.start).total_seconds()
                end = round(start + lasted, 3)
                found.append(
                    Appearance(identity=visit.identity, start=start, end=end, score=visit.score or 0)
                )
        return sorted(found, key=lambda appearance: appearance.start)

    def _searched_video(self, name: str, path: Path, options: dict[str, Any]) -> SearchedFile:
        """Report a video among photos: each visit as a face, with the box of its best view."""
        try:
            results = [
                Result(
                    image=0,
                    box=Rectangle.around(face.box),
                    decision=visit.decision,
                    match=visit.identity,
                    threshold=None,
                    candidates=candidates,
                )
                for visit, face, _, candidates, *_ in self._visits_in(path, _SEARCH_EVERY, options)
                if visit.decision != "pending"
            ]
        except InputError as error:
            return SearchedFile(file=name, results=[], error=Failure.of(error))
        nobody = Failure(code="no_face", detail="No face was found in the video.")
        return SearchedFile(file=name, results=results, error=None if results else nobody)

    def _visits_in(self, path: Path, every: float, options: dict[str, Any]) -> Iterator[VisitEvent]:
        """Yield a file's visits as they end. Nothing is logged."""
        query = parse_query(options, IdentifyFields)
        liveness = checks(query.liveness, self.catalog.settings.model_dir, None)
        watch = Watch(self._executor().here(), self.newest, query, Origin.file("", every), liveness)
        return (event for event in watch.events(_frames(path, every)) if event.visit.end)

    def _watch(self, origin: Origin, liveness: Liveness, options: dict[str, Any]) -> Watch:
        check_camera(origin.camera)
        if liveness not in get_args(Liveness):
            raise invalid_option("liveness: choose off, passive or challenge.")
        query = parse_query(options, IdentifyFields)
        who = self.catalog, self.serial, self.by.key_id, None if self.by.key_id else origin.camera
        check = checks(liveness, self.catalog.settings.model_dir, who)  # a key's holder may name any camera
        return Watch(self._executor().here(), self.newest, query, origin, check)


def _frames(path: Path, every: float) -> Generator[Frame, None, None]:
    from warpcore_client.sources import video

    return (Frame(pixels, seconds) for seconds, pixels in video.samples(path, every))
