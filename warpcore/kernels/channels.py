"""A vector of one pixel's channels, for convolutions: floats, 32-bit sums, or pairs of 16-bit words.

Arrays are addressed by a flat index. Every operation gives the same bits on every processor.
"""

from typing import Any

from llvmlite import ir

from warpcore.kernels.llvm import (
    I32,
    Value,
    VectorType,
    broadcast,
    call,
    pick,
    pointer,
    prefetcher,
    primitive,
    void,
)

LANES = 16

_VECTOR = VectorType(32, LANES)
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(16), 2 * LANES)

_makes_vector = primitive(lambda *_: _VECTOR)
_writes = primitive(void)

prefetch = prefetcher(locality=2)


def _everywhere(builder: Any, value: Value) -> Value:
    return builder.bitcast(broadcast(builder, value, LANES), _VECTOR.llvm)


def _floats(builder: Any, *vectors: Value) -> list[Value]:
    return [builder.bitcast(vector, _FLOATS) for vector in vectors]


@_makes_vector
def zeros(builder: Any) -> Value:
    """Zeros, of any of the three kinds."""
    return _VECTOR.llvm(None)


@_makes_vector
def everywhere(builder: Any, value: Value) -> Value:
    """A double, as a float in every lane."""
    return _everywhere(builder, builder.fptrunc(value, _FLOATS.element))


@_makes_vector
def load(builder: Any, array: Value, at: Value) -> Value:
    """A vector of an array's floats or words."""
    return builder.load(pointer(builder, array, at, _VECTOR.llvm), align=1)


@_makes_vector
def load_everywhere(builder: Any, array: Value, at: Value) -> Value:
    """One float, or one pair of words, in every lane."""
    return _everywhere(builder, builder.load(pointer(builder, array, at, I32), align=1))


@_makes_vector
def load_bytes(builder: Any, array: Value, at: Value, zero: Value) -> Value:
    """Words, from signed bytes less their zero point."""
    values = builder.load(pointer(builder, array, at, ir.VectorType(ir.IntType(8), 2 * LANES)), align=1)
    zero = broadcast(builder, builder.trunc(zero, _WORDS.element), 2 * LANES)
    return builder.bitcast(builder.sub(builder.sext(values, _WORDS), zero), _VECTOR.llvm)


@_writes
def store(builder: Any, array: Value, at: Value, x: Value) -> None:
    """The reverse of `load`."""
    builder.store(x, pointer(builder, array, at, _VECTOR.llvm), align=1)


@_writes
def store_words(builder: Any, array: Value, at: Value, x: Value) -> None:
    """Round floats, which must fit, to words."""
    # Adding 1.5 * 2**23 leaves the nearest integer in a float's low bits.
    bits = builder.bitcast(builder.fadd(*_floats(builder, x), _FLOATS([1.5 * 2**23] * LANES)), _WORDS)
    words = pick(builder, bits, bits, range(0, 2 * LANES, 2))
    builder.store(words, pointer(builder, array, at, words.type), align=1)


@_makes_vector
def add_products(builder: Any, sums: Value, x: Value, y: Value) -> Value:
    """Add to each sum the two products of its words. x86 has one instruction for the products."""
    wide = ir.VectorType(I32, 2 * LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(words, _WORDS), wide) for words in (x, y)))
    even, odd = (pick(builder, products, products, range(first, 2 * LANES, 2)) for first in (0, 1))
    return builder.add(sums, builder.add(even, odd))


@_makes_vector
def to_floats(builder: Any, sums: Value) -> Value:
    """Sums as floats."""
    return builder.bitcast(builder.sitofp(sums, _FLOATS), _VECTOR.llvm)


@_makes_vector
def multiply_add(builder: Any, x: Value, y: Value, z: Value) -> Value:
    """x * y + z in floats, rounded once."""
    result = call(builder, f"llvm.fma.v{LANES}f32", _FLOATS, *_floats(builder, x, y, z))
    return builder.bitcast(result, _VECTOR.llvm)


@_makes_vector
def multiply(builder: Any, x: Value, y: Value) -> Value:
    """x * y in floats."""
    return builder.bitcast(builder.fmul(*_floats(builder, x, y)), _VECTOR.llvm)


@_makes_vector
def prelu(builder: Any, x: Value, slopes: Value) -> Value:
    """x, times the slope where it is negative."""
    sloped = builder.bitcast(builder.fmul(*_floats(builder, x, slopes)), _VECTOR.llvm)
    return builder.select(builder.icmp_signed("<", x, _VECTOR.llvm(None)), sloped, x)


@_makes_vector
def larger_size(builder: Any, sizes: Value, x: Value) -> Value:
    """max(sizes, abs(x)) in floats, whose bits are ordered like their sizes."""
    size = builder.and_(x, _VECTOR.llvm([2**31 - 1] * LANES))
    return call(builder, f"llvm.smax.v{LANES}i32", _VECTOR.llvm, sizes, size)
