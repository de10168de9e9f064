"""Which face in a frame continues which track. A place alone is trusted only while nothing else changes."""

import math
import uuid
from collections.abc import Sequence

import numpy as np

from warpcore.results import VisitDecision
from warpcore.watching.decision import Decision
from warpcore.watching.views import GOOD, Check, View

_RECHECK = 2  # seconds after which even an unchanged face is described again
_REACH, _SPEED = 0.75, 2.5  # how far a face may be from its last place: its sizes, and more each second
_NEAR_SECONDS = 1.2  # after so long unseen, anyone may stand at a track's place
# Similarities. Two moments of one face reach about 7 in clean video, and 5.5 in painted poor video. One
# pair of strangers in a thousand reaches 3. A track's bar is a share of what its own views reach, in limits.
_OWN_SHARE, _LEAST_BAR, _GREATEST_BAR = 0.62, 3.0, 5.0
_FIRST_BAR = 4.0  # while it has one view
_TELLING, _BRIEF = 0.4, 3  # the quality, and the number of frames, that make a visit by themselves
_ELSEWHERE = 0.5  # more, for a face that is not near the track's place


class Track:
    """One face through the frames."""

    def __init__(self, view: View, decision: Decision, check: Check | None) -> None:
        self.id, self.start = uuid.uuid4().hex, view.seconds
        self.decision, self.check = decision, check
        self.last = self.known = view  # the latest view, and the latest that was described
        self.frames = 0  # that showed it
        self.bar = _FIRST_BAR
        self.is_live: bool | None = None if check else True
        self.is_split = False  # whether it follows or precedes an unlike face at one place
        self.is_akin = False  # whether that face was too alike to be surely another
        self.is_over = False
        self.told: VisitDecision = "pending"

    def distance(self, view: View) -> float:
        """Return how far a view is from the track's place. Up to 1, it is near."""
        gap, before, now = view.seconds - self.last.seconds, self.last.seen, view.seen
        moved = math.dist(before.box.centre, now.box.centre) / max(before.size, now.size)
        return moved / (_REACH + _SPEED * gap) if gap <= _NEAR_SECONDS else math.inf

    def similarity(self, view: View) -> float:
        """Return how alike a view is to the most alike of the track's own."""
        return max(map(view.similarity, {self.known, *self.decision.views}))

    def split_from(self, earlier: "Track") -> None:
        """Note that this new track begins where another lost its face."""
        self.is_split = earlier.is_split = True
        if earlier.similarity(self.last) >= _LEAST_BAR:
            self.is_akin = earlier.is_akin = True

    @property
    def is_fragment(self) -> bool:
        """Whether it is only a glimpse, or seems to be the poor views of someone who has another track."""
        if self.frames < _BRIEF:
            return self.is_akin or self.decision.quality < GOOD
        return self.is_split and self.decision.quality < _TELLING

    def take(self, view: View, *, is_checked: bool) -> None:
        """Continue the track with a view. `is_checked` says that its signature led to that."""
        if is_checked and view is not self.known:
            self.bar = min(max(_OWN_SHARE * self.similarity(view), _LEAST_BAR), _GREATEST_BAR)
        self.decision.offer(view)
        self.last, self.frames = view, self.frames + 1
        if is_checked or view.described:
            self.known = view


def by_place(tracks: Sequence[Track], views: Sequence[View], before: float) -> dict[View, Track]:
    """Pair the views that plainly continue a track of the frame `before`, and so need no describing."""
    pairs: dict[View, Track] = {}
    for view in views:
        near = [t for t in tracks if t.last.seconds == before and t.last.seen.box.overlap(view.seen.box)]
        if len(near) == 1 and not view.is_crowded and near[0] not in pairs.values():
            known = near[0].known
            if view.seconds < known.seconds + _RECHECK and view.is_unchanged_from(known):
                pairs[view] = near[0]
    return pairs


def by_signature(tracks: Sequence[Track], views: Sequence[View]) -> dict[View, Track]:
    """Pair views with tracks whose face they show, the surest pair first."""
    margins = np.zeros((len(views), len(tracks)))
    for row, view in enumerate(views):
        for column, track in enumerate(tracks):
            margin = track.similarity(view) - track.bar - _ELSEWHERE * (track.distance(view) > 1)
            # A track that is only the poor views of an earlier one must not keep the face from it.
            margins[row, column] = (
                margin if margin <= 0 or track.told == "pending" else margin + _GREATEST_BAR
            )
    pairs = {}
    while margins.size and margins.max() > 0:
        row, column = divmod(int(margins.argmax()), len(tracks))
        pairs[views[row]] = tracks[column]
        margins[row] = margins[:, column] = 0
    return pairs
