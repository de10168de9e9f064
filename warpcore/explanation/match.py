"""Explaining a verdict of `cascade`: the warp between two faces, and the regions that the score rests on."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import view as views
from warpcore.alignment.mean_face import Aligned, align
from warpcore.alignment.model import shipped
from warpcore.detection.detect import Detector
from warpcore.detection.load import load_pair
from warpcore.errors import invalid_option
from warpcore.explanation import picture
from warpcore.imaging.decode import Source
from warpcore.imaging.face import CROP_SIDE, Face
from warpcore.imaging.geometry import Box, Pixels, grey
from warpcore.kernels.volume import Mapping
from warpcore.results import Verdict
from warpcore.search.method import Method, verify_against
from warpcore.search.query import CASCADE, CompareFields, Query, parse_query
from warpcore.search.verify import pair_method, verify_pair
from warpcore.settings import Settings

# The view is covered one cell at a time. These name what lies in each cell of a face that looks ahead.
_PARTS = (
    ("temples", "forehead", "forehead", "forehead", "temples"),
    ("temples", "eyes", "nose", "eyes", "temples"),
    ("cheeks", "cheeks", "nose", "cheeks", "cheeks"),
    ("cheeks", "cheeks", "nose", "cheeks", "cheeks"),
    ("jaw", "mouth", "mouth", "mouth", "jaw"),
)
_CELLS = {
    Box(11 + 18 * column, 18 + 18 * row, 18, 18): part
    for row, parts in enumerate(_PARTS)
    for column, part in enumerate(parts)
}
_YELLOW = np.array([255, 214, 0])


class Region(NamedTuple):
    """A part of the probe, and what it adds to the score."""

    box: Box  # in the explanation's `probe`
    weight: float  # by how much the score falls when that part is covered


@dataclass(frozen=True, eq=False)
class MatchExplanation:
    """One pair under `cascade`. In a notebook it shows as a picture."""

    verdict: Verdict
    probe: Pixels = field(repr=False)
    """RGB [112, 112, 3], aligned as a network sees it."""
    reference: Pixels = field(repr=False)
    mapping: Mapping = field(repr=False)
    """[64, 64, 2]: each probe cell's (column, row) in the reference, by way of the mean face."""
    regions: list[Region] = field(repr=False)
    """The strongest first."""

    @property
    def summary(self) -> str:
        """A sentence on the parts of the face that count most."""
        strongest = self.regions[0].weight
        named = (_CELLS[box] for box, weight in self.regions if weight > max(strongest / 2, 0))
        if not (parts := [f"the {part}" for part in dict.fromkeys(named)][:3]):
            return "No part of the face raises the score."
        listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
        return f"The score rests most on {listed}."

    @property
    def highlighted(self) -> Pixels:
        """The probe in grey, with each region the more yellow the more it counts."""
        weights = np.zeros(self.probe.shape[:2], np.float32)
        for (x, y, width, height), weight in self.regions:
            weights[int(y) : int(y + height), int(x) : int(x + width)] = weight
        shares = cv2.GaussianBlur(weights.clip(0), (0, 0), 3)[..., None] / max(self.regions[0].weight, 1e-3)
        face = grey(self.probe)[..., None] / 255
        return np.asarray((1 - shares) * 190 * face + shares * _YELLOW * (0.45 + 0.55 * face), np.uint8)

    def _repr_png_(self) -> bytes:
        # It gives no verdict: in a search, a pair that passes the threshold may still tie with another.
        score, threshold = self.verdict.score, self.verdict.threshold
        lines = [
            f"The score is {score:.3f}, and a match needs at least {threshold:.3f}. {self.summary}",
            "On the left, yellow marks the parts whose covering lowers the score most. "
            "The last two pictures show how the faces line up; the score does not come from them.",
        ]
        row = picture.match_panels(self.highlighted, self.probe, self.reference, self.mapping)
        return picture.lay_out(row, lines)


def explain(
    a: Source | Face,
    b: Source | Face,
    *,
    detect: bool = True,
    recogniser: str | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> MatchExplanation:
    """Verify two faces under `cascade`, and find out what the score rests on.

    The arguments are those of `warpcore.verify`. For the papers' algorithms, `warpcore.warp` does this job.

    Example:
        >>> why = warpcore.explain("visitor.jpg", "ada.jpg")  # doctest: +SKIP
        >>> why.verdict.same, why.regions[0].box  # doctest: +SKIP
        >>> png = warpcore.explanation.draw(why)  # doctest: +SKIP
    """
    query, model_dir = parse_query(options, CompareFields), (settings or Settings()).model_dir
    if query.warping:
        raise invalid_option(f"explain is for {CASCADE}. Use warp for the papers' algorithms.")
    faces = load_pair((a, b), detect=detect, detector=Detector.open(model_dir))
    return explain_pair(faces, pair_method(query, model_dir, recogniser), query)


def explain_pair(faces: tuple[Face, Face], method: Method[Any], query: Query) -> MatchExplanation:
    """Cover each region of the probe in turn, and compare it anew. That serves for any recogniser."""
    verdict, (probe, reference) = verify_pair(faces, method, query), faces
    first, second = (align(shipped().mean_face, face) for face in faces)
    placement = views.placement(probe, first.pose)
    stored, *changed = method.templates([reference, *(covered(probe, placement, [cell]) for cell in _CELLS)])
    scores = (verify_against(method, template, [stored], query.strictness).score for template in changed)
    regions = [Region(cell, verdict.score - score) for cell, score in zip(_CELLS, scores, strict=True)]
    return MatchExplanation(
        verdict,
        views.view(probe, first.pose),
        views.view(reference, second.pose),
        _mapping(_in_cells(probe, first), _in_cells(reference, second)),
        sorted(regions, key=lambda region: -region.weight),
    )


def covered(face: Face, placement: tuple[complex, complex], cells: list[Box]) -> Face:
    """Fill some boxes of a face's view in from their surroundings, which adds no edge of its own."""
    mask, (origin, axis) = np.zeros(face.pixels.shape[:2], np.uint8), placement
    for x, y, width, height in cells:
        corners = origin + axis * (complex(x, y) + np.array([0, width, complex(width, height), 1j * height]))
        cv2.fillConvexPoly(mask, np.c_[corners.real, corners.imag].astype(np.int32), 255)
    return dataclasses.replace(face, pixels=np.asarray(cv2.inpaint(face.pixels, mask, 2, cv2.INPAINT_TELEA)))


def _in_cells(face: Face, aligned: Aligned) -> NDArray[Any]:
    """Where the mean face's points lie in a face's view, counted in the mapping's cells."""
    origin, axis = views.placement(face, aligned.pose)
    return np.ravel((aligned.points - origin) / axis * (CROP_SIDE / views.SIDE))


def _mapping(probe: NDArray[Any], reference: NDArray[Any]) -> Mapping:
    """Spread the shifts between corresponding points over the probe's cells, and beyond the face."""
    shifts, sums = reference - probe, np.zeros((CROP_SIDE, CROP_SIDE, 3), np.float32)
    rows, columns = (part.astype(int).clip(0, CROP_SIDE - 1) for part in (probe.imag, probe.real))
    np.add.at(sums, (rows, columns), np.c_[shifts.real, shifts.imag, np.ones(len(shifts))])
    smooth = cv2.GaussianBlur(sums, (0, 0), 2.5) + 0.05 * cv2.GaussianBlur(sums, (0, 0), 10)
    cells = np.dstack(np.meshgrid(*[np.arange(CROP_SIDE)] * 2)) + smooth[..., :2] / (smooth[..., 2:] + 1e-6)
    return np.asarray(np.rint(cells).clip(0, CROP_SIDE - 1), np.int32)
