"""Running a MobileNet, such as SFace, with its products in 16-bit integers.

AVX2 multiplies twice as many words as floats in a cycle. The inference libraries offer only floats, or
bytes, which change an embedding by a seventh of its length and differ between processors.

Each block is a 3x3 convolution of every channel, in floats, and a 1x1 convolution, in words. Both end in
a PReLU. Words are scaled anew for each face and block, so that no value is clipped and no sum overflows.
Feature maps are [group of channels, row, column, lane]; those in floats have a border of zeros.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpcore.kernels import channels as v
from warpcore.kernels.channels import LANES
from warpcore.kernels.floats import Floats
from warpcore.kernels.jit import inline, kernel
from warpcore.kernels.memory import scratch
from warpcore.kernels.prepared import Arrays
from warpcore.kernels.vector import Vector

Words = NDArray[np.int16]

_FLOAT: Any = np.dtype(np.float32)
_WORD: Any = np.dtype(np.int16)
_GREATEST_WORD = 2**14 - 1
_GREATEST_WEIGHTS = 2**17 - 1  # the sum of one output's, in size; times a word it fits 32 bits
_TILE = 6  # pixels whose sums fill AVX2's registers
_RUN = 64  # of the dense layer's weights, which share a scale and a zero point
# Rows of a group's constants, after the nine taps of a 3x3 convolution.
_BIAS, _SLOPE, _REACH, _FILTER_ROWS = 9, 10, 11, 12
_MIXER_ROWS = 3  # scale, bias and slope


class Layer(NamedTuple):
    """A convolution with its normalisation folded in, and its PReLU."""

    weights: Floats  # [output, tap or input]
    bias: Floats
    slopes: Floats


class Block(NamedTuple):
    """A 3x3 convolution of each channel, and the 1x1 convolution that mixes them."""

    filters: Layer
    stride: int
    mixer: Layer


class Dense(NamedTuple):
    """The last layer, with a normalisation on each side. Its weights are (values - zero) * scale."""

    before: Floats  # [factor or summand, channel]
    values: NDArray[np.int8]  # [output, input]
    zeros: NDArray[np.int8]  # [output, run of 64 inputs]
    scales: Floats
    after: Floats


def pack(side: int, blocks: Sequence[Block], dense: Dense) -> Arrays:
    """Return the arrays of a `MobileNet` for images [3, side, side].

    The first block's channel c reads the image's c % 3.
    """
    shapes, constants, weights = [], [], []
    for filters, stride, mixer in blocks:
        shapes.append((side, stride, len(filters.bias) // LANES, len(mixer.bias) // LANES))
        side = (side - 1) // stride + 1
        reach = abs(filters.weights).sum(axis=1)
        words, scales = _as_words(mixer.weights)
        constants += [
            _by_group(np.column_stack([filters.weights, filters.bias, filters.slopes, reach])),
            _by_group(np.column_stack([scales, mixer.bias, mixer.slopes])),
        ]
        weights.append(_by_group(words.view(np.int32)).view(np.int16))
    flat = {"constants": np.concatenate(constants), "weights": np.concatenate(weights)}
    return {"shapes": np.array(shapes), **flat, **dense._asdict()}


class MobileNet:
    """A `Network`, from what `pack` returns."""

    def __init__(self, shapes: NDArray[np.int64], constants: Floats, weights: Words, **dense: Any) -> None:
        self._blocks, self._dense = (shapes, _aligned(constants), _aligned(weights)), Dense(**dense)
        sides, groups = shapes[:, 0], shapes[:, 2:].max(axis=1)
        self._last_side, self._widest = int((sides[-1] - 1) // shapes[-1, 1] + 1), int(groups.max()) * LANES
        # Enough for any block's input or output, and for pixels that are computed past the end.
        self._room = (int(((sides + 2) ** 2 * groups).max()) + 8) * LANES

    def __call__(self, batch: Floats) -> list[Floats]:
        return [np.array([self._embed(image) for image in batch])]

    def _embed(self, image: Floats) -> Floats:
        maps: Any = scratch("feature maps", self._room, _FLOAT)
        words: Any = scratch("feature words", self._room, _WORD)
        dense, peaks = self._dense, np.empty(self._widest, np.float32)
        sums = np.empty((len(dense.values), LANES), np.float32)
        _run_blocks(image, *self._blocks, maps, words, peaks)
        step = _flatten(maps, self._last_side, peaks, dense.before, words)
        _run_dense(words, dense.values, dense.zeros, dense.scales, sums)
        return np.asarray(sums.sum(axis=1, dtype=float) * step * dense.after[0] + dense.after[1], np.float32)


def _as_words(weights: Floats) -> tuple[Words, Floats]:
    """Return each output's weights in the finest steps that cannot overflow, and those steps."""
    sizes, rounding = abs(weights), weights.shape[1] / 2
    steps = np.maximum(sizes.sum(axis=1) / (_GREATEST_WEIGHTS - rounding), sizes.max(axis=1) / 32_000) + 1e-30
    return np.rint(weights / steps[:, None]).astype(np.int16), steps


def _by_group(rows: NDArray[Any]) -> NDArray[Any]:
    """Turn [channel, value] into a flat [group, value, lane]."""
    return rows.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1).ravel()


def _aligned(values: NDArray[Any]) -> NDArray[Any]:
    """Copy an array to the start of a cache line, which no vector then crosses."""
    room = np.empty(len(values) + 64, values.dtype)
    copy = room[-room.ctypes.data % 64 // values.itemsize :][: len(values)]
    copy[:] = values
    return copy


@kernel
def _run_blocks(
    image: Floats,
    shapes: NDArray[np.int64],
    constants: Floats,
    weights: Words,
    maps: Floats,
    words: Words,
    peaks: Floats,
) -> None:
    """Leave the last block's output in `maps`. `peaks` follows each channel's greatest size."""
    _spread(image, shapes[0, 2], maps, peaks)
    constant = weight = 0
    for block in range(len(shapes)):
        side, stride, groups, outputs = shapes[block, 0], shapes[block, 1], shapes[block, 2], shapes[block, 3]
        step = _bound(constants, constant, groups, peaks) / _GREATEST_WORD
        _filter(maps, side, stride, groups, constants, constant, v.everywhere(1 / step), words)
        constant += groups * _FILTER_ROWS * LANES
        side, steps = (side - 1) // stride + 1, v.everywhere(step)
        for group in range(outputs):
            plane = group * (side + 2) ** 2 * LANES
            _clear_border(maps, plane, side)
            peak = _mix(words, side, groups, weights, weight, constants, constant, steps, maps, plane)
            v.store(peaks, group * LANES, peak)
            constant, weight = constant + _MIXER_ROWS * LANES, weight + groups * LANES * LANES


@inline
def _spread(image: Floats, groups: int, maps: Floats, peaks: Floats) -> None:
    """Repeat an image's colours over the first block's channels."""
    side = image.shape[1]
    for group in range(groups):
        plane, peak = group * (side + 2) ** 2 * LANES, v.zeros()
        for colour in range(3):  # which lanes show it
            for lane in range(LANES):
                maps[plane + colour * LANES + lane] = (group * LANES + lane) % 3 == colour
        red, green, blue = v.load(maps, plane), v.load(maps, plane + LANES), v.load(maps, plane + 2 * LANES)
        _clear_border(maps, plane, side)
        for y in range(side):
            for x in range(side):
                pixel = v.multiply(red, v.load_everywhere(image, y * side + x))
                pixel = v.multiply_add(green, v.load_everywhere(image, (side + y) * side + x), pixel)
                pixel = v.multiply_add(blue, v.load_everywhere(image, (2 * side + y) * side + x), pixel)
                v.store(maps, plane + ((y + 1) * (side + 2) + x + 1) * LANES, pixel)
                peak = v.larger_size(peak, pixel)
        v.store(peaks, group * LANES, peak)


@inline
def _clear_border(maps: Floats, plane: int, side: int) -> None:
    pitch = (side + 2) * LANES
    for k in range(side + 2):
        v.store(maps, plane + k * LANES, v.zeros())
        v.store(maps, plane + (side + 1) * pitch + k * LANES, v.zeros())
        v.store(maps, plane + k * pitch, v.zeros())
        v.store(maps, plane + k * pitch + pitch - LANES, v.zeros())


@inline
def _bound(constants: Floats, at: int, groups: int, peaks: Floats) -> float:
    """Return a size that no output of the 3x3 convolutions exceeds."""
    bound = 1e-20
    for channel in range(groups * LANES):
        own = at + channel // LANES * _FILTER_ROWS * LANES + channel % LANES
        size = constants[own + _REACH * LANES] * peaks[channel] + abs(constants[own + _BIAS * LANES])
        bound = max(bound, size * max(abs(constants[own + _SLOPE * LANES]), 1.0))
    return bound


@inline
def _filter(
    maps: Floats, side: int, stride: int, groups: int, constants: Floats, at: int, gain: Vector, words: Words
) -> None:
    """Convolve each channel with its nine taps, and write the results as words.

    Four pixels share each tap. Those past the end of a row are overwritten by the next.
    """
    pitch, step, width = (side + 2) * LANES, stride * LANES, (side - 1) // stride + 1
    for group in range(groups):
        own = at + group * _FILTER_ROWS * LANES
        for y in range(width):
            for x in range(0, width, 4):
                a = b = c = d = v.load(constants, own + _BIAS * LANES)
                for row in range(3):
                    for column in range(3):
                        tap = v.load(constants, own + (3 * row + column) * LANES)
                        source = (group * (side + 2) + y * stride + row) * pitch + x * step + column * LANES
                        a = v.multiply_add(v.load(maps, source), tap, a)
                        b = v.multiply_add(v.load(maps, source + step), tap, b)
                        c = v.multiply_add(v.load(maps, source + 2 * step), tap, c)
                        d = v.multiply_add(v.load(maps, source + 3 * step), tap, d)
                slopes = v.load(constants, own + _SLOPE * LANES)
                out = ((group * width + y) * width + x) * LANES
                v.store_words(words, out, v.multiply(v.prelu(a, slopes), gain))
                v.store_words(words, out + LANES, v.multiply(v.prelu(b, slopes), gain))
                v.store_words(words, out + 2 * LANES, v.multiply(v.prelu(c, slopes), gain))
                v.store_words(words, out + 3 * LANES, v.multiply(v.prelu(d, slopes), gain))


@inline
def _mix(
    words: Words,
    side: int,
    groups: int,
    weights: Words,
    first_weight: int,
    constants: Floats,
    at: int,
    steps: Vector,
    maps: Floats,
    plane: int,
) -> Vector:
    """Write one group of a 1x1 convolution's outputs, and return their greatest sizes."""
    pixels, peak = side * side, v.zeros()
    out, x = plane + (side + 3) * LANES, 0
    coming = first_weight + groups * LANES * LANES  # the next outputs' weights are fetched meanwhile
    for first in range(0, pixels, _TILE):
        a = b = c = d = e = f = v.zeros()
        for group in range(groups):
            source, weight = (group * pixels + first) * LANES, first_weight + group * LANES * LANES
            v.prefetch(weights, coming)
            for line in (0, 32, 64):  # the next tile
                v.prefetch(words, source + _TILE * LANES + line)
            coming = min(coming + 2 * LANES, first_weight + 2 * groups * LANES * LANES)
            for pair in range(0, LANES, 2):
                w = v.load(weights, weight + pair * LANES)
                a = v.add_products(a, w, v.load_everywhere(words, source + pair))
                b = v.add_products(b, w, v.load_everywhere(words, source + pair + LANES))
                c = v.add_products(c, w, v.load_everywhere(words, source + pair + 2 * LANES))
                d = v.add_products(d, w, v.load_everywhere(words, source + pair + 3 * LANES))
                e = v.add_products(e, w, v.load_everywhere(words, source + pair + 4 * LANES))
                f = v.add_products(f, w, v.load_everywhere(words, source + pair + 5 * LANES))
        scales = v.multiply(v.load(constants, at), steps)
        bias, slopes = v.load(constants, at + LANES), v.load(constants, at + 2 * LANES)
        sums = a, b, c, d, e, f
        for k in range(_TILE):
            if first + k < pixels:
                value = v.prelu(v.multiply_add(v.to_floats(sums[k]), scales, bias), slopes)
                v.store(maps, out, value)
                peak, out, x = v.larger_size(peak, value), out + LANES, x + 1
                if x == side:
                    out, x = out + 2 * LANES, 0
    return peak


@kernel
def _flatten(maps: Floats, side: int, peaks: Floats, norm: Floats, words: Words) -> float:
    """Normalise the last feature maps, and write them as words [channel, row, column]. Return their step."""
    bound = 1e-20
    for channel in range(norm.shape[1]):
        bound = max(bound, abs(norm[0, channel]) * peaks[channel] + abs(norm[1, channel]))
    out = 0
    for channel in range(norm.shape[1]):
        factor, summand = norm[0, channel] * _GREATEST_WORD / bound, norm[1, channel] * _GREATEST_WORD / bound
        for y in range(1, side + 1):
            row = maps[(channel // LANES * (side + 2) + y) * (side + 2) * LANES + channel % LANES :]
            for x in range(1, side + 1):
                words[out] = np.rint(row[x * LANES] * factor + summand)
                out += 1
    return bound / _GREATEST_WORD


@kernel
def _run_dense(
    words: Words, values: NDArray[np.int8], zeros: NDArray[np.int8], scales: Floats, sums: Floats
) -> None:
    """Write each output as a vector of partial sums."""
    outputs, runs = zeros.shape
    for output in range(outputs):
        total = v.zeros()
        for run in range(runs):
            products, own = v.zeros(), output * runs + run
            v.prefetch(values, (own + 32) * _RUN)
            for k in range(0, _RUN, 2 * LANES):
                weights = v.load_bytes(values, own * _RUN + k, zeros[output, run])
                products = v.add_products(products, weights, v.load(words, run * _RUN + k))
            total = v.multiply_add(v.to_floats(products), v.load_everywhere(scales, own), total)
        v.store(sums, output * LANES, total)
