"""One picture of a video, and the parts in which it differs from the earlier ones."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from warpcore.imaging.geometry import Box, Pixels, grey

_CELLS = 240  # along the longer side, as far as a cell's side stays within:
_CELL_SIDES = 4, 8  # pixels; a face of 40 px covers 25 of the largest
_LEAST_CHANGE, _SURE_CHANGE = 3, 12  # grey levels of a cell; between them the picture's noise sets the bar
_NOISE_FACTOR = 6  # times the median change: four deviations of a normal noise
_MARGIN = 8  # cells around a change, so that a face which changed in part is seen whole
_MOST_PARTS = 6


class Frame(NamedTuple):
    """An upright picture, and when it was taken."""

    pixels: Pixels
    seconds: float
    scale: float = 1.0  # pixels of the original per pixel here

    @classmethod
    def of(cls, pixels: Pixels, seconds: float) -> "Frame":
        """Take a grey or RGB array as a frame."""
        return cls(pixels, seconds)

    @property
    def box(self) -> Box:
        """The whole picture."""
        return Box.of(self.pixels)

    def crop(self, box: Box) -> Pixels:
        """Return the pixels in a box, without copying them."""
        x, y, width, height = map(int, box.intersection(self.box).rounded())
        return self.pixels[y : y + height, x : x + width]


class Changes:
    """Compares a fixed camera's frames in cells of a few pixels."""

    def __init__(self, whole: Box) -> None:
        self.whole = whole
        least, most = _CELL_SIDES
        self.cell = min(max(round(max(whole) / _CELLS), least), most)
        self._size = math.ceil(whole.width / self.cell), math.ceil(whole.height / self.cell)
        self.thumbnail: Pixels = np.zeros((*self._size[::-1], 3), np.uint8)  # of the last frame
        self._levels = grey(self.thumbnail)
        self._known = self._levels.copy()  # each cell as it was when it last counted as changed
        self._scenery: Pixels | None = None
        self._bar: float = _LEAST_CHANGE

    def parts(self, frame: Frame, *, all_new: bool) -> list[Box]:
        """Return the parts that have changed, at once or slowly, since they were last returned."""
        width, height = self._size
        doubled = cv2.resize(frame.pixels, (2 * width, 2 * height))
        self.thumbnail = np.asarray(cv2.resize(doubled, self._size, interpolation=cv2.INTER_AREA), np.uint8)
        levels, before = grey(self.thumbnail), self._levels
        noise = float(np.median(cv2.absdiff(levels[::4, ::4], before[::4, ::4]))) + 0.5
        self._levels, self._bar = levels, min(max(_NOISE_FACTOR * noise, _LEAST_CHANGE), _SURE_CHANGE)
        if all_new:
            self._known = levels.copy()
            return [self.whole]
        changed = (cv2.absdiff(levels, self._known) > self._bar).astype(np.uint8)
        changed = np.asarray(cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)), np.uint8)
        if not changed.any():
            return []
        around = cv2.dilate(changed, np.ones((2 * _MARGIN + 1,) * 2, np.uint8))
        outlines = cv2.findContours(around, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        parts = [Box(*cv2.boundingRect(outline)) for outline in outlines]
        joint = Box(*cv2.boundingRect(around))
        if len(parts) > _MOST_PARTS or sum(part.area for part in parts) > joint.area:
            parts = [joint]
        for part in parts:
            self._known[_cells(part)] = levels[_cells(part)]
        return [part.moved(self.cell).intersection(self.whole) for part in parts]

    def keep_as_scenery(self) -> None:
        """Remember the last frame as what the camera sees when nobody is there."""
        self._scenery = self._levels

    def is_occupied(self, box: Box) -> bool:
        """Say whether something hides most of the scenery in a box. If that is unknown, nothing does."""
        if self._scenery is None:
            return False
        cells = _cells(box.intersection(self.whole).moved(1 / self.cell))
        hidden = np.abs(self._levels[cells].astype(int) - self._scenery[cells]) > _SURE_CHANGE
        return bool(2 * hidden.sum() > hidden.size)


def _cells(box: Box) -> tuple[slice, slice]:
    x, y, width, height = map(int, box.rounded())
    return slice(y, y + height), slice(x, x + width)
