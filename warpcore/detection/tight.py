"""Finding a face that fills its image, which YuNet sees poorly in a pass that is made for whole photos."""

from warpcore.detection import yunet
from warpcore.imaging.geometry import Box, Pixels
from warpcore.imaging.sighting import Sighting
from warpcore.imaging.view import View
from warpcore.inference import Network

# Chosen on tight crops of Pointing'04's people 1-7, and on photos of animals and food.
_VIEW_SIDE, _IMAGE_SIDE = 128, 96
_LEAST_CONFIDENCE = 0.2  # the caller knows that there is a face; even such landmarks beat none
_LEAST_SHARE = 0.12  # of the image's area; a head-and-shoulders portrait passes
_FILLING_SHARE, _FILLING_CONFIDENCE = 0.7, 0.4  # for a face that nothing else vouches for


def face_within(network: Network, pixels: Pixels, box: Box, *, mirrored: bool = False) -> Sighting | None:
    """Return the likeliest upright face that takes up much of a box."""
    view = View(box.centre, _VIEW_SIDE, _VIEW_SIDE, max(box.width, box.height) / _IMAGE_SIDE)
    shown = view.of(pixels)
    for seen in map(view.back, yunet.scan(network, shown[:, ::-1] if mirrored else shown, _LEAST_CONFIDENCE)):
        if seen.box.intersection(box).area >= _LEAST_SHARE * box.area:
            return seen._replace(place=seen.place._replace(box=seen.box.intersection(Box.of(pixels))))
    return None


def placed_again(network: Network, pixels: Pixels, face: Sighting) -> Sighting:
    """Give an upright face that fills its image the place that it would get as a ready crop."""
    seen = face_within(network, pixels, Box.of(pixels)) if not face.turn and _fills(face, pixels) else None
    return face._replace(place=seen.place) if seen else face


def filling_face(network: Network, pixels: Pixels) -> list[Sighting]:
    """Return the face that fills an image, if the mirror image shows it too."""
    seen = face_within(network, pixels, Box.of(pixels))
    if not seen or not _fills(seen, pixels):
        return []
    mirrored = face_within(network, pixels, Box.of(pixels), mirrored=True)
    confidence = (seen.confidence + (mirrored.confidence if mirrored else 0)) / 2
    return [seen._replace(confidence=confidence)] if confidence >= _FILLING_CONFIDENCE else []


def _fills(face: Sighting, pixels: Pixels) -> bool:
    return face.box.area >= _FILLING_SHARE * Box.of(pixels).area
