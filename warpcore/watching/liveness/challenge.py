"""Prompting a random series of head turns, and checking that one real head makes them.

A turn is the sine of the yaw less that of the person's own front view, which need not face the camera
squarely. 15 degrees are about 0.28. The limits were chosen on Pointing'04's people 1 to 7.
"""

import math
import random
from collections.abc import Hashable
from typing import NamedTuple

from warpcore.alignment.mean_face import MeanFace
from warpcore.recognisers import scores
from warpcore.results import Failure, Prompt
from warpcore.watching.frames import Frame
from warpcore.watching.liveness.parallax import Head, nose_shift
from warpcore.watching.liveness.slowing import Attempts
from warpcore.watching.views import View

_LEAST_SIZE = 50  # pixels
_FACING = 0.45  # the greatest sine of the yaw in a front view
_STILL = 0.2  # the measure of a head that keeps still varies by half of this
# What answers a prompt also fails where it was not asked for. Else a move between two limits would be
# harmless and yet enough, and one recording could fit every series.
_NEAR_FRONT, _TURNED = 0.15, 0.28
_JUMP = 0.9  # between two frames
_HALFWAY = 0.55  # for a view on the way; further out, the flow between two tilts of one photo is too noisy
_GREATEST_STEP = 0.7  # between two views whose parallax is measured
_LEAST_DEPTH, _LEAST_SHIFT = 0.05, 0.018  # of the nose in eye distances; heads are 0.2 deep, and paper 0
_KEPT_STEP, _TRIED = 0.07, 3  # of the views on the way, one is kept for each such step, and so many are tried
_SAME_FACE = scores.level(0.001, 1)
_ODD_FRAMES = 2  # so many near the front may be unlike the front view, as a blurred one is
_MISSING = 0.25  # frames without the face, for each with it; more, and another may have had its place

_HOLD_SECONDS = 0.3, 1.1  # the range of the first prompt's length
_ANSWER_SECONDS = 3.0
_RETRY_SECONDS = 2.0  # for which a failure is shown
_ABSENT_SECONDS = 1.0
_TURNS = 4  # a recording then fits 1 series in 16
_QUICK_SECONDS = 5.0  # whoever is done by then gets a fifth turn

_LEFT, _FRONT, _RIGHT = -1, 0, 1
_PROMPTS: dict[int, Prompt] = {_LEFT: "left", _FRONT: "front", _RIGHT: "right"}
_SMALL = Failure(code="too_small", detail="The face is too small for a challenge. Come closer.")

_BEHIND = Failure(code="wait", detail="Someone else is nearer.")  # a queue must not use up the attempts


class _Seen(NamedTuple):
    view: View
    head: Head

    def is_like(self, other: "_Seen") -> bool:
        return self.view.similarity(other.view) >= _SAME_FACE


class Challenge:
    """One attempt by one face. It is a `views.Check`."""

    def __init__(self, mean: MeanFace, attempts: Attempts, who: Hashable, chance: random.Random) -> None:
        self._mean, self._attempts, self._who, self._chance = mean, attempts, who, chance
        self.prompt: Prompt | None = None
        self.notice: Failure | None = None
        self.views: list[View] = []  # those that it vouches for; the name must come from no other
        self.retry_at: float | None = None
        self._passed: bool | None = None
        self._hold = chance.uniform(*_HOLD_SECONDS)
        self._front: _Seen | None = None
        self._attempt: float | None = None  # from `Attempts.start`, once the first turn is asked for
        self._deadline = math.inf
        self._wanted = _FRONT
        self._turns: list[int] = []  # the sides to which the head has turned
        self._leaving = _FRONT  # the side from which it has not yet come back
        self._on_the_way: dict[int, _Seen] = {}  # to the wanted side
        self._last_turn = self._last_seconds = 0.0
        self._shown = self._missed = self._odd_frames = 0  # frames since the first turn was asked for

    def see(self, frame: Frame, view: View) -> None:
        """Take the face's next view."""
        self._last_seconds = view.seconds
        if self.verdict(view.seconds, ended=False) is not None:
            return
        if self._front and self._attempt is not None:
            self._shown += 1
            self._follow(self._front, self._seen(view))
        else:
            self._begin(view)

    def verdict(self, seconds: float, ended: bool) -> bool | None:
        """Say whether the challenge was passed, or None while it goes on."""
        self._missed += self._attempt is not None and seconds > self._last_seconds
        if self._passed is None and (ended or seconds > self._deadline):
            self._finish(seconds, passed=False)
        return self._passed

    def still_holds(self, frame: Frame, view: View, unseen: float) -> bool:
        """A face that comes back may be a picture of the one that left."""
        return unseen < _ABSENT_SECONDS

    def _seen(self, view: View) -> _Seen:
        return _Seen(view, Head.of(self._mean, view.face))

    def _begin(self, view: View) -> None:
        """Wait until the face has been held still, and near enough to the front."""
        self.notice = _SMALL if view.seen.size < _LEAST_SIZE else None if view.is_largest else _BEHIND
        if wait := self._attempts.wait(self._who):
            self.notice = Failure(code="wait", detail=f"Too many failed. Wait {math.ceil(wait)} s.")
        if self.notice:
            self.prompt = self._front = None
            return
        self.prompt, seen, front = "front", self._seen(view), self._front
        if abs(seen.head.turn) > _FACING:
            self._front = None
        elif front is None or abs(seen.head.turn - front.head.turn) > _STILL:
            self._front = seen
        elif view.seconds - front.view.seconds >= self._hold:
            self._attempt = self._attempts.start(self._who)
            if self._attempt is not None:
                self.views = [front.view]
                self._ask(self._chance.choice((_LEFT, _RIGHT)), view.seconds)

    def _follow(self, front: _Seen, seen: _Seen) -> None:
        turn, seconds = seen.head.turn - front.head.turn, seen.view.seconds
        jumped, self._last_turn = abs(turn - self._last_turn) > _JUMP, turn
        if turn * self._leaving < _NEAR_FRONT:
            self._leaving = _FRONT
        side = _FRONT if abs(turn) < _TURNED else _RIGHT if turn > 0 else _LEFT
        alike = front.is_like(seen)
        self._odd_frames += side == _FRONT and not alike
        if jumped or side not in (_FRONT, self._wanted, self._leaving) or self._odd_frames > _ODD_FRAMES:
            self._finish(seconds, passed=False)
        elif alike and self._wanted == self._leaving == _FRONT:
            self._ask(self._turns[-1], seconds)
        elif turn * self._wanted > 0:
            between = self._between(front, seen) if side == self._wanted else None
            if between and (alike or between.is_like(seen)):  # `codebook` knows a face only over small turns
                self.views.append(between.view)
                self._turned(side, seconds, seconds - front.view.seconds)
            elif alike and min(abs(turn), abs(seen.head.turn)) <= _HALFWAY:
                self._on_the_way[round(turn / _KEPT_STEP)] = seen

    def _between(self, front: _Seen, turned: _Seen) -> _Seen | None:
        """Return a view from halfway, if the nose stands out both before and after it.

        Swapped photos have no such view, and a wobbling photo has no parallax against itself.
        """
        halfway = (front.head.turn + turned.head.turn) / 2
        likeliest = sorted(self._on_the_way.values(), key=lambda seen: abs(seen.head.turn - halfway))[:_TRIED]
        return next((s for s in likeliest if self._is_step(front, s) and self._is_step(s, turned)), None)

    def _is_step(self, first: _Seen, second: _Seen) -> bool:
        step = self._wanted * (second.head.turn - first.head.turn)
        least = max(_LEAST_DEPTH * step, _LEAST_SHIFT)
        return 0 < step <= _GREATEST_STEP and self._wanted * nose_shift(first.head, second.head) >= least

    def _turned(self, side: int, seconds: float, elapsed: float) -> None:
        self._turns.append(side)
        self._leaving = side
        count, one_sided = len(self._turns), -side not in self._turns
        if count >= _TURNS and one_sided:  # three photos could show one side
            self._ask(-side, seconds)
        elif count < _TURNS or (count == _TURNS and elapsed < _QUICK_SECONDS):
            self._ask(self._chance.choice((-side, _FRONT)), seconds)  # from the front, the same side again
        else:
            self._finish(seconds, passed=self._missed <= _MISSING * self._shown)

    def _ask(self, side: int, seconds: float) -> None:
        self._wanted, self.prompt, self._deadline = side, _PROMPTS[side], seconds + _ANSWER_SECONDS
        self._on_the_way = {}

    def _finish(self, seconds: float, *, passed: bool) -> None:
        self._passed, self.prompt, self.notice = passed, None, None
        if not passed:
            self.retry_at = seconds + _RETRY_SECONDS
        elif self._attempt is not None:
            self._attempts.passed(self._who, self._attempt)
