"""Dot products with values of four bits, four of which share a 16-bit word."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from warpcore.kernels.llvm import I32, I64, Value, call, constant, pick, pointer, prefetcher, primitive

WORDS = 32
"""Words in a block. Nibble n of word w is the block's value `n * WORDS + w`."""

BLOCK = 4 * WORDS
"""Values in a block."""

_VECTOR = ir.VectorType(ir.IntType(16), WORDS)


def pack(values: NDArray[np.uint8]) -> NDArray[np.int16]:
    """Return rows of values from 0 to 15, a whole number of blocks long, as rows of words."""
    parts = values.reshape(len(values), values.shape[1] // BLOCK, 4, WORDS).astype(np.int16)
    words = parts[:, :, 0] | parts[:, :, 1] << 4 | parts[:, :, 2] << 8 | parts[:, :, 3] << 12
    return words.reshape(len(values), values.shape[1] // 4)


def weights(factors: NDArray[np.int8]) -> NDArray[np.int16]:
    """Return what `block_dot` needs to multiply each value by a factor.

    Nibble n is `(word >> 4 * n) - 16 * (word >> 4 * n + 4)`. Moving the second term into the next
    nibble's weight saves masking; the products overflow, but their sum is right modulo 2**16, and fits.
    """
    parts = np.zeros(-(-len(factors) // BLOCK) * BLOCK, np.int16)
    parts[: len(factors)] = factors
    blocks = parts.reshape(-1, 4, WORDS)
    blocks[:, 1:] -= 16 * blocks[:, :-1]
    return parts


@primitive(lambda *_: types.int64)
def block_dot(builder: Any, words: Value, at: Value, factors: Value, start: Value) -> Value:
    """The block at flat index `at` of some words, times the `weights` from `start` on."""
    block, total = builder.load(pointer(builder, words, at, _VECTOR), align=1), _VECTOR(None)
    for n in range(4):
        weight = builder.load(builder.gep(pointer(builder, factors, start, _VECTOR), [I32(n)]), align=1)
        total = builder.add(total, builder.mul(builder.lshr(block, constant(_VECTOR, 4 * n)), weight))
    for half in (WORDS // 2, WORDS // 4):  # 16 products of at most 15 * 128 still fit in a lane
        total = builder.add(*(pick(builder, total, total, range(n, n + half)) for n in (0, half)))
    # Widening in pairs is one instruction, on x86 as on Arm.
    wide = builder.sext(total, ir.VectorType(I32, WORDS // 4))
    pairs = builder.add(*(pick(builder, wide, wide, range(n, WORDS // 4, 2)) for n in (0, 1)))
    return builder.sext(call(builder, f"llvm.vector.reduce.add.v{WORDS // 8}i32", I32, pairs), I64)


@primitive(lambda *_: types.int64)
def word(builder: Any, words: Value, at: Value) -> Value:
    """The word at a flat index."""
    return builder.sext(builder.load(pointer(builder, words, at, _VECTOR.element)), I64)


prefetch = prefetcher(locality=3)
