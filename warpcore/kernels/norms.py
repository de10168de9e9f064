"""L1 and L2 distances between byte descriptors, which are held as 64-bit words.

A *block* is n reference pixels arranged for the byte-SAD instruction, which leaves one sum in each
word: four runs ("slots"), each holding word 0 of n/4 pixels, then word 1, and so on. Slot s has
pixels 2s and 2s + 1 of every eight, which is the order that two rounds of `_narrow` undo.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from warpcore.kernels.vector import (
    I32,
    I64,
    Value,
    VectorType,
    call,
    constant,
    lanewise,
    pick,
    primitive,
)

# The only code that depends on the processor: (feature, words per instruction, intrinsic).
_BYTE_SAD = (
    ("+avx512bw", 8, "llvm.x86.avx512.psad.bw.512"),
    ("+avx2", 4, "llvm.x86.avx2.psad.bw"),
    ("+sse2", 2, "llvm.x86.sse2.psad.bw"),
)


def _recast(builder: Any, x: Value, bits: int) -> Value:
    count = x.type.count * x.type.element.width // bits
    return builder.bitcast(x, ir.VectorType(ir.IntType(bits), count))


def _differences(builder: Any, x: Value, y: Value) -> Value:
    x, y = _recast(builder, x, 8), _recast(builder, y, 8)
    return builder.sub(lanewise(builder, "umax", x, y), lanewise(builder, "umin", x, y))


def _halves(builder: Any, x: Value) -> list[Value]:
    """Split neighbouring lanes into two vectors of lanes twice as wide."""
    bits = x.type.element.width
    x = _recast(builder, x, 2 * bits)
    return [builder.and_(x, constant(x.type, 2**bits - 1)), builder.lshr(x, constant(x.type, bits))]


def _fold(builder: Any, x: Value) -> Value:
    while x.type.element.width < 64:
        x = builder.add(*_halves(builder, x))
    return x


def _absolute_sums(builder: Any, x: Value, y: Value) -> Value:
    words = x.type.count
    for feature, width, name in _BYTE_SAD:
        if feature in builder.features.split(",") and width == words:
            return call(builder, name, x.type, _recast(builder, x, 8), _recast(builder, y, 8))
        if feature in builder.features.split(",") and words % (2 * width) == 0:
            halves = range(words // 2), range(words // 2, words)
            low, high = (
                _absolute_sums(builder, pick(builder, x, x, h), pick(builder, y, y, h)) for h in halves
            )
            return pick(builder, low, high, range(words))
    return _fold(builder, _differences(builder, x, y))


def _square_sums(builder: Any, x: Value, y: Value) -> Value:
    even, odd = _halves(builder, _differences(builder, x, y))
    return builder.add(*(_fold(builder, builder.mul(d, d)) for d in (even, odd)))


def _rounded_root(builder: Any, x: Value) -> Value:
    floats, integers = (ir.VectorType(kind, x.type.count) for kind in (ir.FloatType(), I32))
    value = builder.sitofp(builder.trunc(x, integers), floats)
    root = call(builder, f"llvm.sqrt.v{floats.count}f32", floats, value)
    return builder.zext(builder.fptosi(builder.fadd(root, constant(floats, 0.5)), integers), x.type)


def _narrow(builder: Any, x: Value, y: Value) -> Value:
    """Halve the lanes' width, taking 128 bits of x and of y in turn: one shuffle on any processor."""
    bits = x.type.element.width // 2
    x, y, group = _recast(builder, x, bits), _recast(builder, y, bits), 128 // bits
    count = x.type.count
    order = [
        at + side + k for at in range(0, count, group) for side in (0, count) for k in range(0, group, 2)
    ]
    return pick(builder, x, y, order)


def _block_distances(
    builder: Any, block: Value, pixel: Value, norm: Callable[[list[tuple[Value, Value]]], Value]
) -> Value:
    words = pixel.type.count
    run = block.type.count // words // 4
    slots = []
    for slot in range(4):
        starts = [(slot * words + word) * run for word in range(words)]
        pairs = [
            (pick(builder, block, block, range(at, at + run)), pick(builder, pixel, pixel, [word] * run))
            for word, at in enumerate(starts)
        ]
        slots.append(norm(pairs))
    return _narrow(builder, _narrow(builder, *slots[:2]), _narrow(builder, *slots[2:]))


def _block_type(block: VectorType, pixel: VectorType) -> VectorType:
    return VectorType(16, block.lanes // pixel.lanes)


def _total(builder: Any, x: Value) -> Value:
    return call(builder, f"llvm.vector.reduce.add.v{x.type.count}i64", I64, x)


@primitive(_block_type)
def block_l1(builder: Any, block: Value, pixel: Value) -> Value:
    """The L1 distance from a probe pixel to each pixel of a block."""

    def norm(pairs: list[tuple[Value, Value]]) -> Value:
        return functools.reduce(builder.add, (_absolute_sums(builder, *pair) for pair in pairs))

    return _block_distances(builder, block, pixel, norm)


@primitive(_block_type)
def block_l2(builder: Any, block: Value, pixel: Value) -> Value:
    """The rounded L2 distance from a probe pixel to each pixel of a block."""

    def norm(pairs: list[tuple[Value, Value]]) -> Value:
        squares = functools.reduce(builder.add, (_square_sums(builder, *pair) for pair in pairs))
        return _rounded_root(builder, squares)

    return _block_distances(builder, block, pixel, norm)


@primitive(lambda *_: types.int64)
def pixel_l1(builder: Any, x: Value, y: Value) -> Value:
    """The L1 distance between two pixels."""
    return _total(builder, _absolute_sums(builder, x, y))


@primitive(lambda *_: types.int64)
def pixel_l2(builder: Any, x: Value, y: Value) -> Value:
    """The rounded L2 distance between two pixels."""
    squares = _total(builder, _square_sums(builder, x, y))
    alone = builder.insert_element(ir.VectorType(I64, 1)(None), squares, I32(0))
    return builder.extract_element(_rounded_root(builder, alone), I32(0))
