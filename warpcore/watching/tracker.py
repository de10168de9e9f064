"""From frames to visits. Files, cameras and the WebSocket all go through this."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from warpcore import limits
from warpcore.detection.detect import Detector
from warpcore.imaging.face import Face
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.results import Candidate, Rectangle, Visit, VisitDecision, WatchedFace
from warpcore.watching import tracks
from warpcore.watching.decision import Decision, Search
from warpcore.watching.finder import Finder
from warpcore.watching.frames import Frame
from warpcore.watching.tracks import Track
from warpcore.watching.views import GOOD, Check, View

_LINGER = 3.5  # seconds for which a face may be missing from its visit
_MISSED_FRAMES = 2  # in a row, if frames are so rare that this is longer
_TURNED_AWAY = 30  # seconds for which it may be missing while someone still stands at its place


class VisitEvent(NamedTuple):
    """A visit that was just decided or, if it has an `end`, is over."""

    visit: Visit
    face: Face  # the best view
    signature: Signatures  # of that view
    candidates: list[Candidate]  # the best first; none for `not_live`
    identity: int | None  # the serial of the identity that is named
    quality: float  # of the best view

    @property
    def good(self) -> bool:
        """Whether a member would have been named from such a view."""
        return self.quality >= GOOD


class Step(NamedTuple):
    """What one frame brought."""

    faces: list[WatchedFace]
    events: list[VisitEvent]


@dataclass(frozen=True)
class Origin:
    """Where frames come from."""

    camera: str
    date: Callable[[float], datetime]  # of a frame's seconds
    every: float = 0  # seconds between frames, if that is known
    is_file: bool = False

    @classmethod
    def live(cls, camera: str, every: float = 0) -> "Origin":
        """Describe a source whose frames are timed by `time.monotonic`."""
        return cls(camera, lambda at: datetime.now(UTC) - timedelta(seconds=time.monotonic() - at), every)

    @classmethod
    def file(cls, camera: str, every: float) -> "Origin":
        """Describe a file, which counts as starting now."""
        now = datetime.now(UTC)
        return cls(camera, lambda seconds: now + timedelta(seconds=seconds), every, True)


class Tracker:
    """Follows the faces in one source's frames, which come in the order of their times."""

    def __init__(
        self,
        detector: Detector,
        recogniser: Recogniser,
        search: Search,
        origin: Origin,
        liveness: Callable[[], Check] | None = None,
    ) -> None:
        self._finder, self._recogniser, self._search = Finder(detector), recogniser, search
        self._origin, self._liveness = origin, liveness
        self._tracks: dict[Track, datetime] = {}  # with their starts
        self._before = -math.inf  # the last frame's seconds

    @property
    def is_following(self) -> bool:
        """Whether any visit is under way."""
        return bool(self._tracks)

    def see(self, frame: Frame) -> Step:
        """Take in the next frame."""
        found = self._finder.faces(frame, is_vacant=not self._tracks)[: limits.FRAME_FACES]
        views = [View(frame, seen, self._recogniser, found) for seen in found]
        self._expire(frame.seconds)
        owners = self._follow(frame, views)
        self._before = frame.seconds
        for view, track in owners.items():
            if track.check and track.is_live is None:
                track.check.see(frame, view)
        events = self._advance(frame.seconds)
        shown = {track.last: track for track in self._tracks}
        return Step([_watched(shown[view]) for view in views if view in shown], events)

    def wait(self, seconds: float) -> list[VisitEvent]:
        """Let time pass without a frame."""
        self._expire(seconds)
        return self._advance(seconds)

    def close(self) -> list[VisitEvent]:
        """End all visits."""
        for track in self._tracks:
            track.is_over = True
        return self._advance(self._before)

    def revise(self, name: Callable[[int], str | None]) -> None:
        """Follow a change of the gallery. `name` gives an identity's present name, if it still exists."""
        for track in self._tracks:
            track.decision.revise(name)

    def _expire(self, seconds: float) -> None:
        linger = max(_LINGER, (_MISSED_FRAMES + 1.5) * self._origin.every)
        for track in self._tracks:
            unseen, place = seconds - track.last.seconds, track.last.seen.box
            if track.check and track.check.retry_at is not None and seconds >= track.check.retry_at:
                track.is_over = True
            elif unseen > linger:
                successors = (other.last for other in self._tracks if other.told != "pending")
                is_taken = any(
                    v.seconds > track.last.seconds and v.seen.box.overlap(place) for v in successors
                )
                track.is_over |= is_taken or unseen > _TURNED_AWAY or not self._finder.is_occupied(place)

    def _follow(self, frame: Frame, views: list[View]) -> dict[View, Track]:
        """Give each view to its track, or start one."""
        present = [track for track in self._tracks if not track.is_over]
        placed = tracks.by_place(present, views, self._before)
        doubtful = [view for view in views if view not in placed and view.quality]
        owners = placed | tracks.by_signature([t for t in present if t not in placed.values()], doubtful)
        missing = [track for track in present if track not in owners.values()]
        for view in doubtful:
            if (owner := owners.get(view)) and not _is_covered(owner, frame, view):
                owners.pop(view).is_over = True
            if view not in owners:
                owners[view] = Track(
                    view, Decision(self._search), self._liveness() if self._liveness else None
                )
                self._tracks[owners[view]] = self._origin.date(view.seconds)
                for track in missing:
                    if track.distance(view) <= 1:
                        owners[view].split_from(track)
        for view, track in owners.items():
            track.take(view, is_checked=view not in placed)
        return owners

    def _advance(self, seconds: float) -> list[VisitEvent]:
        events = []
        for track in list(self._tracks):
            self._ask_check(track, seconds)
            if track.is_live and not track.decision.advance(seconds, ended=track.is_over):
                continue
            if (standing := _standing(track)) != track.told:
                if standing == "match" and track.told == "pending" and self._rejoin(track):
                    continue
                track.told = standing
                events.append(self._event(track, None))
            if track.is_over:
                if track.told != "pending":
                    lasted = timedelta(seconds=track.last.seconds - track.start)
                    events.append(self._event(track, self._tracks[track] + lasted))
                del self._tracks[track]
        return events

    def _ask_check(self, track: Track, seconds: float) -> None:
        if not track.check or track.is_live is not None:
            return
        verdict = track.check.verdict(seconds, track.is_over)
        track.is_live = bool(verdict) if track.is_over else verdict
        if verdict and track.check.views is not None:
            track.decision = Decision(self._search, track.check.views)

    def _rejoin(self, track: Track) -> bool:
        """Let a member who was lost from sight and is named again go on with the earlier visit."""
        for earlier in self._tracks:
            is_same = (
                earlier.told == "match"
                and earlier.decision.finding.identity == track.decision.finding.identity
            )
            if is_same and not earlier.is_over and earlier.last.seconds < track.last.seconds:
                earlier.last, earlier.known = track.last, track.known
                del self._tracks[track]
                return True
        return False

    def _event(self, track: Track, end: datetime | None) -> VisitEvent:
        candidates, identity = track.decision.finding if track.is_live else ([], None)
        visit = Visit(
            id=track.id,
            camera=self._origin.camera,
            start=self._tracks[track],
            end=end,
            decision=track.told,
            identity=_name(track),
            score=candidates[0].score if candidates else None,
            position=track.start if self._origin.is_file else None,
        )
        best = track.decision.views[0]
        return VisitEvent(visit, best.face, best.signature, candidates, identity, best.quality)


def _is_covered(track: Track, frame: Frame, view: View) -> bool:
    """Say whether a view may share the track's verdict on liveness, if it has one."""
    if not track.check or track.is_live is None:
        return True
    return track.check.still_holds(frame, view, view.seconds - track.last.seconds)


def _standing(track: Track) -> VisitDecision:
    if track.is_live and track.decision.finding.identity is not None:
        return "match"
    if track.told == "pending" and track.is_fragment:
        return "pending"
    if track.is_live is False:
        return "not_live"
    return "no_match" if track.is_live and track.decision.is_made else "pending"


def _name(track: Track) -> str | None:
    candidates, identity = track.decision.finding
    return candidates[0].identity if track.told == "match" and identity is not None else None


def _watched(track: Track) -> WatchedFace:
    return WatchedFace(
        visit=track.id,
        box=Rectangle.around(track.last.face.box),
        decision=track.told,
        identity=_name(track),
        prompt=track.check.prompt if track.check else None,
        notice=track.check.notice if track.check else None,
    )
