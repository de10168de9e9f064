"""Judging a visit's views together with the network that exposes copies."""

import math
from collections.abc import Callable

from warpcore.detection.copies import EXPOSED
from warpcore.imaging.geometry import Box, Pixels
from warpcore.results import Failure, Prompt
from warpcore.watching.frames import Frame
from warpcore.watching.views import View

_VIEWS = 8
_ENOUGH = _VIEWS * EXPOSED
_APART_SECONDS = 0.15  # the next frame of a fast camera says nothing new
_LONGEST_SECONDS = 3.0  # after which fewer views must do
_RECHECK_SECONDS = 1.0
_PLAIN_COPY = 0.005  # 99% of the frames of NUAA's tuning prints score less, and none of its people's


class Passive:
    """A `views.Check` that objects if a few views score as a copy's on average.

    Scores are never negative, so it stops as soon as they add up to enough: for most people, at the first.
    """

    prompt: Prompt | None = None
    views: list[View] | None = None
    retry_at: float | None = None

    def __init__(self, realness: Callable[[Pixels, Box], float | Failure]) -> None:
        self._realness = realness
        self._scores: list[float] = []
        self._scored, self._deadline = -math.inf, math.inf
        self.notice: Failure | None = None

    def see(self, frame: Frame, view: View) -> None:
        """Take the face's next view."""
        if (score := self._score(frame, view, _APART_SECONDS)) is not None:
            self._scores.append(score)
            self._deadline = min(self._deadline, view.seconds + _LONGEST_SECONDS)

    def verdict(self, seconds: float, ended: bool) -> bool | None:
        """Return False for a copy, None while more views are needed, and else True."""
        total, count = sum(self._scores), len(self._scores)
        if not count or total >= _ENOUGH:
            return True
        return total >= count * EXPOSED if count >= _VIEWS or ended or seconds > self._deadline else None

    def still_holds(self, frame: Frame, view: View, unseen: float) -> bool:
        """Notice a copy that comes near or takes the person's place, and a person who takes a copy's."""
        if self.verdict(view.seconds, ended=True):
            score = self._score(frame, view, _RECHECK_SECONDS)
            return score is None or score >= _PLAIN_COPY
        return unseen < _RECHECK_SECONDS or (self._score(frame, view, 0) or 0) < _ENOUGH

    def _score(self, frame: Frame, view: View, apart: float) -> float | None:
        """Return a view's score, unless it follows the last too soon or cannot be judged."""
        if view.seconds < self._scored + apart:
            return None
        score = self._realness(frame.pixels, view.seen.box)
        if isinstance(score, Failure):
            self.notice = score if self._scored == -math.inf else None
            return None
        self._scored, self.notice = view.seconds, None
        return score
