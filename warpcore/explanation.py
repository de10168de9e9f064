"""A picture of an alignment, after figures 1 and 4 of the paper.

From left to right: the probe; the reference warped onto it; the deformation grid, coloured by
displacement; the local similarity, hatched where `tau` capped it; and the reference.
"""

import functools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from warpcore.alignment import Alignment
from warpcore.imaging.decode import encode_png
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels, resize

_SIDE, _GAP, _TOP, _BOTTOM = 256, 12, 34, 40  # a panel and the margins around it, in pixels
_INK = (40, 44, 52)
_GRID_LINES = 22
_SUBPIXEL = 4  # bits
_UNRELATED = 1.4  # the local cost of descriptors that have nothing in common, for a fixed colour scale


def draw(alignment: Alignment) -> bytes:
    """Return the picture as a PNG."""
    names, (mapped, source) = ("probe", "reference"), map(_image, (alignment.probe, alignment.reference))
    if alignment.options.reverse:
        names, mapped, source = names[::-1], source, mapped
    mapping, size = alignment.mapping, _grid_size(alignment)
    if mapping.shape[1] < (whole := size[0][1]):  # half a reference was mapped
        kept = mapped.shape[1] * mapping.shape[1] // whole
        mapped = mapped[:, :kept] if alignment.part == "left" else mapped[:, -kept:]
    # Where each pixel went, and where it was, as shares of the two images' sides.
    target = (mapping + 0.5) / size[1][::-1]
    home = (np.indices(mapping.shape[:2])[::-1].transpose(1, 2, 0) + 0.5) / size[0][::-1]
    home[..., 0] += (1 - mapping.shape[1] / whole) * (alignment.part == "right")
    moved = np.linalg.norm((target - home) * size[1][::-1], axis=2)
    furthest = max(float(moved.max()), size[1][1] / 8)
    worst = _UNRELATED if isinstance(alignment.probe, Face) else max(float(alignment.local_costs.max()), 1e-9)
    at = (target * source.shape[::-1]).astype(int)
    panels = [
        (names[0].capitalize(), _enlarge(mapped), None),
        (f"Warped {names[1]}", _enlarge(source[at[..., 1], at[..., 0]]), None),
        ("Deformation", _deformation(target, moved / furthest), ("0 px", f"{furthest:.0f} px")),
        ("Local similarity", _similarity(alignment, worst), ("low", "high")),
        (names[1].capitalize(), _enlarge(source), None),
    ]
    page = Image.new("RGB", (_GAP + len(panels) * (_SIDE + _GAP), _TOP + _SIDE + _BOTTOM), "white")
    pen, below = ImageDraw.Draw(page), _TOP + _SIDE + _BOTTOM // 2
    for number, (title, panel, scale) in enumerate(panels):
        left = _GAP + number * (_SIDE + _GAP)
        page.paste(Image.fromarray(panel), (left + (_SIDE - panel.shape[1]) // 2, _TOP))
        pen.text((left + _SIDE / 2, _TOP / 2), title, _INK, _font(16), "mm")
        if scale:
            page.paste(
                Image.fromarray(_colours(np.tile(np.linspace(0, 1, 140), (10, 1)))), (left + 58, below - 5)
            )
            pen.text((left + 52, below), scale[0], _INK, _font(13), "rm")
            pen.text((left + 204, below), scale[1], _INK, _font(13), "lm")
    caption = f"{alignment.algorithm}, energy {alignment.energy:.3f} per pixel"
    if alignment.options.tau is not None:
        caption += f"; tau capped {alignment.capped.mean():.0%} of the pixels (hatched)"
    pen.text((_GAP, below), caption, _INK, _font(14), "lm")
    return encode_png(np.asarray(page))


def _grid_size(alignment: Alignment) -> list[tuple[int, ...]]:
    """The (rows, columns) of the grid that was mapped, and of the one it was mapped to."""
    side = alignment.options.grid
    sizes = [
        (side, side) if isinstance(x, Face) else x.shape[:2] for x in (alignment.probe, alignment.reference)
    ]
    return sizes[::-1] if alignment.options.reverse else sizes


def _image(source: Face | NDArray[Any]) -> Pixels:
    """A face's crop, or the first value of each descriptor."""
    if isinstance(source, Face):
        return source.crop
    values = source[..., 0].astype(float)
    return np.asarray(255 * (values - values.min()) / (np.ptp(values) or 1), np.uint8)


def _enlarge(image: Pixels) -> Pixels:
    scale = _SIDE / max(image.shape[:2])
    return resize(image, max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))


def _colours(shares: NDArray[Any]) -> Pixels:
    """Dark blue for 0 to dark red for 1."""
    levels = (255 * np.clip(shares, 0, 1)).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[..., ::-1], np.uint8)


def _deformation(target: NDArray[Any], moved: NDArray[Any]) -> Pixels:
    panel = np.full((_SIDE, _SIDE, 3), 246, np.uint8)
    kept = np.ix_(*(np.linspace(0, n - 1, min(n, _GRID_LINES)).round().astype(int) for n in moved.shape))
    points, colours = (
        (target[kept] * (_SIDE << _SUBPIXEL)).astype(int).tolist(),
        _colours(moved[kept]).tolist(),
    )
    for j, row in enumerate(points):
        for i, point in enumerate(row):
            for neighbour in (row[max(i - 1, 0)], points[max(j - 1, 0)][i]):
                cv2.line(panel, neighbour, point, colours[j][i], 1, cv2.LINE_AA, _SUBPIXEL)
    return panel


def _similarity(alignment: Alignment, worst: float) -> Pixels:
    panel = _enlarge(_colours(1 - alignment.local_costs / worst))
    if alignment.options.tau is not None:
        capped = _enlarge(alignment.capped.astype(np.uint8) * np.uint8(255)) > 127
        panel[capped & (np.indices(capped.shape).sum(0) % 7 < 2)] = 255
    return panel


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
