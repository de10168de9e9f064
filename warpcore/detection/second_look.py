"""Asking YuNet again about a doubtful face: is it one, and which way is up?

The network also answers, less surely, to animals and to faces that are tilted or upside down, and it
draws almost upright landmarks on all of them. So it is shown the place alone, at a set size and in
several turns. The bars were chosen on LFW's training photos and on people 1-7 of Pointing'04.
"""

import cmath
import math
import statistics
from dataclasses import dataclass

from warpcore.detection import yunet
from warpcore.imaging.geometry import Box, Pixels
from warpcore.imaging.sighting import Sighting
from warpcore.imaging.view import View
from warpcore.inference import Network

# Confidences.
_CERTAIN = 0.9  # no animal and no face upside down reached it
_AGREED = 0.81  # mean of the first pass and the second look; 99% of poor faces and of profiles reach it
_CONVINCING = 0.87  # the second look alone: a higher bar, since it is the best of several tries
_BETTER = 0.02  # by which a turn must beat an upright face; one that is upside down gains 0.05 or more
_PROMISING = 0.6  # a look that is worth following
_NEARLY_LEVEL = 0.75  # of eight turns, one is within 23 degrees of level, where a face gets about 0.89
_LOPSIDED = 0.12  # between the looks at 45 degrees to each side; a tilt of 25 gives 0.4 on average
_SOFTNESS = 0.1  # a look that is this much worse has 1/e of the weight in finding the tilt

# Degrees.
_LEVEL = 20  # a tilt that is left as it is; beyond it, recognition suffers
_SQUARE = 10  # within this of a right angle, it is the photo that is turned
_LEANING = 3.5  # of the landmarks, which show a quarter of a tilt; 9 in 10 faces tilted by 25 pass it
_FAN = (-66, -44, -22, 0, 22, 44, 66)  # confidence is flat up to a tilt of 30, and halved at 60

# The sides of a view and of the face in it.
_PROBING, _JUDGING, _PLACING = (64, 40), (96, 48), (128, 72)

_PROFILE = 0.27  # eye distance per height of the box; 0.35 from the front
_SAME_FACE = 0.25  # overlap between what was expected in a view and what is seen


@dataclass(frozen=True)
class SecondLook:
    """Close looks at the faces of one image."""

    network: Network
    pixels: Pixels

    def confirm(self, seen: Sighting, *, rough: bool, any_turn: bool) -> Sighting | None:
        """Return the upright face at a sighting, if there is one.

        A level face keeps its place, unless that is `rough` because it was seen very small. Without
        `any_turn`, time is saved by giving up on a face that is not seen well as it lies.
        """
        face = self._upright(seen, any_turn)
        if face is None or (face is seen and not rough and not seen.turn):
            return face
        square = 90 * round(face.turn / 90)
        if abs(face.turn - square) <= (_SQUARE if square else _LEVEL):
            face = face._replace(turn=square)
        placed = self._look(face, _PLACING)
        return placed._replace(confidence=face.confidence) if placed else face

    def suspects(self, seen: Sighting) -> bool:
        """Say from one look whether a face that is too small to confirm here may be real."""
        return _confidence(self._look(seen)) >= _PROMISING

    def _upright(self, seen: Sighting, any_turn: bool) -> Sighting | None:
        """Return the sighting itself if it is a level face, else the face in a better turn, if any."""
        if seen.turn:
            return self._in_any_turn(seen, _CONVINCING)
        if seen.confidence >= _CERTAIN:
            return self._untilted(seen) if abs(_landmarks_lean(seen)) > _LEANING else seen
        second = self._both_ways(self._look(seen))
        if not any_turn and second < _NEARLY_LEVEL:
            return None
        if second < _CERTAIN and (seen.confidence + second) / 2 < _AGREED:
            return self._in_any_turn(seen, _CONVINCING)
        # A face that is upside down or tilted can get this far too.
        if second < _CERTAIN:
            face = self._in_any_turn(seen, max(_CONVINCING, second + _BETTER))
            return face if face and _is_tilted(face) else seen
        return self._untilted(seen)

    def _untilted(self, seen: Sighting) -> Sighting:
        """Return an upright face as it is, unless it is clearly tilted."""
        left, right = (_confidence(self._look(_turned(seen, turn), _PROBING)) for turn in (-45, 45))
        if max(left, right) < _CONVINCING or abs(left - right) < _LOPSIDED:
            return seen
        level = self._levelled(seen)
        return level._replace(confidence=seen.confidence) if _is_tilted(level) else seen

    def _in_any_turn(self, seen: Sighting, bar: float) -> Sighting | None:
        """Level the best of the looks all around, and return it if it passes the bar."""
        start = max(
            (self._look(_turned(seen, turn), _PROBING) for turn in range(0, 360, 45)), key=_confidence
        )
        if start is None or start.confidence < _NEARLY_LEVEL:
            return None
        level = self._levelled(start)
        confidence = self._both_ways(self._look(level))
        return level._replace(confidence=confidence) if confidence >= bar else None

    def _levelled(self, face: Sighting) -> Sighting:
        """Turn a face to the middle of the turns in which it is seen well."""
        looks = [self._look(_turned(face, turn), _PROBING) for turn in _FAN]
        weights = [math.exp(_confidence(look) / _SOFTNESS) for look in looks]
        best = max(looks, key=_confidence) or face
        return _turned(face._replace(place=best.place), statistics.fmean(_FAN, weights))

    def _both_ways(self, look: Sighting | None) -> float:
        """Return the mean confidence of a look and of one at the mirror image."""
        if look is None or look.confidence < _PROMISING:
            return 0
        return (look.confidence + _confidence(self._look(look, mirrored=True))) / 2

    def _look(
        self, seen: Sighting, sides: tuple[int, int] = _JUDGING, *, mirrored: bool = False
    ) -> Sighting | None:
        side, face = sides
        view = View(seen.place.box.centre, side, side, seen.size / face, seen.turn)
        shown = view.of(self.pixels)
        expected = Box.around((side / 2, side / 2), face, face)
        found = yunet.scan(self.network, shown[:, ::-1] if mirrored else shown, 0.3)
        return next((view.back(f) for f in found if f.box.overlap(expected) > _SAME_FACE), None)


def _confidence(seen: Sighting | None) -> float:
    return seen.confidence if seen else 0


def _turned(seen: Sighting, degrees: float) -> Sighting:
    return seen._replace(turn=math.remainder(seen.turn + degrees, 360))


def _is_tilted(face: Sighting) -> bool:
    """A profile that looks up or down seems tilted too, and is not recognised better for being turned."""
    profile = math.dist(*face.place.landmarks[:2]) < _PROFILE * face.place.box.height
    return abs(face.turn) > (2 * _LEVEL if profile else _LEVEL)


def _landmarks_lean(seen: Sighting) -> float:
    """Return the degrees by which the eyes and the mouth, and the line between them, lean clockwise."""
    left_eye, right_eye, _, left, right = (complex(*point) for point in seen.place.landmarks)
    across, down = right_eye - left_eye + right - left, left + right - left_eye - right_eye
    return math.degrees(cmath.phase(across - 1j * down)) + 1  # level faces lean by -1 on average
