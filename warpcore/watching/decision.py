"""One decision for a whole visit, from a few of its best views.

A member should be named at once, but each search of the gallery is a chance for a stranger. So a visit has
the false-match rate to spend, and each search takes a share of what is left. Early searches take little,
which is enough for most members. The search that calls someone unknown takes nearly all.
The rest is for a later view that is better, or just different, as when a mask comes off.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from warpcore.results import Candidate
from warpcore.watching.views import GOOD, View

_VIEWS = 5  # judged together; at five frames a second they are there within a second
_BETTER = 1.2  # times the quality, from which a view is worth describing and searching with
_WEAKEST = 0.5  # of the best view's quality; a poorer view would only blur the others
_PATIENCE = 2  # seconds without a better view, after which poor ones have to do
_APART = 1  # seconds between two different views that are tried by themselves
# Shares of what is left of the rate.
_EARLY = {1: 0.05, 3: 0.05, _VIEWS: 0.3}  # by the number of views
_DECIDING, _LATER, _DIFFERENT = 0.85, 0.25, 0.15


class Finding(NamedTuple):
    """What a gallery holds for some views of one face."""

    candidates: list[Candidate]
    identity: int | None  # the first candidate's serial, if it is a match


Search: TypeAlias = Callable[[Sequence[View], float], Finding | None]
"""Judges views together, the best first, at a share of the rate. None: the gallery cannot be read now."""


class Decision:
    """A visit's best views, and what the gallery said about them. With `only` some, it takes no more."""

    def __init__(self, search: Search, only: Sequence[View] = ()) -> None:
        self.views = sorted(only, key=lambda view: -view.quality)[:_VIEWS]  # the best first
        self._is_closed = bool(only)
        self.finding = Finding([], None)
        self.is_made = False  # whether someone is named, or called unknown
        self._search = search
        self._improved = 0.0  # when a view was last taken
        self._left = 1.0  # of the rate
        self._searched: list[View] = []  # in the last search
        self._share = 0.0  # of the last search
        self._latest: View | None = None  # that was offered and not kept
        self._tried: View | None = None  # the last that was tried by itself

    @property
    def quality(self) -> float:
        """That of the best view."""
        return self.views[0].quality if self.views else 0

    def offer(self, view: View) -> None:
        """Keep a view if it is among the best."""
        bar = _BETTER * self.views[-1].quality if len(self.views) == _VIEWS else 0
        is_open = self.finding.identity is None and not self._is_closed
        if is_open and view.quality > max(bar, _WEAKEST * self.quality):
            ranked = sorted([*self.views, view], key=lambda kept: -kept.quality)[:_VIEWS]
            self.views = [kept for kept in ranked if kept.quality > _WEAKEST * ranked[0].quality]
            view.described, self._improved = True, view.seconds
        elif is_open and view.quality > _WEAKEST * self.quality:
            self._latest = view

    def advance(self, seconds: float, *, ended: bool) -> bool:
        """Search the gallery if a search is due. Return False if one is, and the gallery cannot be read."""
        if self.finding.identity is not None or not self.views:
            return True
        is_ample = len(self.views) == _VIEWS and self.quality >= GOOD
        if ended or self._is_closed:
            return not self._left or self._spend(1, deciding=True)
        if not self.is_made and (is_ample or seconds >= self._improved + _PATIENCE):
            return self._spend(_DECIDING, deciding=True)
        if not self.is_made and len(self.views) > len(self._searched) and len(self.views) in _EARLY:
            return self._spend(_EARLY[len(self.views)])
        if self._searched and self.quality > _BETTER * self._searched[0].quality:
            return self._spend(_LATER if self.is_made else _EARLY[1])
        if self.is_made and self._latest:
            self._try_if_different(self._latest, self._tried or self.views[0])
        self._latest = None
        return True

    def revise(self, name: Callable[[int], str | None]) -> None:
        """Follow a change of the gallery. `name` gives an identity's present name, if it still exists."""
        candidates, identity = self.finding
        if identity is not None and (present := name(identity)):
            self.finding = Finding([candidates[0].model_copy(update={"identity": present})], identity)
        elif self._searched:  # the same views at the same share are no further chance
            self.finding = self._search(self._searched, self._share) or Finding([], None)

    def _try_if_different(self, view: View, before: View) -> None:
        if view.seconds >= before.seconds + _APART and not view.is_unchanged_from(before):
            self._tried, share = view, _DIFFERENT * self._left
            self._left -= share
            if (finding := self._search([view], share)) and finding.identity is not None:
                self.finding, self.views, self._searched, self._share = finding, [view], [view], share

    def _spend(self, part: float, *, deciding: bool = False) -> bool:
        spent = part * self._left
        # A laxer search with the same views finds all that the last one could, so it inherits its share.
        share = spent + (self._share if self.views == self._searched else 0)
        if (finding := self._search(self.views, share)) is None:
            return False
        self.finding, self._searched, self._share, self._left = finding, self.views, share, self._left - spent
        self.is_made |= deciding or finding.identity is not None
        return True
