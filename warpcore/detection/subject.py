"""Choosing the face that a photo is about."""

import math

from warpcore.errors import SeveralFacesError
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import STORED_SIDE, box_in_original, stored_reach
from warpcore.imaging.geometry import Box
from warpcore.imaging.sighting import Sighting
from warpcore.results import Pick as Pick

_BYSTANDER = 0.5  # a face under this share of the largest one's size is not the photo's subject
_REFRAMED = 1.12  # detected again, 99% of stored faces seem under 1.1 times as far from the edge as they are


def only(photo: Photo, found: list[Sighting]) -> Sighting:
    """Return the one face that is not a bystander, of faces that come largest first."""
    if len(framed := [seen for seen in found if _is_stored(photo, seen)]) == 1:
        return framed[0]
    rivals = [seen for seen in found if seen.size >= _BYSTANDER * found[0].size]
    if len(rivals) == 1:
        return rivals[0]
    boxes = [box_in_original(photo, seen) for seen in rivals]
    listed = "; ".join(",".join(map(str, box.rounded())) for box in boxes[:10])
    message = f"The image shows {len(boxes)} faces. Choose one with a box (x,y,width,height): {listed}."
    raise SeveralFacesError("several_faces", message, boxes)


def central(photo: Photo, found: list[Sighting]) -> Sighting:
    """Return the face nearest the photo's centre."""
    return min(found, key=lambda seen: math.dist(seen.box.centre, Box.of(photo.pixels).centre))


def _is_stored(photo: Photo, seen: Sighting) -> bool:
    """Say whether the image is no more than this face and its margin, into which neighbours may reach."""
    (x, y), (height, width) = seen.box.centre, photo.pixels.shape[:2]
    reach = stored_reach(seen.box)
    return max(width, height) <= STORED_SIDE and max(x, y, width - x, height - y) <= _REFRAMED * reach
