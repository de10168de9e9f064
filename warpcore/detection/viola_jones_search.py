"""Finding every face in a photo with Viola-Jones: upright, then as needed turned and in tiles.

The cascade also fires on gravel, fur and print. So a face that few windows agree on is put to the vote
of four cascades, and needs more votes if it is small in the photo or grainy, as such mistakes are. The
bars were chosen on LFW's training photos, people 1-7 of Pointing'04 and photos without people.
"""

import functools
import math

import cv2
import numpy as np

from warpcore.detection import passes, viola_jones
from warpcore.imaging.decode import Photo
from warpcore.imaging.geometry import Box, Pixels, grey
from warpcore.imaging.sighting import Sighting, ranked
from warpcore.imaging.view import View

_SIDE = 1000  # the longest side at which the whole photo is searched
_TILTED_SIDE = 320
_TILTS = (25, -25, 45, -45)  # the cascade itself copes with about 15 degrees
_TILE_SCALE = 1.6  # a face of 40 px then has three of the cascade's sizes to agree on it
_SIZES_OVERLAP = 1.5  # tiles are searched for faces this far above the least of the whole search
_SMALL = 0.15  # of the longer side
_GRAINY = 0.125  # the median of the finest detail, per contrast: 0.1 in faces and 0.17 in mistakes
_VOTES = (1, 12, 34)  # needed by a face that is neither small nor grainy, one of them, or both
_UPRIGHT_VOTES = 24  # more than anything gets in a photo of a person that lies on its side


def search(photo: Photo, *, bystanders: bool) -> list[Sighting]:
    """Return the faces in a photo's pixels."""
    image = grey(photo.pixels)
    whole = passes.whole(image, _SIDE)
    scan = functools.partial(viola_jones.scan, bystanders=bystanders)
    found = whole.run(scan)
    if all(seen.confidence < viola_jones.SURE for seen in found):
        found += passes.framed(image).run(scan)
    faces = _upright(image, found)
    if not any(_has_votes(image, face, _UPRIGHT_VOTES) for face in faces):
        faces = _turned(image, whole, faces) or faces
    large = any(face.size >= _SMALL * max(image.shape) for face in faces)
    if whole.scale * photo.scale > 1 and not large:
        faces += _small(photo, whole.scale * viola_jones.LEAST_SIDE, faces)
    return faces


def _upright(image: Pixels, found: list[Sighting]) -> list[Sighting]:
    """Return the sure faces, or else the likeliest doubtful one, as far as the vote confirms them."""
    faces: list[Sighting] = []
    for rank, seen in enumerate(seen for seen in ranked(found) if passes.inside(seen, Box.of(image))):
        if rank and seen.confidence < viola_jones.SURE:
            break
        if (face := passes.inside(seen, Box.of(image))) and passes.is_new(face, faces):
            # Beside another face, a small one is no surprise.
            small = not faces and face.size < _SMALL * max(image.shape)
            # A sharp portrait is grainy too, but no large mistake had the windows of a sure face.
            grainy = (small or seen.confidence < viola_jones.SURE) and _is_grainy(image, seen)
            if _has_votes(image, seen, _VOTES[small + grainy]):
                faces.append(face)
    return faces


def _turned(image: Pixels, whole: passes.Pass, upright: list[Sighting]) -> list[Sighting]:
    """Return the faces at another right angle, or else tilted, that are far clearer than the upright ones."""
    quick = functools.partial(viola_jones.scan, thorough=False)
    needed = max([_VOTES[-1], *(2 * viola_jones.votes(image, face, math.inf) for face in upright)])
    found = [seen for turn in (90, 180, -90) for seen in whole.run(quick, turn)]
    if faces := _with_votes(image, found, needed, []):
        return faces
    if upright:
        return []
    small = passes.whole(whole.pixels, _TILTED_SIDE)
    found = [seen.moved(whole.scale) for turn in _TILTS for seen in small.run(quick, turn)]
    return _with_votes(image, found, needed, [])


def _small(photo: Photo, missed: float, known: list[Sighting]) -> list[Sighting]:
    """Return the faces that are under `missed` of the photo's pixels, where the whole search ends."""
    detail = photo.in_detail()
    image, ratio = grey(detail.pixels), photo.scale / detail.scale
    scale, found = _TILE_SCALE, []
    while True:
        most = _SIZES_OVERLAP * missed * ratio / scale
        scan = functools.partial(viola_jones.scan_small, most=min(most, passes.TILE_OVERLAP))
        found += passes.in_tiles(image, scale, scan)
        if most <= passes.TILE_OVERLAP:
            break
        scale *= 2
    faces = _with_votes(image, found, _VOTES[-1], [face.moved(ratio) for face in known])
    return [face.moved(1 / ratio) for face in faces]


def _with_votes(image: Pixels, found: list[Sighting], needed: int, known: list[Sighting]) -> list[Sighting]:
    """Return the new faces that get this many votes."""
    faces = list(known)
    for seen in ranked(found):
        face = passes.inside(seen, Box.of(image))
        if face and passes.is_new(face, faces) and viola_jones.votes(image, face, needed) >= needed:
            faces.append(face)
    return faces[len(known) :]


def _has_votes(image: Pixels, seen: Sighting, needed: int) -> bool:
    return seen.confidence >= viola_jones.PLAIN or viola_jones.votes(image, seen, needed) >= needed


def _is_grainy(image: Pixels, seen: Sighting) -> bool:
    inner = View(seen.box.centre, 32, 32, 0.8 * seen.size / 32).of(image).astype(np.float32)
    return bool(np.median(np.abs(inner - cv2.GaussianBlur(inner, (0, 0), 1))) > _GRAINY * inner.std())
