"""L1 and L2 distances between byte descriptors, which are held as 64-bit words.

A *block* is n reference pixels arranged for the byte-SAD instruction, which leaves one sum in each
word: four runs ("slots"), each holding word 0 of n/4 pixels, then word 1, and so on. Slot s has
pixels 2s and 2s + 1 of every eight, which is the order that two rounds of `_narrow` undo.
"""

import functools
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types

from warpcore.kernels.llvm import (
    I32,
    I64,
    Emit,
    Value,
    VectorType,
    call,
    constant,
    lanewise,
    pick,
    primitive,
    register_lanes,
    target_has,
)

Slot: TypeAlias = list[tuple[Value, Value]]
"""For each word, that of the slot's pixels and as many copies of the probe pixel's."""

# x86's sums of absolute byte differences (SAD): (feature, words per instruction, intrinsic).
_BYTE_SAD = (
    ("avx512bw", 8, "llvm.x86.avx512.psad.bw.512"),
    ("avx2", 4, "llvm.x86.avx2.psad.bw"),
    ("sse2", 2, "llvm.x86.sse2.psad.bw"),
)


def _portable() -> bool:
    return not any(target_has(feature) for feature, _, _ in _BYTE_SAD)


def block_lanes() -> int:
    """Return the pixels in a block: a register's worth, or more where they share a probe pixel's sum."""
    return 32 if _portable() else register_lanes()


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
        if target_has(feature) and width == words:
            return call(builder, name, x.type, _recast(builder, x, 8), _recast(builder, y, 8))
        if target_has(feature) and words % (2 * width) == 0:
            halves = range(words // 2), range(words // 2, words)
            low, high = (
                _absolute_sums(builder, pick(builder, x, x, h), pick(builder, y, y, h)) for h in halves
            )
            return pick(builder, low, high, range(words))
    return _fold(builder, _differences(builder, x, y))


def _byte_sums(builder: Any, vectors: list[Value]) -> Value:
    """Add up both bytes of each 16-bit lane, over several vectors.

    A lane reads as low + 256 * high. So lanes are added as they are, and 255 times the sum of the high
    bytes is taken off afterwards. Overflow on the way cancels out.
    """
    lanes = [_recast(builder, x, 16) for x in vectors]
    high = functools.reduce(builder.add, (builder.lshr(x, constant(x.type, 8)) for x in lanes))
    return builder.sub(functools.reduce(builder.add, lanes), builder.mul(high, constant(high.type, 255)))


def _portable_l1(builder: Any, block: Value, pixel: Value) -> Value:
    """L1 distances without a byte-SAD, by |r - x| = 2 max(r, x) - r - x, with a pixel in each lane.

    Regrouping the block and adding up r do not depend on the probe pixel, so LLVM does them once for a
    whole row. What is left takes three Neon instructions for 16 bytes.
    """
    words, count = pixel.type.count, block.type.count // pixel.type.count
    block, pixel = _recast(builder, block, 16), _recast(builder, pixel, 16)
    firsts = [4 * ((u >> 1 & 3) * words * count // 4 + (u >> 3 << 1 | u & 1)) for u in range(count)]
    references, maxima = [], []
    for pair in range(4 * words):
        r = pick(builder, block, block, [at + pair // 4 * count + pair % 4 for at in firsts])
        x = pick(builder, pixel, pixel, [pair] * count)
        references.append(r)
        maxima.append(lanewise(builder, "umax", _recast(builder, r, 8), _recast(builder, x, 8)))
    greater, own = _byte_sums(builder, maxima), _total(builder, _byte_sums(builder, [pixel]))
    own = builder.insert_element(greater.type(None), own, I32(0))
    both = builder.add(_byte_sums(builder, references), pick(builder, own, own, [0] * count))
    return builder.sub(builder.add(greater, greater), both)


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


def _slots(builder: Any, block: Value, pixel: Value) -> list[Slot]:
    words = pixel.type.count
    run = block.type.count // words // 4
    runs = [pick(builder, block, block, range(at, at + run)) for at in range(0, block.type.count, run)]
    repeated = [pick(builder, pixel, pixel, [word] * run) for word in range(words)]
    return [list(zip(runs[at : at + words], repeated, strict=True)) for at in range(0, len(runs), words)]


def _slot_sums(builder: Any, slots: list[Slot], sums: Emit) -> list[Value]:
    return [functools.reduce(builder.add, (sums(builder, *pair) for pair in slot)) for slot in slots]


def _in_lanes(builder: Any, slots: list[Value]) -> Value:
    return _narrow(builder, _narrow(builder, *slots[:2]), _narrow(builder, *slots[2:]))


def _block_type(block: VectorType, pixel: VectorType) -> VectorType:
    return VectorType(16, block.lanes // pixel.lanes)


def _total(builder: Any, x: Value) -> Value:
    return call(builder, f"llvm.vector.reduce.add.v{x.type.count}{x.type.element}", x.type.element, x)


@primitive(_block_type)
def block_l1(builder: Any, block: Value, pixel: Value) -> Value:
    """The L1 distance from a probe pixel to each pixel of a block."""
    if _portable():
        return _portable_l1(builder, block, pixel)
    return _in_lanes(builder, _slot_sums(builder, _slots(builder, block, pixel), _absolute_sums))


@primitive(_block_type)
def block_l2(builder: Any, block: Value, pixel: Value) -> Value:
    """The rounded L2 distance from a probe pixel to each pixel of a block."""
    squares = _slot_sums(builder, _slots(builder, block, pixel), _square_sums)
    return _in_lanes(builder, [_rounded_root(builder, slot) for slot in squares])


@primitive(lambda x, _: x)
def words_l1(builder: Any, x: Value, y: Value) -> Value:
    """The L1 distance between two pixels, word by word."""
    return _absolute_sums(builder, x, y)


@primitive(lambda _: types.int64)
def sum_of_words(builder: Any, x: Value) -> Value:
    """The sum of all lanes of 64 bits."""
    return _total(builder, x)


@primitive(lambda *_: types.int64)
def pixel_l2(builder: Any, x: Value, y: Value) -> Value:
    """The rounded L2 distance between two pixels."""
    squares = _total(builder, _square_sums(builder, x, y))
    alone = builder.insert_element(ir.VectorType(I64, 1)(None), squares, I32(0))
    return builder.extract_element(_rounded_root(builder, alone), I32(0))
