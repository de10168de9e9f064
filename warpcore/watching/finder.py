"""Finding the faces in a camera's frames: near where they were, and wherever the picture has changed."""

import functools
import math

from warpcore import downloads
from warpcore.detection import passes, yunet
from warpcore.detection.detect import YUNET_FILE, Detector
from warpcore.detection.second_look import SecondLook
from warpcore.imaging.decode import Photo
from warpcore.imaging.geometry import Box
from warpcore.imaging.quality import MIN_SIDE
from warpcore.imaging.sighting import Sighting, ranked
from warpcore.imaging.view import View
from warpcore.inference import Network
from warpcore.watching.frames import Changes, Frame

_SWEEP = 10  # seconds after which a whole frame is searched, for a face that was missed and keeps still
_CELL = 3  # pixels of the network's input for a cell; in a 1920x1080 frame a face of 40 px then has 15
_HINT = 0.2  # a confidence that is worth a second look, as in a photo
_FAILED_HINTS = 2  # in one frame, after which only likely faces get a second look
_LIKELY = 0.7
_HELD = 0.6  # the confidence that keeps a face which was there a moment ago
_NEARBY, _PLACING = (128, 40), (128, 72)  # the sides of a view and of the face in it


class Finder:
    """Finds faces in one frame after another."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._network: Network | None = None
        if detector.name == "yunet":
            self._network = yunet.load(downloads.locate(YUNET_FILE, detector.model_dir))
        self._changes: Changes | None = None
        self._faces: list[Sighting] = []
        self._swept = -math.inf

    def faces(self, frame: Frame, *, is_vacant: bool) -> list[Sighting]:
        """Return a frame's faces, largest first. `is_vacant` says that nobody is believed to be there."""
        if self._changes is None or self._changes.whole != frame.box:
            self._changes, self._faces, self._swept = Changes(frame.box), [], -math.inf
        if sweep := frame.seconds >= self._swept + _SWEEP:
            self._swept = frame.seconds
        parts = self._changes.parts(frame, all_new=sweep)
        if parts and self._network:
            self._faces = self._with_yunet(self._network, self._changes, frame, parts)
        elif parts:
            self._faces = self._detector.find(Photo(frame.pixels))
        elif is_vacant and not self._faces:
            self._changes.keep_as_scenery()
        usable = (seen for seen in self._faces if min(seen.place.box[2:]) >= MIN_SIDE)
        return sorted(usable, key=lambda seen: -seen.size)

    def is_occupied(self, box: Box) -> bool:
        """Say whether something stands at a place in the last frame that does not belong to the scenery."""
        return self._changes is not None and self._changes.is_occupied(box)

    def _with_yunet(
        self, network: Network, changes: Changes, frame: Frame, parts: list[Box]
    ) -> list[Sighting]:
        faces: list[Sighting] = []

        def add(seen: Sighting | None) -> bool:
            seen = seen and passes.inside(seen, frame.box)
            if seen is None or not passes.is_new(seen, faces):
                return False
            faces.append(seen)
            return True

        for known in self._faces:
            if not any(part.intersection(known.box).area for part in parts):
                add(known)
            elif nearby := _look(network, frame, known, _NEARBY):
                add(_look(network, frame, nearby, _PLACING) or nearby)
        second_look, failed = SecondLook(network, frame.pixels), 0
        for hint in ranked(_hints(network, changes, frame, parts)):
            if failed >= _FAILED_HINTS and hint.confidence < _LIKELY:
                break
            if passes.inside(hint, frame.box) and passes.is_new(hint, faces):
                failed += not add(second_look.confirm(hint, rough=True, any_turn=True))
        return faces


def _hints(network: Network, changes: Changes, frame: Frame, parts: list[Box]) -> list[Sighting]:
    """Scan the changed parts for small faces, and the thumbnail for those too large to be seen there."""
    scan = functools.partial(yunet.scan, network, least=_HINT)
    found = passes.Pass(changes.thumbnail, changes.cell).run(scan)
    for part in parts:
        small = passes.whole(frame.crop(part), round(max(part[2:]) * _CELL / changes.cell))
        found += [seen.moved(1, part.x, part.y) for seen in small.run(scan)]
    return found


def _look(network: Network, frame: Frame, seen: Sighting, sides: tuple[int, int]) -> Sighting | None:
    """Return the face that is nearest to a sighting."""
    side, face = sides
    view = View(seen.place.box.centre, side, side, seen.size / face, seen.turn)
    found = [view.back(other) for other in yunet.scan(network, view.of(frame.pixels), _HELD)]
    return min(found, key=lambda other: math.dist(other.box.centre, seen.box.centre), default=None)
