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
_FILLING_SHARE = 0.7
# A face that no other pass found needs one of these shares and confidences. Animals reached 0.33 and 0.66.
# The second pair also takes in MFR2's close crops of masked faces.
_BARS = (_FILLING_SHARE, 0.4), (0.3, 0.75)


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
    fills = not face.turn and _share(face, pixels) >= _FILLING_SHARE
    seen = face_within(network, pixels, Box.of(pixels)) if fills else None
    return face._replace(place=seen.place) if seen else face


def filling_face(network: Network, pixels: Pixels) -> list[Sighting]:
    """Return the face that takes up much of an image, if the mirror image shows it too."""
    if not (seen := face_within(network, pixels, Box.of(pixels))):
        return []
    mirrored = face_within(network, pixels, Box.of(pixels), mirrored=True)
    confidence = (seen.confidence + (mirrored.confidence if mirrored else 0)) / 2
    passes = any(_share(seen, pixels) >= share and confidence >= least for share, least in _BARS)
    return [seen._replace(confidence=confidence)] if passes else []


def _share(face: Sighting, pixels: Pixels) -> float:
    return face.box.area / Box.of(pixels).area
