"""A picture of an alignment, after figures 1 and 4 of the paper.

From left to right: the probe; the reference warped onto it; the deformation grid on the reference,
coloured by displacement; the local similarity, hatched where `tau` capped it; and the reference.
The titles are for lay people, and call the probe the first photo and the reference the second.
"""

import functools
import math
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from warpcore.imaging.decode import encode_png
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels, grey
from warpcore.kernels.volume import Mapping
from warpcore.warping.alignment import Alignment
from warpcore.warping.compare import reference_parts

_SIDE, _GAP, _TOP, _BOTTOM = 320, 14, 44, 48  # a panel and the margins around it, in pixels
_LINE = 30  # the height of a line of the caption
_LEGEND = (140, 12)  # width and height
_TITLES = {"probe": "First photo", "reference": "Second photo"}
_INK = (40, 44, 52)
_GRID_LINES = 22
_SUBPIXEL = 4  # bits
_UNRELATED = 1.4  # the L1 distance of SIFT descriptors that have nothing in common

# A colour map and where in it to start. Both grow brighter, so they survive colour blindness and grey print.
_DISPLACEMENT_COLOURS = (cv2.COLORMAP_PLASMA, 0.35)  # without its dark start, which the face would hide
_SIMILARITY_COLOURS = (cv2.COLORMAP_VIRIDIS, 0.0)


class Legend(NamedTuple):
    """A colour scale and the labels of its ends."""

    colours: tuple[int, float]
    low: str
    high: str


class Panel(NamedTuple):
    """One of the five pictures."""

    title: str
    pixels: Pixels
    legend: Legend | None = None


class Pictured(Protocol):
    """An explanation that lays out its own picture."""

    def _repr_png_(self) -> bytes: ...


class _Side(NamedTuple):
    """The probe or the reference."""

    name: str
    image: Pixels  # grey
    grid: tuple[int, int]  # the columns and rows of its descriptors
    span: slice  # the columns that took part
    smooth: bool  # a face is interpolated; an array keeps its cells apart

    def enlarged(self, image: Pixels) -> Pixels:
        """Scale something of this side's proportions to the size of a panel."""
        size = [max(1, round(_SIDE * length / max(self.image.shape))) for length in self.image.shape[::-1]]
        method = cv2.INTER_CUBIC if self.smooth else cv2.INTER_NEAREST_EXACT
        return np.asarray(cv2.resize(image, size, interpolation=method), np.uint8)

    def cut(self) -> "_Side":
        """Leave out the columns that took no part."""
        (columns, rows), width = self.grid, self.span.stop - self.span.start
        left, right = (end * self.image.shape[1] // columns for end in (self.span.start, self.span.stop))
        return self._replace(image=self.image[:, left:right], grid=(width, rows), span=slice(0, width))


def draw(subject: Alignment | Pictured) -> bytes:
    """Return a PNG of what `warpcore.warp` or `warpcore.explain` gave.

    Example:
        >>> Path("why.png").write_bytes(draw(warpcore.warp(probe, reference)))  # doctest: +SKIP
    """
    if isinstance(subject, Alignment):
        return lay_out(panels(subject), [caption(subject)])
    return subject._repr_png_()


def lay_out(row: list[Panel], lines: list[str]) -> bytes:
    """Return a PNG of some panels side by side, above some lines of text."""
    height = max(panel.pixels.shape[0] for panel in row)
    size = _GAP + len(row) * (_SIDE + _GAP), _TOP + height + _BOTTOM + len(lines) * _LINE + _GAP
    page = Image.new("RGB", size, "white")
    pen, below = ImageDraw.Draw(page), _TOP + height + _BOTTOM // 2
    for number, (title, pixels, legend) in enumerate(row):
        middle = _GAP + number * (_SIDE + _GAP) + _SIDE // 2
        corner = (middle - pixels.shape[1] // 2, _TOP + (height - pixels.shape[0]) // 2)
        page.paste(Image.fromarray(pixels), corner)
        pen.text((middle, _TOP / 2), title, _INK, _font(22), "mm")
        if legend:
            width, thickness = _LEGEND
            ramp = _paint(np.tile(np.linspace(0, 1, width), (thickness, 1)), legend.colours)
            page.paste(Image.fromarray(ramp), (middle - width // 2, below - thickness // 2))
            pen.text((middle - width / 2 - 8, below), legend.low, _INK, _font(18), "rm")
            pen.text((middle + width / 2 + 8, below), legend.high, _INK, _font(18), "lm")
    for number, line in enumerate(lines):
        pen.text((_GAP, _TOP + height + _BOTTOM + number * _LINE), line, _INK, _font(20))
    return encode_png(np.asarray(page))


def panels(alignment: Alignment) -> list[Panel]:
    """Return the five pictures. With `reverse`, the probe and the reference change places."""
    fixed = _side("probe", alignment.probe, alignment)
    moving = _side("reference", alignment.reference, alignment)
    if alignment.options.reverse:
        fixed, moving = moving.cut(), fixed
    return [
        Panel(fixed.name, fixed.enlarged(fixed.image)),
        _warped(alignment.mapping, fixed, moving),
        _deformation(alignment.mapping, fixed, moving),
        _similarity(alignment, fixed),
        Panel(moving.name, moving.enlarged(moving.image)),
    ]


def caption(alignment: Alignment) -> str:
    """Return the line below the picture."""
    clauses = [f"{alignment.algorithm}, energy {alignment.energy:.3f} per pixel"]
    if alignment.part != "whole":
        clauses.append(f"{alignment.part} half")
    if alignment.options.tau is not None:
        clauses.append(f"{alignment.capped.mean():.0%} capped by tau (hatched)")
    return "; ".join(clauses)


def match_panels(highlighted: Pixels, probe: Pixels, reference: Pixels, mapping: Mapping) -> list[Panel]:
    """Return the five pictures for a pair under `cascade`. What the score rests on comes first."""
    cells = len(mapping)
    fixed, moving = (
        _Side(title, grey(image), (cells, cells), slice(0, cells), smooth=True)
        for title, image in zip(_TITLES.values(), (probe, reference), strict=True)
    )
    return [
        Panel("What the score rests on", fixed.enlarged(highlighted)),
        Panel(fixed.name, fixed.enlarged(probe)),
        Panel(moving.name, moving.enlarged(reference)),
        _warped(mapping, fixed, moving),
        _deformation(mapping, fixed, moving),
    ]


def _side(name: str, source: Face | NDArray[Any], alignment: Alignment) -> _Side:
    """A face shows as its crop, and an array as the first value of each descriptor."""
    columns, rows = alignment.grids[name == "reference"]
    grid = columns, rows
    if isinstance(source, Face):
        image = source.crop
    else:
        # One scale for both arrays, so that equal values look equal.
        both = [x[..., 0] for x in (alignment.probe, alignment.reference) if not isinstance(x, Face)]
        low, high = float(min(x.min() for x in both)), float(max(x.max() for x in both))
        image = np.asarray(255 * (source[..., 0].astype(float) - low) / (high - low or 1), np.uint8)
    span = reference_parts(grid[0], alignment.options)[alignment.part if name == "reference" else "whole"]
    return _Side(_TITLES[name], image, grid, span, isinstance(source, Face))


def _shifts(mapping: Mapping, fixed: _Side, moving: _Side) -> NDArray[Any]:
    """How far each cell went from its proportionally scaled position, in the moving image's pixels."""
    scale = np.divide(moving.cut().grid, fixed.grid)
    home = _centres(*fixed.grid) * scale + (moving.span.start, 0)
    return np.asarray((mapping + 0.5 - home) * moving.image.shape[::-1] / moving.grid)


def _centres(columns: int, rows: int) -> NDArray[Any]:
    """[row, column] -> (x, y)."""
    return np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + 0.5


def _warped(mapping: Mapping, fixed: _Side, moving: _Side) -> Panel:
    """Interpolate the shifts between cells, so that a coarse grid still moves a sharp face."""
    (height, width), part = fixed.image.shape, moving.cut().image
    home = _centres(width, height) * np.divide(part.shape, (height, width))[::-1]
    places = home - 0.5 + cv2.resize(_shifts(mapping, fixed, moving), (width, height))
    x, y = np.moveaxis(places.astype(np.float32), 2, 0)
    warped = cv2.remap(part, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return Panel(f"{moving.name}, bent to fit", fixed.enlarged(np.asarray(warped, np.uint8)))


def _deformation(mapping: Mapping, fixed: _Side, moving: _Side) -> Panel:
    moved = np.linalg.norm(_shifts(mapping, fixed, moving), axis=2)
    # A least range, so that a slight warp does not look as bright as a violent one.
    furthest = math.ceil(max(moved.max(), max(moving.image.shape) / 8))
    pixels = np.dstack([moving.enlarged(moving.image) // 3] * 3)
    lines = np.ix_(*(np.linspace(0, n - 1, min(n, _GRID_LINES)).round().astype(int) for n in moved.shape))
    places = (mapping[lines] + 0.5) / moving.grid * pixels.shape[1::-1] - 0.5
    points = (places * (1 << _SUBPIXEL)).astype(int).tolist()
    colours = _paint(moved[lines] / furthest, _DISPLACEMENT_COLOURS).tolist()
    for j, row in enumerate(points):
        for i, point in enumerate(row):
            for neighbour in (row[max(i - 1, 0)], points[max(j - 1, 0)][i]):
                cv2.line(pixels, neighbour, point, colours[j][i], 1, cv2.LINE_AA, _SUBPIXEL)
    return Panel("How far it was bent", pixels, Legend(_DISPLACEMENT_COLOURS, "0", f"{furthest} pixels"))


def _similarity(alignment: Alignment, fixed: _Side) -> Panel:
    costs, options = alignment.local_costs, alignment.options
    # Where the scale of costs is known it is fixed, so that two pictures can be compared.
    known = alignment.built_in and (options.features, options.distance) == ("sift", "l1")
    worst = _UNRELATED if known else float(costs.max()) or 1
    pixels = fixed.enlarged(_paint(1 - costs / worst, _SIMILARITY_COLOURS))
    if options.tau is not None:
        capped = fixed.enlarged(alignment.capped.astype(np.uint8) * np.uint8(255)) > 127
        pixels[capped & (np.indices(capped.shape).sum(0) % 9 < 2)] = 255
    return Panel("Where they agree", pixels, Legend(_SIMILARITY_COLOURS, "unlike", "alike"))


def _paint(shares: NDArray[Any], colours: tuple[int, float]) -> Pixels:
    """Turn values from 0 to 1 into RGB."""
    table, start = colours
    levels = np.interp(shares, (0, 1), (255 * start, 255)).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(levels, table)[..., ::-1], np.uint8)


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
