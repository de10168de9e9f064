"""One face in one frame: how good a view it is, and whom it shows."""

import functools
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from warpcore.alignment import pose
from warpcore.imaging import quality, view
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import grey
from warpcore.imaging.sighting import Sighting
from warpcore.recognisers.protocol import Recogniser, Signatures
from warpcore.results import Failure, Prompt
from warpcore.watching.frames import Frame

GOOD = 0.6
"""The quality from which a better view would hardly help: that of a sharp, frontal face of 40 px."""

# Nine in ten of LFW's training photos reach these.
_AMPLE_SIZE, _AMPLE_SHARPNESS, _AMPLE_CONFIDENCE = 85, 0.27, 0.9
_HIDDEN = 0.4  # the quality left to a face that the frame's edge or another face cuts into
_PATCH, _SHIFT = 32, 4  # the side of a face's small picture, and by how much it may be off in it
_UNCHANGED = 0.88  # the correlation of two small pictures; no two people of ORL or NUAA passed 0.76


class View:
    """A face as one frame shows it. It does not keep the frame."""

    def __init__(
        self, frame: Frame, seen: Sighting, recogniser: Recogniser, others: Sequence[Sighting] = ()
    ) -> None:
        self.seconds, self.seen, self._recogniser = frame.seconds, seen, recogniser
        self.face = Face.cut(Photo(frame.pixels, frame.scale), seen)
        self.described = False  # whether the visit's decision rests on it
        self.is_crowded = any(other.box.overlap(seen.box) for other in others if other is not seen)
        self.is_largest = all(other.size <= seen.size for other in others)
        x, y, width, height = seen.box
        self._is_cut = min(x, y, frame.box.width - x - width, frame.box.height - y - height) < 1
        side = _PATCH + 2 * _SHIFT
        small = grey(view.View(seen.box.centre, side, side, seen.size / _PATCH, seen.turn).of(frame.pixels))
        self._patch = cv2.GaussianBlur(small, (0, 0), 0.8).astype(np.float32) - cv2.blur(small, (9, 9))

    @functools.cached_property
    def quality(self) -> float:
        """From 0, for a face that cannot be used, to 1 for one that is large, sharp, frontal and whole."""
        if quality.problem(self.face) or self._recogniser.refusal(self.face):
            return 0
        size = min(self.seen.size / _AMPLE_SIZE, 1) ** 0.5
        sharpness = min(quality.sharpness(self.face.crop.astype(np.float32)) / _AMPLE_SHARPNESS, 1) ** 0.5
        frontal = 1 - 0.9 * pose.turn(pose.first_guesses(self.face)[0]) ** 2
        sure = min(self.seen.confidence / _AMPLE_CONFIDENCE, 1) if self.seen.landmarks else 1
        whole = _HIDDEN if self._is_cut or self.is_crowded else 1
        return float(size * sharpness * frontal * sure**2 * whole)

    @functools.cached_property
    def signature(self) -> Signatures:
        """The recogniser's description, which is the costly part of a view."""
        signature: Signatures = self._recogniser.signatures([self.face])[0]
        return signature

    def similarity(self, other: "View") -> float:
        """Return by how many deviations two views are more alike than strangers."""
        return float(self._recogniser.similarities(self.signature, other.signature[None])[0])

    def is_unchanged_from(self, other: "View") -> bool:
        """Say, without describing them, whether two views are so alike that they must show one face."""
        middle = other._patch[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT]
        return bool(cv2.matchTemplate(self._patch, middle, cv2.TM_CCOEFF_NORMED).max() >= _UNCHANGED)


def combined(views: Sequence[View]) -> Signatures:
    """Return one signature for some views of a face, which come the best first."""
    if len(views) == 1:
        return views[0].signature
    return views[0]._recogniser.combined(np.array([view.signature for view in views]))


class Check(Protocol):
    """Tells a person from a picture of one, during one visit."""

    @property
    def prompt(self) -> Prompt | None:
        """What the person is asked to do now."""

    @property
    def notice(self) -> Failure | None:
        """What keeps the check from judging."""

    @property
    def views(self) -> Sequence[View] | None:
        """If the check vouches for some views only: those, and the name must come from them."""

    @property
    def retry_at(self) -> float | None:
        """When a refused visit ends, so that the same face can start another."""

    def see(self, frame: Frame, view: View) -> None:
        """Take in each frame that shows the visit's face, until there is a verdict."""

    def verdict(self, seconds: float, ended: bool) -> bool | None:
        """Say whether the face may be named, or None to wait. Once it has left, None counts as False."""

    def still_holds(self, frame: Frame, view: View, unseen: float) -> bool:
        """Say whether the verdict covers a later view, after some seconds unseen. If not, the visit ends."""
