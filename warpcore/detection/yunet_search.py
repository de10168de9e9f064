"""Finding every face in a photo with YuNet: first the whole photo, then as needed in tiles and turned."""

import functools

import cv2
import numpy as np

from warpcore.detection import passes, tight, yunet
from warpcore.detection.second_look import SecondLook
from warpcore.imaging.decode import Photo
from warpcore.imaging.geometry import Box, Pixels, grey
from warpcore.imaging.sighting import Sighting, ranked
from warpcore.inference import Network

_SCALE = 0.64  # a face of 20 px, the smallest that is used, is then just seen
_SIDES = (1120, 320)  # longest sides of the whole photo; YuNet misses faces above about 300 px, hence two
_TILE_SCALE = 2  # a face of 32 px is then 16 px wide, where 98% of LFW's pass `_HINT`
_TILE_STEP = 4  # between two scales of tiles, each of which covers faces of 16 to 64 px
_ROUGH = 20  # the size, in the network's input, under which landmarks are too coarse to align a face
_LARGE = 1 / 16  # of the longer side: a portrait's face, beside which small ones are not searched for
_SKIN = (1, 0.8, 0.7)  # shares of red, green and blue
_GREY_SPREAD = 8  # levels between the channels that compression leaves in a grey photo

# Confidences of a first pass.
_SURE = 0.8  # without such a face, one that fills the frame is looked for
_LIKELY = 0.5  # always gets a second look
_HINT = 0.2  # three in four faces on their side reach this
_TRACE = 0.08  # half of the faces of 7 px reach this, as those of 40 px are in a photo of 25 megapixels
_CLEAR = 0.85  # without such a face, the photo is searched in other turns

# Second looks at hints take at most about as long as the pass that gave them.
_PIXELS_PER_HINT = 150_000  # of the network's input, for each hint that may come to nothing
_FAILED_HINTS = 2  # more, while no face is found
_TRACES_TRIED = 8


def search(network: Network, photo: Photo, *, bystanders: bool) -> list[Sighting]:
    """Return the faces in a photo's pixels."""
    found = _Search(network, photo, bystanders).run()
    faces = [tight.placed_again(network, photo.pixels, face) for face in found]
    return faces or tight.filling_face(network, photo.pixels)


class _Search:
    def __init__(self, network: Network, photo: Photo, bystanders: bool) -> None:
        self._network, self._photo, self._bystanders = network, photo, bystanders
        self._longer = max(photo.pixels.shape[:2])
        fine = min(_SIDES[0], max(round(self._longer * _SCALE), min(self._longer, passes.SMALLEST_SIDE)))
        sides = (fine, _SIDES[1]) if fine > 1.25 * _SIDES[1] else (fine,)
        self._passes = [passes.whole(photo.pixels, side) for side in sides]
        self._scale = self._passes[0].scale
        self._needs_tiles = self._scale * photo.scale > _TILE_SCALE
        self._faces: list[Sighting] = []

    def run(self) -> list[Sighting]:
        """Stop at the first turn that gives a clear face, which for most photos is the first."""
        searched = []
        for turn in (0, 90, -90, 180):
            traces = self._whole(self._passes, turn)
            if self._needs_tiles and self._may_hide_small_faces(traces):
                self._tiles(turn)
            # Where one face is turned, others may be that gave no hint.
            searched.append(turn % 360)
            if self._has_clear_face() and all(90 * round(f.turn / 90) % 360 in searched for f in self._faces):
                return self._faces
        for turn in (45, -45, 135, -135):
            if not self._has_clear_face():
                self._whole(self._passes[-1:], turn)
        return self._faces

    def _has_clear_face(self) -> bool:
        return any(face.confidence >= _CLEAR for face in self._faces)

    def _whole(self, copies: list[passes.Pass], turn: int) -> list[Sighting]:
        """Search the whole photo, and return the traces of faces that are too small for that."""
        scan = functools.partial(yunet.scan, self._network, least=_TRACE if self._needs_tiles else _HINT)
        found = [seen for copy in copies for seen in copy.run(scan, turn)]
        if turn % 90 == 0 and all(seen.confidence < _SURE for seen in found):
            found += passes.framed(self._photo.pixels).run(scan, turn)
        traces = [seen for seen in found if self._needs_tiles and seen.size < _ROUGH * self._scale]
        found = [seen for seen in found if not self._needs_tiles or seen.size >= _ROUGH * self._scale]
        if turn and turn % 90 == 0:
            self._place_again(found, turn)
        self._confirm(found, self._photo, self._scale, _ROUGH * self._scale)
        return traces

    def _place_again(self, found: list[Sighting], turn: int) -> None:
        """Give the known faces at this turn the places that they would have had in an upright photo."""
        for number, face in enumerate(self._faces):
            same = (seen for seen in ranked(found) if not passes.is_new(seen, [face]))
            seen = next(same, None) if (face.turn - turn) % 360 == 0 else None
            if seen and seen.confidence >= _CLEAR and seen.size >= _ROUGH * self._scale:
                self._faces[number] = face._replace(place=seen.place)

    def _may_hide_small_faces(self, traces: list[Sighting]) -> bool:
        large = [face for face in self._faces if face.size >= _LARGE * self._longer]
        if not large or not self._bystanders:
            return not large
        if len(self._faces) > 1:
            return True
        look = SecondLook(self._network, self._photo.pixels)
        likeliest = ranked(seen for seen in traces if passes.is_new(seen, self._faces))[:_TRACES_TRIED]
        return any(look.suspects(seen) for seen in likeliest)

    def _tiles(self, turn: int) -> None:
        detail = self._photo.in_detail()
        scale, found = _TILE_SCALE, []
        while scale == _TILE_SCALE or scale * detail.scale < self._scale * self._photo.scale:
            found += passes.in_tiles(detail.pixels, scale, self._scan_tile, turn)
            scale *= _TILE_STEP
        self._confirm(found, detail, _TILE_SCALE, float("inf"))

    def _scan_tile(self, tile: Pixels) -> list[Sighting]:
        """YuNet misses many small faces that have no colour, so a grey tile is tinted."""
        colours = tile[::8, ::8]
        if tile.ndim == 2 or np.ptp(colours, axis=2).max() <= _GREY_SPREAD:
            tile = np.asarray(cv2.transform(grey(tile), np.array(_SKIN)[:, None]), np.uint8)
        return yunet.scan(self._network, tile, _HINT)

    def _confirm(self, found: list[Sighting], photo: Photo, scale: float, rough: float) -> None:
        """Add the new faces among sightings in `photo`, which a pass saw reduced by `scale`."""
        look, frame = SecondLook(self._network, photo.pixels), Box.of(photo.pixels)
        ratio = photo.scale / self._photo.scale
        allowed, failed = frame.area / scale**2 // _PIXELS_PER_HINT, 0
        for seen in ranked(found):
            hint, spare = seen.confidence < _LIKELY, 0 if self._faces else _FAILED_HINTS
            if seen.confidence < _HINT or (hint and failed >= allowed + spare):
                break
            if not passes.inside(seen, frame) or not passes.is_new(seen.moved(ratio), self._faces):
                continue
            bystander = bool(self._faces) and ratio * seen.size < self._faces[0].size / 2
            face = look.confirm(seen, rough=seen.size < rough, any_turn=not bystander)
            face = face and passes.inside(face, frame)
            if face and passes.is_new(face.moved(ratio), self._faces):
                self._faces.append(face.moved(ratio))
            else:
                failed += hint
